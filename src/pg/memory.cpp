#include "helios/pg/memory.hpp"

namespace helios {

const char* join(const Vec<const char*>& parts, const char* separator) {
    StringInfoData text;
    initStringInfo(&text);
    for (int i = 0; i < parts.size(); i++) appendStringInfo(&text, "%s%s", i > 0 ? separator : "", parts[i]);
    return text.data;
}

}  // namespace helios
