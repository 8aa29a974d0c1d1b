// What a Groups stage stores, and what matching may read from the top stage.
#include "helios/aggregate/identity.hpp"
#include "helios/delta/stages.hpp"

namespace helios::delta {
namespace {

using aggregate::Kind;
using ir::Rel;

// The column of the partial, which is added if it is new. Sums come with a count, for averages.
Expr* value_of(Grouping& grouping, Aggref* call) {
    for (const Partial& partial : grouping.partials) {
        if (partial.key < 0 && equal(partial.call, call)) return partial.value;
    }
    const Kind kind = aggregate::kind_of(call);
    Expr* argument = kind == Kind::Opaque ? nullptr
                     : call->aggstar      ? pg::bool_const(true)
                                          : aggregate::argument_of(call);
    if (kind != Kind::Opaque && kind != Kind::Count && kind != Kind::Extreme && kind != Kind::Sample) {
        value_of(grouping, pg::aggregate_call(F_COUNT_ANY, INT8OID, {argument}, call->aggfilter));
    }
    if (argument != nullptr && call->aggfilter != nullptr) argument = pg::case_when(call->aggfilter, argument);
    const Oid order = kind == Kind::Extreme ? aggregate::sort_operator(call->aggfnoid) : InvalidOid;
    return grouping.partials.push({kind, call, argument, order, ir::new_column(pg::type_of(call))}).value;
}

Exprs finished_aggregates(Grouping& grouping, const Rel* rel) {
    Exprs values;
    values.append(std::span(rel->columns.begin(), rel->keys.size()));
    value_of(grouping, pg::count_rows());
    for (Expr* call : rel->exprs) {
        Expr* value =
            aggregate::decompose(castNode(Aggref, call), [&](Aggref* part) { return value_of(grouping, part); });
        values.push(value ? value : value_of(grouping, castNode(Aggref, call)));
    }
    return values;
}

// 1.0 and 1.00 are one group, which must show a spelling that one of its rows still has.
Vec<Oid> add_key_samples(Grouping& grouping, const Rel* rel) {
    Vec<Oid> equalities;
    for (int i = 0; i < rel->keys.size(); i++) {
        const ir::Key& key = rel->keys[i];
        const bool identical = aggregate::equal_means_identical(pg::type_of(key.expr));
        equalities.push(identical ? InvalidOid : key.equality);
        if (identical) continue;
        grouping.partials
            .push({Kind::Sample, castNode(Aggref, ir::sample_of(key.expr)), key.expr, InvalidOid, rel->columns[i]})
            .key = i;
    }
    return equalities;
}

void plan_input(Stage& stage) {
    stage.input = {stage.rel->inputs[0], ir::exprs_of(stage.rel->keys)};
    Exprs& outputs = stage.input.outputs;
    for (Partial& partial : stage.grouping->partials) {
        if (partial.argument == nullptr) continue;
        Expr** known = std::ranges::find_if(outputs, [&](const Expr* other) { return equal(other, partial.argument); });
        partial.input = static_cast<int>(known - outputs.begin());
        if (known == outputs.end()) outputs.push(partial.argument);
    }
}

bool is_plain_join(const Rel* rel) {
    using ir::Op;
    return !ir::any_rel(rel, [](const Rel* node) {
        const bool allowed = node->op == Op::Scan || node->op == Op::Select || node->op == Op::Map ||
                             node->op == Op::LeftJoin || node->op == Op::FullJoin;
        return !allowed || checkExprHasSubLink(as_node(to_list(ir::own_exprs(node))));
    });
}

}  // namespace

// The outputs come first, then the keys and values that are not among them, and last the states.
void plan_groups(Stage& stage, const Exprs& having, bool keeps_states) {
    const Rel* rel = stage.rel;
    Grouping& grouping = *(stage.grouping = make<Grouping>());
    storage::Layout& layout = stage.layout;
    const Exprs finished = finished_aggregates(grouping, rel);
    const Vec<Oid> equalities = keeps_states ? add_key_samples(grouping, rel) : Vec<Oid>{};

    Exprs stored;
    for (Expr* output : ir::substitute(stage.outputs, rel->columns, finished)) {
        const bool is_copied = ir::is_column(output) && ir::position(stored, output) < 0;
        if (!is_copied) grouping.computed_columns.push(stored.size());
        if (!is_copied) grouping.computed.push(output);
        stored.push(is_copied ? output : ir::new_column(pg::type_of(output)));
    }
    const auto place_of = [&](Expr* column, const char* role) {
        if (ir::position(stored, column) < 0)
            layout.add_column(format("helios_{}_{}", role, stored.size() + 1), pg::type_of(stored.push(column)));
        return ir::position(stored, column);
    };
    Vec<int> key;
    for (int i = 0; i < rel->keys.size(); i++) key.push(place_of(rel->columns[i], "key"));
    for (Partial& partial : grouping.partials) partial.value_column = place_of(partial.value, "value");
    grouping.computed = over_row(grouping.computed, stored);
    grouping.having = over_row(ir::substitute(having, rel->columns, finished), stored);

    if (!having.empty()) grouping.visible_column = layout.add_column("helios_visible", {BOOLOID});
    for (Partial& partial : grouping.partials) {
        if (!keeps_states || partial.kind == Kind::Count || partial.kind == Kind::Opaque) continue;
        partial.state_column = layout.add_column(format("helios_state_{}", partial.value_column + 1), {BYTEAOID});
    }
    layout.is_updated = true;
    layout.finish(key, equalities, kMostKeysInIndex);
    plan_input(stage);
}

Shape* shape_of(const Stage& top, Rel* input, const Rel* aggregate, const ir::Result& result, const Exprs& having) {
    if (!is_plain_join(input) || checkExprHasSubLink(as_node(to_list(result.outputs)))) return nullptr;
    Shape* shape = make<Shape>();
    shape->input = input;
    const auto offer = [&](Expr* expr, int column) { shape->offers.push({expr, static_cast<AttrNumber>(column + 1)}); };
    if (aggregate == nullptr) {
        for (int i = 0; i < result.outputs.size(); i++) offer(result.outputs[i], i);
        return shape;
    }

    // To the query, a column that the keys determine is just that column.
    Exprs meanings = ir::exprs_of(aggregate->keys);
    for (Expr* call : aggregate->exprs)
        meanings.push(ir::is_sample(castNode(Aggref, call)) ? aggregate::argument_of(castNode(Aggref, call)) : call);
    shape->grouped = true;
    shape->keys = aggregate->keys;
    shape->having = ir::substitute(having, aggregate->columns, meanings);
    shape->visible = static_cast<AttrNumber>(top.grouping->visible_column + 1);
    for (int i = 0; i < result.outputs.size(); i++)
        offer(ir::substitute(result.outputs[i], aggregate->columns, meanings), i);
    for (int i = 0; i < aggregate->keys.size(); i++) offer(aggregate->keys[i].expr, top.layout.key[i]);

    // Partials over the Union of without_distinct() are offered as those of the rows' own branch.
    const Rel* branches = top.rel->inputs[0]->op == ir::Op::Union ? top.rel->inputs[0] : nullptr;
    for (const Partial& partial : top.grouping->partials) {
        if (partial.kind == Kind::Sample || (branches != nullptr && partial.call->aggfilter == nullptr)) continue;
        Aggref* call = partial.call;
        if (branches != nullptr) {
            call =
                castNode(Aggref, eval_const_expressions(
                                     nullptr, as_node(ir::substitute(call, branches->columns, branches->branches[0]))));
            if (equal(call->aggfilter, pg::bool_const(true))) call->aggfilter = nullptr;
        }
        offer(as_expr(call), partial.value_column);
    }
    return shape;
}

}  // namespace helios::delta
