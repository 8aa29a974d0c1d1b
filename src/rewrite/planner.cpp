// The planner hook: it guards statements that need more than a named view's storage, and those that a view can answer.
#include "helios/rewrite/planner.hpp"

#include "helios/catalog/state.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/planner.hpp"
#include "helios/pg/remote.hpp"
#include "helios/pg/views.hpp"
#include "helios/rewrite/block.hpp"
#include "helios/rewrite/guard.hpp"
#include "helios/rewrite/orphans.hpp"
#include "helios/rewrite/settings.hpp"
#include "helios/rewrite/stats.hpp"
#include "helios/rewrite/summary.hpp"
#include "helios/rewrite/sums.hpp"
#include "helios/storage/backends.hpp"

namespace helios::rewrite {
namespace {

using pg::next_planner;

bool calls_user_function(const RangeTblEntry* entry) {
    if (entry->rtekind != RTE_FUNCTION) return false;
    const auto* call = AS(FuncExpr, linitial_node(RangeTblFunction, entry->functions)->funcexpr);
    return call != nullptr && call->funcretset && call->funcid >= FirstNormalObjectId;
}

void require_populated(const catalog::View& view) {
    if (storage::is_populated(view)) return;
    pg::fail(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             format("view {} has not been populated", pg::relation_name(view.oid)),
             "Fill it with helios.refresh_view().");
}

// Storage that was made or first filled after the snapshot would look empty. Either event discards cached plans.
// A real-time view is computed instead, and upkeep is told by invalidations.
void require_visible_rows(const catalog::View& view) {
    if (!IsolationUsesXactSnapshot() || view.options.real_time || InSecurityRestrictedOperation()) return;
    const std::optional<catalog::State> state = catalog::read_state(view.oid, GetActiveSnapshot());
    if (state && state->populated && pg::existed_for(view.storage(), GetActiveSnapshot())) return;
    pg::fail(ERRCODE_T_R_SERIALIZATION_FAILURE,
             format("view {} was built after this transaction took its snapshot", pg::relation_name(view.oid)),
             "Retry the transaction.");
}

bool reads_user_functions(const Query* query) {
    bool found = false;
    pg::each_entry(query, [&](const Query*, RangeTblEntry* entry) { found |= calls_user_function(entry); });
    return found;
}

// Raises an error unless each view that the statement names can be read. Returns whether it names any.
bool admit_named_views(const Query* query) {
    Vec<const catalog::View*> views;
    pg::each_entry(query, [&](const Query*, RangeTblEntry* entry) {
        if (const catalog::View* view = view_named_by(entry)) views.push_unique(view);
    });
    for (const catalog::View* view : views) {
        // Until a real-time view has the rows that it awaits, its definition answers.
        if (view->awaits_rows() ? !view->options.real_time : view->signature == 0) require_populated(*view);
        require_visible_rows(*view);
        if (!InSecurityRestrictedOperation()) count_mention(view->oid);
    }
    return !views.empty();
}

// WHERE CURRENT OF needs a cursor to stand on the table's own row, which it finds only below these nodes.
bool may_be_updatable_cursor(const Plan* plan) {
    if (plan == nullptr) return false;
    if (IsA(plan, Result) || IsA(plan, Limit)) return may_be_updatable_cursor(outerPlan(plan));
    if (const auto* scan = AS(SubqueryScan, plan)) return may_be_updatable_cursor(scan->subplan);
    if (const auto* append = AS(Append, plan))
        return std::ranges::any_of(each<Plan>(append->appendplans), may_be_updatable_cursor);
    return outerPlan(plan) == nullptr || IsA(plan, BitmapHeapScan);
}

Vec<Oid> guarded_views(Query* query) {
    Vec<Oid> views;
    for (const RangeTblEntry* entry : guarded_entries(query)) views.push_unique(pg::expanded_view(entry));
    return views;
}

// Upkeep runs in a restricted operation, and the checks of foreign keys without forced row security.
bool may_rewrite(const Query* query) {
    return !InSecurityRestrictedOperation() && !InNoForceRLSOperation() && !IsInParallelMode() &&
           why_never_rewritten(query) == nullptr && is_worth_matching(query);
}

PlannedStmt* plan_guarded(Query* query, const char* text, int options, ParamListInfo parameters, const Vec<Oid>& named,
                          bool rewrites) {
    PlannedStmt* plan =
        next_planner(named.empty() ? copy(query) : storage::for_planning(copy(query)), text, options, parameters);
    // A cursor that could scroll unasked must still, whichever plan runs.
    const bool scrolls = (options & CURSOR_OPT_FAST_PLAN) != 0 && (options & CURSOR_OPT_NO_SCROLL) == 0 &&
                         ExecSupportsBackwardScan(plan->planTree);
    if (scrolls) options |= CURSOR_OPT_SCROLL;
    if ((options & CURSOR_OPT_FAST_PLAN) != 0 && may_be_updatable_cursor(plan->planTree)) rewrites = false;
    if (!named.empty()) plan = guard_named(plan, rewrites ? copy(query) : query, named, options);
    if (!rewrites || !pg::may_run(plan, false)) return plan;

    const auto plan_copy = [&](const Query* other) {
        return pg::with_shard_cost(
            next_planner(storage::for_planning(with_quick_sums(copy(other))), text, options, parameters));
    };
    const std::optional<Rewrite> rewrite = choose(query, pg::with_shard_cost(plan), {options, parameters, plan_copy});
    return rewrite ? guard_rewrite(plan, *rewrite, named.empty() ? named : guarded_views(rewrite->query), options)
                   : plan;
}

PlannedStmt* plan_statement(Query* written, const char* text, int options, ParamListInfo parameters) {
    if (!catalog::is_installed()) return next_planner(written, text, options, parameters);
    Query* query = written;
    PlannerGlobal* inlined = reads_user_functions(written) ? makeNode(PlannerGlobal) : nullptr;
    if (inlined != nullptr) inline_functions(query = copy(written), inlined);
    const Vec<Oid> named = admit_named_views(query) ? guarded_views(query) : Vec<Oid>{};
    const bool rewrites = may_rewrite(query);
    if (named.empty() && !rewrites) return next_planner(written, text, options, parameters);

    PlannedStmt* plan = plan_guarded(query, text, options, parameters, named, rewrites);
    if (inlined != nullptr) {
        plan->invalItems = list_concat(plan->invalItems, inlined->invalItems);
        plan->dependsOnRole |= inlined->dependsOnRole;
    }
    return plan;
}

}  // namespace

void inline_functions(Query* query, PlannerGlobal* dependencies) {
    PlannerInfo* root = makeNode(PlannerInfo);
    root->glob = dependencies;
    root->parse = query;
    pg::each_node(query, [&](Node* node) {
        auto* entry = AS(RangeTblEntry, node);
        if (entry == nullptr || !calls_user_function(entry)) return;
        entry->functions = castNode(List, eval_const_expressions(root, as_node(entry->functions)));
        if (Query* body = inline_set_returning_function(root, entry)) {
            entry->rtekind = RTE_SUBQUERY;
            entry->subquery = body;
            entry->functions = NIL;
        }
    });
}

void install() {
    define_settings();
    install_stats();
    install_summaries();
    install_key_proofs();
    install_guard();
    next_planner = planner_hook ? planner_hook : standard_planner;
    planner_hook = [](Query* query, const char* text, int options, ParamListInfo parameters) {
        return pg::barrier([&] { return plan_statement(query, text, options, parameters); });
    };
}

}  // namespace helios::rewrite
