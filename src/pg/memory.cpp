#include "helios/pg/memory.hpp"

namespace helios {

char* format_packed(fmt::string_view pattern, fmt::format_args arguments) {
    char* text = make_array<char>(fmt::vformat_to_n(static_cast<char*>(nullptr), 0, pattern, arguments).size + 1);
    fmt::vformat_to(text, pattern, arguments);
    return text;
}

const char* join(const Vec<const char*>& parts, const char* separator) {
    StringInfoData text;
    initStringInfo(&text);
    for (int i = 0; i < parts.size(); i++) appendStringInfo(&text, "%s%s", i > 0 ? separator : "", parts[i]);
    return text.data;
}

}  // namespace helios
