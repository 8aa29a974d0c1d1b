// Finds the columns that each node must supply, and drops the others.
#include "helios/ir/rel.hpp"

namespace helios::ir {
namespace {

// Keys decide which rows there are, and so do the columns of a recursion, whether or not they are read.
bool is_kept(const Rel* rel, int column) {
    const bool droppable = rel->op == Op::Scan || rel->op == Op::Map || rel->op == Op::Union || rel->op == Op::Window ||
                           (rel->op == Op::Aggregate && column >= rel->keys.size());
    return !droppable || position(rel->needed, rel->columns[column]) >= 0;
}

template <typename T>
Vec<T> kept_items(const Rel* rel, const Vec<T>& items) {
    const int first = rel->columns.size() - items.size();
    Vec<T> kept;
    for (int i = 0; i < items.size(); i++) {
        if (is_kept(rel, first + i)) kept.push(items[i]);
    }
    return kept;
}

Rel without_unused(const Rel* rel) {
    Rel pruned = *rel;
    pruned.columns = kept_items(rel, rel->columns);
    pruned.exprs = kept_items(rel, rel->exprs);
    pruned.attnums = kept_items(rel, rel->attnums);
    for (Exprs& branch : pruned.branches) branch = kept_items(rel, branch);
    return pruned;
}

// Each node comes after all of its inputs.
void collect_nodes(Rel* rel, Vec<Rel*>& nodes) {
    check_stack_depth();
    if (nodes.contains(rel)) return;
    for (Rel* input : rel->inputs) collect_nodes(input, nodes);
    rel->needed = {};
    nodes.push(rel);
}

void require(Rel* rel, const Exprs& wanted) {
    Exprs supplied = visible_columns(rel);
    supplied.erase_if([&](const Expr* column) { return position(wanted, column) < 0; });
    add_columns(rel->needed, supplied);
}

}  // namespace

void prune(const Vec<Result>& results) {
    Vec<Rel*> nodes;
    for (const Result& result : results) collect_nodes(result.rel, nodes);
    for (const Result& result : results) require(result.rel, columns_in(result.outputs));
    for (int i = nodes.size() - 1; i >= 0; i--) {
        Rel* rel = nodes[i];
        *rel = without_unused(rel);
        Exprs wanted = rel->needed;
        wanted.erase_if([&](const Expr* column) { return position(rel->columns, column) >= 0; });
        add_columns(wanted, columns_in(own_exprs(rel)));
        for (int j = rel->inputs.size() - 1; j >= 0; j--) {
            require(rel->inputs[j], wanted);
            if (!reads_tables(rel->inputs[j])) add_columns(wanted, free_columns(rel->inputs[j]));
        }
    }
}

}  // namespace helios::ir
