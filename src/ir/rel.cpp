// Making nodes, and asking about them.
#include "helios/ir/rel.hpp"

namespace helios::ir {
namespace {

Rel* transformed(Rel* rel, Fn<Rel*(Rel*)> change, Vec<std::pair<Rel*, Rel*>>& done) {
    check_stack_depth();
    for (const auto& [original, replacement] : done) {
        if (original == rel) return replacement;
    }
    Rel* changed = make<Rel>(*rel);
    for (Rel*& input : changed->inputs) input = transformed(input, change, done);
    return done.push({rel, change(std::ranges::equal(changed->inputs, rel->inputs) ? rel : changed)}).second;
}

}  // namespace

Rel* make_scan(Oid relid, bool inherit, const Exprs& columns, const Vec<AttrNumber>& attnums) {
    return make<Rel>(Rel{.op = Op::Scan, .columns = columns, .relid = relid, .inherit = inherit, .attnums = attnums});
}

Rel* make_buffer(pg::Buffer* buffer, const Exprs& columns) {
    return make<Rel>(Rel{.op = Op::Buffer, .columns = columns, .buffer = buffer});
}

Rel* make_select(const Vec<Rel*>& inputs, const Exprs& quals) {
    Rel* select = make<Rel>(Op::Select);
    for (Rel* input : inputs) {
        if (input->op == Op::Select) {
            select->inputs.append(input->inputs);
            select->quals.append(input->quals);
        } else {
            select->inputs.push(input);
        }
    }
    select->quals.append(quals);
    return select->inputs.size() == 1 && select->quals.empty() ? select->inputs[0] : select;
}

Rel* make_map(Rel* input, const Exprs& columns, const Exprs& exprs) {
    return make<Rel>(Rel{.op = Op::Map, .inputs = {input}, .columns = columns, .exprs = exprs});
}

Rel* make_join(Op op, Rel* left, Rel* right, const Exprs& quals) {
    if (op == Op::Select) return make_select({left, right}, quals);
    if (op == Op::Exists) return make_exists(left, right, quals);
    return make<Rel>(Rel{.op = op, .inputs = {left, right}, .quals = quals});
}

// Conditions on the right side alone move into it, so that changes which fail them are seen to be none.
Rel* make_exists(Rel* left, Rel* right, const Exprs& quals) {
    const Exprs right_columns = visible_columns(right);
    Exprs inner;
    Exprs joining;
    for (Expr* qual : quals) (uses_only(qual, right_columns) ? inner : joining).push(qual);
    return make<Rel>(Rel{.op = Op::Exists,
                         .inputs = {left, inner.empty() ? right : make_select({right}, inner)},
                         .columns = {new_column({BOOLOID})},
                         .quals = joining});
}

Rel* make_union(const Exprs& columns, const Vec<Result>& branches) {
    Rel* rel = make<Rel>(Rel{.op = Op::Union, .columns = columns});
    for (const Result& branch : branches) {
        rel->inputs.push(branch.rel);
        rel->branches.push(branch.outputs);
    }
    return rel;
}

Rel* make_aggregate(Rel* input, const Vec<Key>& keys, const Exprs& aggregates) {
    Exprs columns = new_columns(pg::types_of(exprs_of(keys)));
    columns.append(new_columns(pg::types_of(aggregates)));
    return make<Rel>(
        Rel{.op = Op::Aggregate, .inputs = {input}, .columns = columns, .exprs = aggregates, .keys = keys});
}

Rel* make_limit(Rel* input, const Vec<Key>& keys, const Vec<Key>& order, Expr* count) {
    return make<Rel>(Rel{.op = Op::Limit, .inputs = {input}, .keys = keys, .order = order, .count = count});
}

Expr* column_for(Rel* rel, Expr* expr) {
    const int first = rel->columns.size() - rel->exprs.size();
    for (int i = 0; i < rel->exprs.size(); i++) {
        if (equal(rel->exprs[i], expr)) return rel->columns[first + i];
    }
    rel->exprs.push(expr);
    return rel->columns.push(new_column(pg::type_of(expr)));
}

Rel* renamed(const Result& result) { return make_union(new_columns(pg::types_of(result.outputs)), {result}); }

Exprs visible_columns(const Rel* rel) {
    if (rel->op == Op::Union || rel->op == Op::Aggregate || rel->op == Op::Recursive) return rel->columns;
    Exprs columns;
    const int passed = rel->op == Op::Exists || rel->op == Op::Array ? 1 : rel->inputs.size();
    for (int i = 0; i < passed; i++) columns.append(visible_columns(rel->inputs[i]));
    columns.append(rel->columns);
    return columns;
}

Exprs own_exprs(const Rel* rel) {
    Exprs exprs = rel->exprs;
    exprs.append(rel->quals);
    exprs.append(exprs_of(rel->keys));
    exprs.append(exprs_of(rel->order));
    for (const Exprs& branch : rel->branches) exprs.append(branch);
    for (Expr* expr : {as_expr(rel->entry), rel->count, rel->offset}) {
        if (expr != nullptr) exprs.push(expr);
    }
    return exprs;
}

Rel* with_exprs(const Rel* rel, Fn<Expr*(Expr*)> change) {
    Rel* changed = make<Rel>(*rel);
    for (Expr*& expr : changed->exprs) expr = change(expr);
    for (Expr*& qual : changed->quals) qual = change(qual);
    for (Key& key : changed->keys) key.expr = change(key.expr);
    for (Key& key : changed->order) key.expr = change(key.expr);
    for (const Exprs& branch : changed->branches) {
        for (Expr*& expr : branch) expr = change(expr);
    }
    if (rel->entry != nullptr) changed->entry = castNode(RangeTblEntry, change(as_expr(rel->entry)));
    if (rel->count != nullptr) changed->count = change(rel->count);
    if (rel->offset != nullptr) changed->offset = change(rel->offset);
    return changed;
}

Rel* with_replaced(Rel* rel, const Rel* node, Rel* replacement) {
    if (rel == node) return replacement;
    if (!any_rel(rel, [&](const Rel* other) { return other == node; })) return rel;
    Rel* changed = make<Rel>(*rel);
    for (Rel*& input : changed->inputs) input = with_replaced(input, node, replacement);
    return changed;
}

Rel* transformed(Rel* rel, Fn<Rel*(Rel*)> change) {
    Vec<std::pair<Rel*, Rel*>> done;
    return transformed(rel, change, done);
}

Exprs free_columns(const Rel* rel) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    Exprs used = columns_in(own_exprs(rel));
    Exprs defined = rel->columns;
    for (const Rel* input : rel->inputs) {
        add_columns(used, free_columns(input));
        defined.append(visible_columns(input));
    }
    used.erase_if([&](const Expr* column) { return position(defined, column) >= 0; });
    return used;
}

bool any_rel(const Rel* rel, Fn<bool(const Rel*)> test) {
    check_stack_depth();
    return test(rel) || std::ranges::any_of(rel->inputs, [&](const Rel* input) { return any_rel(input, test); });
}

bool reads_tables(const Rel* rel) {
    return any_rel(rel, [](const Rel* node) {
        return node->op == Op::Scan || node->op == Op::WorkTable || node->op == Op::Buffer;
    });
}

}  // namespace helios::ir
