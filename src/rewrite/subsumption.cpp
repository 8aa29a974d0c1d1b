// Stage 5. Rule: the view holds every row that the block needs if the block's conditions imply each of the view's.
// Where that depends on a parameter or on the time, as `total > $1` implies `total > 300` if `$1 >= 300`, the rest of
// the proof becomes a precondition, which the guard tests at each execution.
#include "helios/rewrite/match.hpp"

namespace helios::rewrite {
namespace {

// Between these two types, order is not kept across a change of the clocks.
bool mixes_time_zones(const Vec<Oid>& types) { return types.contains(TIMESTAMPOID) && types.contains(TIMESTAMPTZOID); }

Expr* bound_within(const Comparison& given, const Comparison& needed) {
    const pg::Type type = pg::type_of(given.left);
    const bool same_side =
        given.is_lower_bound() == needed.is_lower_bound() && given.is_upper_bound() == needed.is_upper_bound();
    if ((!same_side && given.strategy != BTEqualStrategyNumber) || !is_statement_constant(needed.right) ||
        mixes_time_zones({type.oid, given.right_type, needed.right_type})) {
        return nullptr;
    }
    int strategy = needed.strategy;
    if (given.strategy == BTLessStrategyNumber) strategy = BTLessEqualStrategyNumber;
    if (given.strategy == BTGreaterStrategyNumber) strategy = BTGreaterEqualStrategyNumber;
    const Oid comparer = get_opfamily_member(given.family, given.right_type, needed.right_type, strategy);
    return OidIsValid(comparer) ? pg::compare(comparer, given.right, needed.right, type.collation) : nullptr;
}

// The conditions on statement constants, any of which makes the bounds imply `needed`.
Exprs sufficient_conditions(const Facts& facts, const Vec<Comparison>& bounds, Expr* needed) {
    Exprs found;
    if (is_orclause(needed) || is_andclause(needed)) {
        for (Expr* part : each<Expr>(castNode(BoolExpr, needed)->args)) {
            if (is_andclause(needed) && facts.imply(part)) continue;
            const Exprs ways = sufficient_conditions(facts, bounds, part);
            if (ways.empty() && is_andclause(needed)) return {};
            if (!ways.empty()) found.push(make_orclause(to_list(ways)));
        }
        return is_orclause(needed) ? found : Exprs{pg::conjunction(found)};
    }
    Expr* goal = facts.canonical(needed);
    for (const Comparison& given : bounds) {
        Expr* subject = facts.canonical(given.left);
        for (const Comparison& wanted : comparisons_in(goal)) {
            if (Expr* test = equal(subject, wanted.left) ? bound_within(given, wanted) : nullptr) found.push(test);
        }
        if (Expr* value = found.empty() ? identical_value(given) : nullptr) {
            Expr* test = replace(goal, subject, relabeled(value, pg::type_of(subject)));
            if (is_statement_constant(test)) found.push(test);
        }
    }
    return found;
}

Expr* present_value(Expr* expr) {
    PlannerInfo* planner = makeNode(PlannerInfo);
    planner->glob = makeNode(PlannerGlobal);
    return as_expr(estimate_expression_value(planner, as_node(expr)));
}

}  // namespace

bool require(Expr* condition, Exprs& preconditions) {
    condition = folded(condition);
    const Const* value = AS(Const, present_value(condition));
    if (value != nullptr && (value->constisnull || !DatumGetBool(value->constvalue))) return false;
    if (!IsA(condition, Const)) add_unique(preconditions, condition);
    return true;
}

Subsumption subsume(const Block& block, const Facts& facts, const Instance& view) {
    Subsumption result;
    for (Expr* qual : view.from->quals) {
        if (facts.imply(qual)) continue;
        Vec<Comparison> bounds = comparisons_in(block.from->quals);
        bounds.erase_if([](const Comparison& bound) { return !is_statement_constant(bound.right); });
        const Exprs ways = sufficient_conditions(facts, bounds, qual);
        if (ways.empty() || !require(make_orclause(to_list(ways)), result.preconditions)) result.unproven.push(qual);
    }
    return result;
}

}  // namespace helios::rewrite
