#include "helios/rewrite/choose.hpp"

#include "helios/pg/compat.hpp"
#include "helios/rewrite/cache.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/constraints.hpp"
#include "helios/rewrite/reading.hpp"
#include "helios/rewrite/rules.hpp"
#include "helios/rewrite/settings.hpp"
#include "helios/rewrite/stats.hpp"

namespace helios::rewrite {
namespace {

// A custom plan is made for these values alone.
Node* bound_value(const Param* parameter, ParamListInfo values) {
    if (parameter->paramkind != PARAM_EXTERN || parameter->paramid < 1 || parameter->paramid > values->numParams)
        return nullptr;
    ParamExternData workspace;
    const ParamExternData* value = values->paramFetch ? values->paramFetch(values, parameter->paramid, true, &workspace)
                                                      : &values->params[parameter->paramid - 1];
    if (value->ptype != parameter->paramtype || (value->pflags & PARAM_FLAG_CONST) == 0) return nullptr;
    int16 length = 0;
    bool by_value = false;
    get_typlenbyval(value->ptype, &length, &by_value);
    const Datum datum = value->isnull ? value->value : datumCopy(value->value, by_value, length);
    return as_node(makeConst(value->ptype, parameter->paramtypmod, parameter->paramcollid, length, datum, value->isnull,
                             by_value));
}

Query* with_values(Query* query, ParamListInfo values) {
    if (values == nullptr) return query;
    return castNode(Query, pg::mutate(query, [&](Node* node, int) {
                        return IsA(node, Param) ? bound_value(castNode(Param, node), values) : nullptr;
                    }));
}

// The statement is planned afresh, since the planner's settings and statistics are no part of the key.
std::optional<Finding> from_cache(const CacheKey& key, Cost before, const Planning& planning, uint64 epoch) {
    std::optional<Finding> finding = recall(key);
    if (!finding || !finding->rewrite) return finding;
    Rewrite& rewrite = *finding->rewrite;
    for (const Oid oid : rewrite.views) {
        const catalog::View* view = catalog::find_view(oid);
        if (view == nullptr || !usable_program(*view)) return std::nullopt;
        if (finding->is_contested && cost_of_pending_changes(oid) > before / 100) return std::nullopt;
    }
    // Taking the locks may have brought news of DDL.
    if (cache_epoch() != epoch) return std::nullopt;
    rewrite.plan = planning.plan(rewrite.query);
    const Cost after = rewrite.plan->planTree->total_cost + planning.cost_of_testing(rewrite.premises);
    rewrite.cost_saved = before - after;
    return saves_enough(before, after) ? finding : std::nullopt;
}

// Matching evaluates constant expressions that the statement might never have reached, and those can fail.
Finding search_safely(Query* query, Cost before, const Planning& planning) {
    Finding finding;
    if (const ErrorData* error = pg::attempt([&] { finding = search(query, before, planning, nullptr); })) {
        ereport(DEBUG1, errmsg("statement is not rewritten: %s", error->message));
        finding.is_transient = true;
    }
    return finding;
}

Finding find_rewrite(Query* query, Cost before, const Planning& planning) {
    if (!settings.cache) return search_safely(query, before, planning);
    const CacheKey key = CacheKey::of(query, planning.cursor_options);
    if (std::optional<Finding> cached = from_cache(key, before, planning, cache_epoch())) {
        count(Counter::CacheHits);
        return *cached;
    }
    count(Counter::CacheMisses);
    const uint64 epoch = cache_epoch();
    Finding finding = search_safely(copy(query), before, planning);
    remember(key, finding, epoch);
    return finding;
}

}  // namespace

Cost Planning::cost_of_testing(const Premises& premises) const {
    Cost cost = 0;
    for (const Query* probe : premises.probes) cost += plan(probe)->planTree->total_cost;
    return cost;
}

const char* why_never_rewritten(const Query* query) {
    if (!is_enabled()) return "helios.rewrite is off";
    if ((query->commandType != CMD_SELECT && query->commandType != CMD_INSERT) || query->hasModifyingCTE)
        return "the statement changes rows";
    if (query->onConflict != nullptr) return "the statement has ON CONFLICT";
    const char* reason = nullptr;
    pg::each_entry(query, [&](const Query* level, RangeTblEntry* entry) {
        if (level->rowMarks != NIL) reason = "the query locks rows";
        if (entry->securityQuals != NIL) reason = "row security applies to the query";
    });
    return reason;
}

bool is_key_lookup(const Query* query) {
    if (list_length(query->rtable) != 1 || query->hasSubLinks) return false;
    Columns fixed;
    for (const Comparison& test : comparisons_in(pg::conjuncts(as_expr(query->jointree->quals)))) {
        const Var* column = as_own_var(test.left);
        if (column != nullptr && test.is_equality() && is_statement_constant(test.right)) fixed.push(column->varattno);
    }
    return !fixed.empty() && std::ranges::any_of(unique_keys(rt_fetch(1, query->rtable)), [&](const Columns& key) {
        return std::ranges::all_of(key, [&](AttrNumber attnum) { return fixed.contains(attnum); });
    });
}

bool is_worth_matching(const Query* query) {
    const Vec<Oid> tables = tables_read(query);
    if (!rules_on(tables).empty()) return true;
    return std::ranges::any_of(tables, catalog::has_readers) && (is_forced() || !is_key_lookup(query));
}

std::optional<Rewrite> choose(Query* query, const PlannedStmt* original, const Planning& planning) {
    Finding finding = find_rewrite(with_values(query, planning.parameters), original->planTree->total_cost, planning);
    count(Counter::Queries);
    if (!finding.matched) count(Counter::NoMatch);
    if (!finding.rewrite) return std::nullopt;

    // The rewrite may no longer call a function that the statement may not.
    for (const Oid function : ir::survey(query).functions) {
        if (pg::may_execute(function, ACL_ID_PUBLIC)) continue;
        if (!pg::may_execute(function, GetUserId())) return std::nullopt;
        finding.depends_on_role = true;
    }
    count(Counter::Rewrites);

    // A constraint of a table that only the view reads may have been relied on.
    List*& relations = finding.rewrite->plan->relationOids;
    for (const Oid view : finding.rewrite->views) {
        for (const Oid relid : catalog::get_view(view).relations) relations = list_append_unique_oid(relations, relid);
    }
    for (const Rule* rule : rules_on(finding.relations)) relations = lappend_oid(relations, rule->holder);
    finding.rewrite->plan->dependsOnRole |= finding.depends_on_role;
    return finding.rewrite;
}

}  // namespace helios::rewrite
