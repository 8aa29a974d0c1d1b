#include "helios/rewrite/premises.hpp"

#include "helios/rewrite/exprs.hpp"

namespace helios::rewrite {
namespace {

Expr* present_value(Expr* expr) {
    PlannerInfo* planner = makeNode(PlannerInfo);
    planner->glob = makeNode(PlannerGlobal);
    return as_expr(estimate_expression_value(planner, as_node(expr)));
}

}  // namespace

bool require(Expr* condition, Exprs& conditions) {
    condition = folded(condition);
    const Const* value = AS(Const, present_value(condition));
    if (value != nullptr && (value->constisnull || !DatumGetBool(value->constvalue))) return false;
    if (!IsA(condition, Const)) add_unique(conditions, condition);
    return true;
}

void Premises::add(const Premises& more) {
    for (Expr* condition : more.conditions) add_unique(conditions, condition);
    probes.append(more.probes);
    for (const Oid key : more.foreign_keys) foreign_keys.push_unique(key);
}

bool all_hold(const Exprs& conditions, ParamListInfo parameters) {
    if (conditions.empty()) return true;
    ExprContext* context = CreateStandaloneExprContext();
    context->ecxt_param_list_info = parameters;
    bool holds = false;
    const ErrorData* error = pg::attempt([&] {
        ExprState* test = ExecInitExprWithParams(expression_planner(pg::conjunction(conditions)), parameters);
        bool is_null = false;
        const Datum value = ExecEvalExpr(test, context, &is_null);
        holds = !is_null && DatumGetBool(value);
    });
    FreeExprContext(context, error == nullptr);
    return holds;
}

bool finds_nothing(const pg::Statement& probe, Snapshot snapshot) {
    bool is_empty = true;
    const ErrorData* error = pg::attempt([&] {
        PushActiveSnapshot(snapshot);
        pg::run(probe, [&](Row) { is_empty = false; });
        PopActiveSnapshot();
    });
    return is_empty && error == nullptr;
}

}  // namespace helios::rewrite
