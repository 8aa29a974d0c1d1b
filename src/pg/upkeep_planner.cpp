#include "helios/pg/upkeep_planner.hpp"

#include "helios/pg/planner.hpp"
#include "helios/pg/settings.hpp"

extern "C" {
#include "optimizer/paths.h"
#include "utils/selfuncs.h"
}

namespace helios::pg {
namespace {

// The hooks below are installed only while one of these is planned.
struct Planning {
    QueryEnvironment* buffers;
    set_join_pathlist_hook_type next_join_hook;
    get_relation_stats_hook_type next_statistics_hook;
};

Planning planning;

// The planner takes the columns of a key for independent, and expects next to no row to find its match.
double rows_through_composite_key(const RelOptInfo* outer, const RelOptInfo* inner, const JoinPathExtraData* extra) {
    const auto is_the_key = [&](const IndexOptInfo* index) {
        return index->unique && index->nkeycolumns > 1 && index->nkeycolumns == list_length(extra->restrictlist);
    };
    const bool follows_key =
        extra->inner_unique && std::ranges::any_of(each<IndexOptInfo>(inner->indexlist), is_the_key);
    return follows_key ? outer->rows * inner->rows / std::max(inner->tuples, 1.0) : 0;
}

// After a join that it expects one row from, the planner would read a whole buffer for each row that does come.
void expect_several_rows(PlannerInfo* root, RelOptInfo* join, RelOptInfo* outer, RelOptInfo* inner, JoinType type,
                         JoinPathExtraData* extra) {
    constexpr double kLeastRows = 4;
    if (planning.next_join_hook != nullptr) planning.next_join_hook(root, join, outer, inner, type, extra);
    join->rows =
        std::max({join->rows, kLeastRows, type == JOIN_INNER ? rows_through_composite_key(outer, inner, extra) : 0});
    for (Path* path : each<Path>(join->pathlist)) {
        if (path->param_info == nullptr) path->rows = join->rows;
    }
}

// Changed rows are taken for a sample of their table. Its values stay hidden from functions that could leak them.
bool lend_statistics(PlannerInfo* root, RangeTblEntry* entry, AttrNumber attnum, VariableStatData* data) {
    EphemeralNamedRelation named =
        entry->rtekind == RTE_NAMEDTUPLESTORE ? get_ENR(planning.buffers, entry->enrname) : nullptr;
    if (named == nullptr)
        return planning.next_statistics_hook != nullptr && planning.next_statistics_hook(root, entry, attnum, data);
    const Vec<Origin>& origins = reinterpret_cast<NamedBuffer*>(named)->buffer->origins;
    if (attnum < 1 || attnum > origins.size()) return false;
    const Origin& origin = origins[attnum - 1];
    data->statsTuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(origin.table), Int16GetDatum(origin.attnum),
                                       BoolGetDatum(origin.with_children));
    data->freefunc = ReleaseSysCache;
    data->acl_ok = false;
    return true;
}

PlannedStmt* plan_with_hooks(Query* query, QueryEnvironment* buffers) {
    const Planning outer = planning;
    const Planning found{buffers, std::exchange(set_join_pathlist_hook, expect_several_rows),
                         std::exchange(get_relation_stats_hook, lend_statistics)};
    if (found.next_join_hook != expect_several_rows) planning = found;
    planning.buffers = buffers;
    PlannedStmt* plan = nullptr;
    finally([&] { plan = next_planner(query, kUpkeepSourceText, 0, nullptr); },
            [&] {
                set_join_pathlist_hook = found.next_join_hook;
                get_relation_stats_hook = found.next_statistics_hook;
                planning = outer;
            });
    return plan;
}

}  // namespace

// Upkeep probes pages that were just written or are read often, and is too short to repay compilation.
// What a row costs is then mostly the wait for memory.
PlannedStmt* plan_for_upkeep(Query* query, QueryEnvironment* buffers) {
    const Vec<Setting> settings{{"jit", "off"},
                                {"random_page_cost", "1.1"},
                                {"cpu_index_tuple_cost", "0.05"},
                                {"cpu_tuple_cost", "0.025"},
                                {"join_collapse_limit", "11"},
                                {"from_collapse_limit", "11"}};
    PlannedStmt* plan = nullptr;
    with_settings(settings, [&] { plan = plan_with_hooks(query, buffers); });
    return plan;
}

}  // namespace helios::pg
