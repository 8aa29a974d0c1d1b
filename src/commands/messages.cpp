#include "helios/commands/messages.hpp"

#include "helios/catalog/view.hpp"

namespace helios::commands {
namespace {

const char* description_of(Oid relid) {
    const ObjectAddress address{RelationRelationId, relid, 0};
    return getObjectDescription(&address, true);
}

// The first occurrence that is not the start of a longer name.
const char* find_whole(const char* text, const char* words) {
    for (const char* found = strstr(text, words); found != nullptr; found = strstr(found + 1, words)) {
        const auto next = static_cast<unsigned char>(found[strlen(words)]);
        if (!isalnum(next) && next != '_' && next != '$' && !IS_HIGHBIT_SET(next)) return found;
    }
    return nullptr;
}

struct Alias {
    const char* internal;
    const char* view;
};

Vec<Alias> aliases_in(const char* text) {
    Vec<Alias> aliases;
    for (const catalog::View* view : catalog::all_views()) {
        const char* name = description_of(view->oid);
        for (const Oid part : view->parts()) {
            const char* internal = description_of(part);
            if (name && internal && find_whole(text, internal)) aliases.push({internal, name});
        }
    }
    return aliases;
}

const char* reworded(const char* text, const Vec<Alias>& aliases) {
    for (const Alias& alias : aliases) {
        while (const char* found = find_whole(text, alias.internal)) {
            text = format("{}{}{}", std::string_view(text, found), alias.view, found + strlen(alias.internal));
        }
    }
    return text;
}

bool names_a_view_twice(const char* line, const Vec<Alias>& aliases) {
    return std::ranges::any_of(aliases, [&](const Alias& alias) {
        const char* first = find_whole(line, alias.view);
        return first != nullptr && find_whole(first + 1, alias.view) != nullptr;
    });
}

// Returns how many lines it left out, as repeating another or saying that a view depends on itself.
int reword_detail(char* detail, const Vec<Alias>& aliases) {
    Vec<const char*> lines;
    int left_out = 0;
    char* rest = nullptr;
    for (const char* line = strtok_r(detail, "\n", &rest); line != nullptr; line = strtok_r(nullptr, "\n", &rest)) {
        line = reworded(line, aliases);
        const auto is_same = [&](const char* other) { return strcmp(line, other) == 0; };
        if (names_a_view_twice(line, aliases) || std::ranges::any_of(lines, is_same)) {
            left_out++;
        } else {
            lines.push(line);
        }
    }
    errdetail_internal("%s", join(lines, "\n"));
    return left_out;
}

// A list of what depends on what has each view's definition and stores.
void reword_dependencies(const ErrorData* report) {
    if (report->detail == nullptr || strstr(report->detail, pg::kStoreSchema) == nullptr) return;
    const Vec<Alias> aliases = aliases_in(report->detail);
    if (aliases.empty()) return;
    const int left_out = reword_detail(report->detail, aliases);
    const char* number = strpbrk(report->message, "0123456789");
    if (number != nullptr && strcmp(report->message_id, "drop cascades to %d other object") == 0) {
        const long count = strtol(number, nullptr, 10) - left_out;
        errmsg_plural("drop cascades to %d other object", "drop cascades to %d other objects", count,
                      static_cast<int>(count));
    }
}

// The server also quotes a relation's name without its schema, alone or before that of a column.
void reword_message(const ErrorData* report) {
    Vec<Alias> aliases = strstr(report->message, pg::kStoreSchema) ? aliases_in(report->message) : Vec<Alias>{};
    for (const catalog::View* view : catalog::all_views()) {
        for (const Oid part : view->parts()) {
            const char* internal = get_rel_name(part);
            const char* name = get_rel_name(view->oid);
            if (internal && name && find_whole(report->message, internal) && !OidIsValid(RelnameGetRelid(internal)))
                aliases.push({format("\"{}", internal), format("\"{}", name)});
        }
    }
    if (!aliases.empty()) errmsg_internal("%s", reworded(report->message, aliases));
}

void reword_report() {
    const ErrorData* report = CopyErrorData();
    if (report->elevel == ERROR && strcmp(report->domain, PG_TEXTDOMAIN("postgres")) == 0) reword_message(report);
    reword_dependencies(report);
}

// The catalogs can still be read while one of these is being reported.
bool may_name_internals(int code) {
    constexpr std::array kCodes = {ERRCODE_SUCCESSFUL_COMPLETION, ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
                                   ERRCODE_FEATURE_NOT_SUPPORTED, ERRCODE_OBJECT_IN_USE,
                                   ERRCODE_UNDEFINED_OBJECT,      ERRCODE_CHECK_VIOLATION,
                                   ERRCODE_NOT_NULL_VIOLATION};
    return std::ranges::find(kCodes, code) != kCodes.end();
}

void on_report(void* /*unused*/) {
    if (IsTransactionState() && may_name_internals(geterrcode()))
        in_context(TopTransactionContext, [] { pg::barrier([] { with_scratch_memory(reword_report); }); });
}

}  // namespace

void with_user_names(Fn<void()> work) {
    ErrorContextCallback callback{error_context_stack, on_report, nullptr};
    error_context_stack = &callback;
    work();
    error_context_stack = callback.previous;
}

}  // namespace helios::commands
