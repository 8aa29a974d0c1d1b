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

bool require(Expr* condition, Exprs& preconditions) {
    condition = folded(condition);
    const Const* value = AS(Const, present_value(condition));
    if (value != nullptr && (value->constisnull || !DatumGetBool(value->constvalue))) return false;
    if (!IsA(condition, Const)) add_unique(preconditions, condition);
    return true;
}

void Premises::add(const Premises& more) {
    for (Expr* condition : more.preconditions) add_unique(preconditions, condition);
    probes.append(more.probes);
    for (const Oid key : more.foreign_keys) foreign_keys.push_unique(key);
}

bool all_hold(const Exprs& preconditions, ParamListInfo parameters) {
    if (preconditions.empty()) return true;
    ExprContext* context = CreateStandaloneExprContext();
    context->ecxt_param_list_info = parameters;
    bool holds = false;
    const ErrorData* error = pg::attempt([&] {
        ExprState* test = ExecInitExprWithParams(expression_planner(pg::conjunction(preconditions)), parameters);
        bool is_null = false;
        const Datum value = ExecEvalExpr(test, context, &is_null);
        holds = !is_null && DatumGetBool(value);
    });
    FreeExprContext(context, error == nullptr);
    return holds;
}

const char* run_probe(const pg::Statement& probe, Snapshot snapshot, const char* if_found) {
    probe.query->limitCount = as_node(makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, true));
    probe.query->limitOption = LIMIT_OPTION_COUNT;
    const char* reason = nullptr;
    const ErrorData* error = pg::attempt([&] {
        PushActiveSnapshot(snapshot);
        pg::run(probe, [&](Row) { reason = if_found; });
        PopActiveSnapshot();
    });
    return error == nullptr ? reason
                            : format("testing a premise failed with SQLSTATE {}", unpack_sql_state(error->sqlerrcode));
}

}  // namespace helios::rewrite
