#include "helios/ir/top_rows.hpp"

extern "C" {
#include "catalog/pg_opfamily.h"
}

namespace helios::ir {
namespace {

Oid function_of(const Expr* call) { return AS(WindowFunc, call)->winfnoid; }

bool ignores_later_rows(const Expr* call) {
    const Oid function = function_of(call);
    return function == F_ROW_NUMBER || function == F_RANK_ || function == F_DENSE_RANK_;
}

// The constant that `condition` keeps the column from exceeding.
Const* upper_bound(const Expr* condition, const Expr* column) {
    const OpExpr* test = AS(OpExpr, condition);
    const int strategy = test ? get_op_opfamily_strategy(test->opno, INTEGER_BTREE_FAM_OID) : 0;
    if (strategy == 0) return nullptr;
    const std::span<Expr*> sides = each<Expr>(test->args);
    if (same_column(sides[0], column) && strategy <= BTEqualStrategyNumber) return AS(Const, sides[1]);
    return same_column(sides[1], column) && strategy >= BTEqualStrategyNumber ? AS(Const, sides[0]) : nullptr;
}

}  // namespace

Rel* with_top_rows_only(Rel* input, const Expr* condition) {
    if (input->op == Op::Select && input->inputs.size() == 1)
        return make_select({with_top_rows_only(input->inputs[0], condition)}, input->quals);
    if (input->op != Op::Window || input->order.empty() || !std::ranges::all_of(input->exprs, ignores_later_rows))
        return input;
    for (int i = 0; i < input->exprs.size(); i++) {
        Const* bound = upper_bound(condition, input->columns[i]);
        if (bound == nullptr || bound->constisnull || function_of(input->exprs[i]) == F_DENSE_RANK_) continue;
        auto* count = castNode(Const, eval_const_expressions(nullptr, as_node(pg::cast(as_expr(bound), INT8OID))));
        Rel* window = make<Rel>(*input);
        window->inputs[0] = make_limit(input->inputs[0], input->keys, input->order,
                                       pg::int8_const(std::max<int64>(DatumGetInt64(count->constvalue), 1)));
        window->inputs[0]->with_ties = function_of(input->exprs[i]) == F_RANK_;
        return window;
    }
    return input;
}

}  // namespace helios::ir
