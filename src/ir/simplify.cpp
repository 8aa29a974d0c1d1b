#include "helios/ir/simplify.hpp"

#include "helios/pg/blocks.hpp"

namespace helios::ir {
namespace {

// Only rows of `rel` that satisfy `quals` matter.
Rel* reduced(Rel* rel, const Exprs& quals) {
    check_stack_depth();
    if (rel->op != Op::Select && rel->op != Op::Map && rel->op != Op::Exists && rel->op != Op::LeftJoin) return rel;
    const Exprs below = rel->op == Op::Map ? substitute(quals, rel->columns, rel->exprs) : quals;
    Rel* changed = make<Rel>(*rel);
    for (int i = 0; i < (rel->op == Op::Select ? rel->inputs.size() : 1); i++)
        changed->inputs[i] = reduced(rel->inputs[i], below);

    if (rel->op == Op::LeftJoin && reads_tables(rel->inputs[1])) {
        const Exprs optional = visible_columns(rel->inputs[1]);
        if (std::ranges::any_of(quals, [&](const Expr* qual) { return rejects_nulls(qual, optional); }))
            return make_select(changed->inputs, rel->quals);
    }
    if (std::ranges::equal(changed->inputs, rel->inputs)) return rel;
    return rel->op == Op::Select ? make_select(changed->inputs, rel->quals) : changed;
}

// From `a = 1 AND b = 1 OR a = 2 AND b = 2`, `a = 1 OR a = 2`. Null unless each arm restricts the columns.
Expr* implied_by(const BoolExpr* alternatives, const Exprs& columns) {
    List* arms = NIL;
    for (Expr* arm : each<Expr>(alternatives->args)) {
        Exprs own = pg::conjuncts(arm);
        own.erase_if([&](const Expr* part) { return !uses_only(part, columns) || pg::may_fail(part); });
        if (own.empty()) return nullptr;
        arms = lappend(arms, pg::conjunction(own));
    }
    return make_orclause(arms);
}

Rel* with_filters_added(const Rel* join) {
    Rel* changed = make<Rel>(*join);
    for (const Expr* qual : join->quals) {
        for (const Rel* input : join->inputs) {
            if (!is_orclause(qual) || input->op != Op::Scan || uses_only(qual, input->columns)) continue;
            if (Expr* filter = implied_by(castNode(BoolExpr, const_cast<Expr*>(qual)), input->columns))
                changed->quals.push(filter);
        }
    }
    return changed;
}

}  // namespace

Rel* with_inner_joins(Rel* rel) {
    return transformed(rel, [](Rel* node) { return node->op == Op::Select ? reduced(node, node->quals) : node; });
}

Rel* with_implied_filters(Rel* rel) {
    return transformed(rel, [](Rel* node) {
        return node->op == Op::Select && node->inputs.size() > 1 ? with_filters_added(node) : node;
    });
}

}  // namespace helios::ir
