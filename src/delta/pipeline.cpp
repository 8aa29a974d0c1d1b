#include "helios/delta/pipeline.hpp"
#include "helios/pg/blocks.hpp"

#include "helios/aggregate/grouper.hpp"

namespace helios::delta {
namespace {

// Such a condition is several times as quick as one on text or numerics.
bool reads_only_values(Expr* condition) {
    const Vec<pg::Type> types = pg::types_of(ir::columns_in({condition}));
    return std::ranges::all_of(types, get_typbyval, &pg::Type::oid);
}

bool are_first_columns(const Exprs& outputs) {
    AttrNumber next = 1;
    return std::ranges::all_of(outputs, [&](const Expr* output) {
        const Var* column = AS(Var, output);
        return column != nullptr && column->varattno == next++;
    });
}

void transform(const Vec<pg::Type>& types, const Exprs& conditions, const Exprs& outputs, Fn<void(ChangeSink)> rows,
               ChangeSink sink) {
    if (conditions.empty() && are_first_columns(outputs)) return rows(sink);
    pg::Evaluator evaluator(types, conditions, outputs);
    rows([&](Row row, int64 weight) {
        if (const std::optional<Row> result = evaluator.evaluate(row)) sink(*result, weight);
    });
    evaluator.close();
}

}  // namespace

const Pipeline* Pipeline::of(const ir::Result& result) {
    using ir::Op;
    ir::Rel* rel = result.rel;
    Exprs all_conditions;
    Exprs outputs = result.outputs;
    // A group's change must not cancel out when only the argument of a recomputed aggregate differs.
    Exprs watched = rel->needed;
    for (; rel->op != Op::Scan && rel->op != Op::Buffer; rel = rel->inputs[0]) {
        if ((rel->op != Op::Select && rel->op != Op::Map) || rel->inputs.size() != 1) return nullptr;
        const Exprs later = ir::substitute(all_conditions, rel->columns, rel->exprs);
        (all_conditions = rel->quals).append(later);
        outputs = ir::substitute(outputs, rel->columns, rel->exprs);
        watched = ir::substitute(watched, rel->columns, rel->exprs);
    }
    if (has_subquery(all_conditions) || has_subquery(outputs)) return nullptr;

    Exprs screens;
    Exprs conditions;
    for (Expr* condition : all_conditions)
        (rel->op == Op::Buffer || pg::may_fail(condition) ? conditions : screens).push(condition);
    if (screens.size() > 1) std::ranges::partition(screens, reads_only_values);
    for (Expr*& output : outputs) output = with_quick_bucket(output);
    Exprs kept = ir::columns_in(outputs);
    ir::add_columns(kept, ir::columns_in(conditions));
    ir::add_columns(kept, ir::columns_in(watched));
    return make<Pipeline>(rel, over_row(screens, rel->columns), over_row(kept, rel->columns),
                          over_row(conditions, kept), over_row(outputs, kept));
}

bool Pipeline::keeps_rows_apart() const {
    return outputs.size() == kept.size() &&
           std::ranges::all_of(outputs, [](const Expr* output) { return IsA(output, Var); });
}

bool Pipeline::may_fail() const { return !conditions.empty() || pg::may_fail(to_list(outputs)); }

void Pipeline::run(Fn<void(ChangeSink)> rows, bool nets, ChangeSink sink) const {
    const Vec<pg::Type> types = pg::types_of(kept);
    const auto screened = [&](ChangeSink into) { transform(pg::types_of(source->columns), screens, kept, rows, into); };
    const auto netted = [&](ChangeSink into) { nets ? aggregate::consolidate(types, screened, into) : screened(into); };
    transform(types, conditions, outputs, netted, sink);
}

Exprs over_row(const Exprs& exprs, const Exprs& columns) {
    Exprs fields;
    for (const pg::Type& type : pg::types_of(columns)) {
        fields.push(as_expr(
            makeVar(OUTER_VAR, static_cast<AttrNumber>(fields.size() + 1), type.oid, type.typmod, type.collation, 0)));
    }
    const Exprs result = ir::substitute(exprs, columns, fields);
    fix_opfuncids(as_node(to_list(result)));
    return result;
}

bool has_subquery(const Exprs& exprs) { return checkExprHasSubLink(as_node(to_list(exprs))); }

}  // namespace helios::delta
