// Aggregates that are cheaper to keep over a Union than over their own input.
#include "helios/delta/stages.hpp"

namespace helios::delta {
namespace {

using aggregate::Kind;
using ir::Op;
using ir::Rel;

bool is_decomposable(const Aggref* call) {
    return aggregate::decompose(call, [](Aggref* part) { return as_expr(part); }) != nullptr;
}

Expr* with_filter(const Aggref* call, Expr* condition) {
    Aggref* filtered = copy(call);
    filtered->aggfilter = call->aggfilter ? pg::conjunction({condition, call->aggfilter}) : condition;
    return as_expr(filtered);
}

Aggref* without_distinct_flag(const Aggref* call) {
    Aggref* plain = copy(call);
    plain->aggdistinct = NIL;
    for (auto* target : each<TargetEntry>(plain->args)) target->ressortgroupref = 0;
    return plain;
}

bool needs_distinct_rows(const Aggref* call) {
    return call->aggdistinct != NIL && aggregate::kind_of(call) != Kind::Extreme;
}

bool ignores_duplicates(const Aggref* call) {
    return aggregate::kind_of(call) == Kind::Sample || aggregate::kind_of(call) == Kind::Extreme;
}

bool ignores_unmatched(const Aggref* call, const Exprs& optional) {
    if (!is_decomposable(call) || aggregate::kind_of(call) == Kind::Sample) return false;
    if (call->aggfilter != nullptr && ir::rejects_nulls(call->aggfilter, optional)) return true;
    return !call->aggstar && ir::rejects_nulls(pg::null_test(aggregate::argument_of(call), IS_NOT_NULL), optional);
}

// The aggregate's input as a left join, with a filter on it moved to its left side. Otherwise null.
Rel* as_left_join(Rel* input) {
    if (input->op == Op::LeftJoin) return input;
    if (input->op != Op::Select || input->inputs.size() != 1 || input->inputs[0]->op != Op::LeftJoin) return nullptr;
    Rel* join = make<Rel>(*input->inputs[0]);
    if (!ir::uses_only(to_list(input->quals), ir::visible_columns(join->inputs[0]))) return nullptr;
    join->inputs[0] = ir::make_select({join->inputs[0]}, input->quals);
    return join;
}

}  // namespace

// The input becomes a Union of the rows themselves and, for each DISTINCT aggregate, of the distinct pairs
// of group and value. Each aggregate then looks only at the rows of its own branch.
Rel* without_distinct(Rel* rel) {
    Vec<int> distinct;
    Exprs plain;
    for (int i = 0; i < rel->exprs.size(); i++) {
        const auto* call = castNode(Aggref, rel->exprs[i]);
        if (!is_decomposable(without_distinct_flag(call))) return rel;
        if (needs_distinct_rows(call)) distinct.push(i);
        if (!needs_distinct_rows(call)) plain.push(rel->exprs[i]);
    }
    if (distinct.empty()) return rel;

    const Exprs carried = ir::columns_in(plain);
    Exprs own_row = ir::exprs_of(rel->keys);
    own_row.append(carried);
    Exprs no_row;
    for (const int i : distinct)
        own_row.push(pg::null_const(pg::type_of(aggregate::argument_of(castNode(Aggref, rel->exprs[i])))));
    for (const pg::Type& type : pg::types_of(own_row)) no_row.push(pg::null_const(type));
    own_row.push(pg::int4_const(0));
    const Exprs columns = ir::new_columns(pg::types_of(own_row));
    Expr* in_first_branch = pg::builtin_operator("=", columns.back(), pg::int4_const(0));

    Rel* result = make<Rel>(*rel);
    const int key_count = rel->keys.size();
    for (int i = 0; i < key_count; i++) result->keys[i].expr = columns[i];
    Exprs carried_as;
    carried_as.append(std::span(columns.begin() + key_count, carried.size()));
    for (Expr*& call : result->exprs)
        call = with_filter(castNode(Aggref, ir::substitute(call, carried, carried_as)), in_first_branch);

    Vec<ir::Result> branches{{rel->inputs[0], own_row}};
    for (const int i : distinct) {
        Aggref* call = without_distinct_flag(castNode(Aggref, rel->exprs[i]));
        Vec<ir::Key> keys = rel->keys;
        keys.push(ir::key_of(aggregate::argument_of(call)));
        Rel* pairs = ir::make_aggregate(ir::make_select({rel->inputs[0]}, pg::conjuncts(call->aggfilter)), keys, {});
        const int place = key_count + carried.size() + branches.size() - 1;
        Exprs outputs = no_row;
        std::copy_n(pairs->columns.begin(), key_count, outputs.begin());
        outputs[place] = pairs->columns.back();
        outputs.push(pg::int4_const(branches.size()));
        linitial_node(TargetEntry, call->args)->expr = columns[place];
        call->aggfilter = nullptr;
        result->exprs[i] = as_expr(call);
        branches.push({pairs, outputs});
    }
    ir::column_for(result, as_expr(pg::count_rows(in_first_branch)));
    result->inputs[0] = ir::make_union(columns, branches);
    return result;
}

// Where all that an unmatched row does is to make its group exist, every left row may do so. The input becomes the
// inner join and the left rows, and upkeep need not find out whether a row has a match.
Rel* without_left_join(Rel* rel) {
    const Rel* join = as_left_join(rel->inputs[0]);
    if (join == nullptr || !ir::reads_tables(join->inputs[1])) return rel;
    const Exprs optional = ir::visible_columns(join->inputs[1]);
    const auto is_indifferent = [&](Expr* expr) {
        const auto* call = castNode(Aggref, expr);
        return ir::uses_any(call, optional) ? ignores_unmatched(call, optional) : ignores_duplicates(call);
    };
    if (ir::uses_any(to_list(ir::exprs_of(rel->keys)), optional) || !std::ranges::all_of(rel->exprs, is_indifferent))
        return rel;

    const Exprs used = ir::columns_in(ir::own_exprs(rel));
    Exprs alone;
    for (Expr* column : used)
        alone.push(ir::position(optional, column) < 0 ? column : pg::null_const(pg::type_of(column)));
    const Exprs columns = ir::new_columns(pg::types_of(used));
    Rel* result = ir::with_exprs(rel, [&](Expr* expr) { return ir::substitute(expr, used, columns); });
    result->inputs[0] =
        ir::make_union(columns, {{ir::make_select(join->inputs, join->quals), used}, {join->inputs[0], alone}});
    return result;
}

}  // namespace helios::delta
