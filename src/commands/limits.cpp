// How large a view's query may be. Each limit is far above real use, and is checked before any costly analysis.
#include "helios/commands/definition.hpp"
#include "helios/commands/mentions.hpp"

namespace helios::commands {
namespace {

constexpr size_t kMostTextBytes = size_t{1024} * 1024;
constexpr int kMostColumns = 1000;
constexpr int kMostTables = 1000;
constexpr int kMostLevels = 100;

[[noreturn]] void refuse(const char* excess) {
    pg::fail(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format("a view's query cannot {}", excess),
             "Split it into several views, and give the lower ones real_time => false.");
}

// Plain and real-time views count as their queries, each time that they are named.
void count_tables(const Query* query, int level, int& tables) {
    pg::any_node(query, [&](Node* node, int depth) {
        if (level + depth > kMostLevels)
            refuse(format("nest more than {} levels of subqueries and views", kMostLevels));
        const auto* entry = AS(RangeTblEntry, node);
        if (entry == nullptr || entry->rtekind != RTE_RELATION || !entry->inFromCl) return false;
        if (++tables > kMostTables) refuse(format("name tables and views more than {} times", kMostTables));

        const catalog::View* view = catalog::find_view(entry->relid);
        if (entry->relkind == RELKIND_VIEW && (view == nullptr || view->options.real_time))
            count_tables(stored_query(view ? view->definition : entry->relid), level + depth + 1, tables);
        return false;
    });
}

}  // namespace

void check_length(size_t bytes) {
    if (bytes > kMostTextBytes) refuse("be longer than 1 MB");
}

void check_limits(const Query* query) {
    if (ExecCleanTargetListLength(query->targetList) > kMostColumns)
        refuse(format("have more than {} columns", kMostColumns));
    int tables = 0;
    count_tables(query, 1, tables);
}

}  // namespace helios::commands
