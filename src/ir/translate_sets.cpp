// Set operations and grouping, which all become Unions and Aggregates.
#include "helios/ir/level.hpp"

#include "helios/pg/compat.hpp"

namespace helios::ir {
namespace {

constexpr int kMostGroupingSets = 64;

Exprs columns_of(const SetOperationStmt* operation) {
    Exprs columns;
    for (int i = 0; i < list_length(operation->colTypes); i++) {
        columns.push(new_column({list_nth_oid(operation->colTypes, i), list_nth_int(operation->colTypmods, i),
                                 list_nth_oid(operation->colCollations, i)}));
    }
    return columns;
}

Vec<Key> keys_of(const Exprs& columns) {
    Vec<Key> keys;
    for (Expr* column : columns) keys.push(key_of(column));
    return keys;
}

// One copy of each row for each number from 1 to `copies`.
Rel* repeated(Rel* input, Expr* copies) {
    Expr* series = pg::call(F_GENERATE_SERIES_INT8_INT8, {pg::int8_const(1), copies});
    castNode(FuncExpr, series)->funcretset = true;
    RangeTblFunction* function = makeNode(RangeTblFunction);
    function->funcexpr = as_node(series);
    function->funccolcount = 1;
    RangeTblEntry* entry = makeNode(RangeTblEntry);
    entry->rtekind = RTE_FUNCTION;
    entry->functions = lappend(NIL, function);
    entry->eref = makeAlias("copies", lappend(NIL, makeString(pstrdup("c"))));
    return make_select({input, make<Rel>(Rel{.op = Op::Opaque, .columns = {new_column({INT8OID})}, .entry = entry})});
}

// Counts how often each row occurs on each side.
Result intersect_or_except(const SetOperationStmt* operation, const Exprs& columns, Result left, Result right) {
    Exprs tagged = columns;
    Expr* is_left = tagged.push(new_column({BOOLOID}));
    left.outputs.push(pg::bool_const(true));
    right.outputs.push(pg::bool_const(false));
    Rel* counts = make_aggregate(make_union(tagged, {left, right}), keys_of(columns), {});
    const Exprs outputs = counts->columns;
    Expr* in_left = column_for(counts, as_expr(pg::count_rows(is_left)));
    Expr* in_right = column_for(counts, as_expr(pg::count_rows(pg::negation(is_left))));

    const bool intersects = operation->op == SETOP_INTERSECT;
    if (operation->all)
        return {repeated(counts, pg::call(intersects ? F_INT8SMALLER : F_INT8MI, {in_left, in_right})), outputs};
    return {make_select({counts}, {pg::builtin_operator(">", in_left, pg::int8_const(0)),
                                   pg::builtin_operator(intersects ? ">" : "=", in_right, pg::int8_const(0))}),
            outputs};
}

Result combine(const SetOperationStmt* operation, const Result& left, const Result& right) {
    const Exprs columns = columns_of(operation);
    if (operation->op != SETOP_UNION) return intersect_or_except(operation, columns, left, right);
    Rel* rel = make_union(columns, {left, right});
    if (!operation->all) rel = make_aggregate(rel, keys_of(columns), {});
    return {rel, rel->columns};
}

Expr* coerced(Expr* value, pg::Type type) {
    Node* node = coerce_to_common_type(nullptr, as_node(value), type.oid, "UNION");
    if (exprCollation(node) == type.collation) return as_expr(node);
    return as_expr(makeRelabelType(as_expr(node), type.oid, exprTypmod(node), type.collation, COERCE_IMPLICIT_CAST));
}

}  // namespace

Result Level::translate_set_operation(Node* tree, const SetOperationStmt* parent) {
    check_stack_depth();
    Result result{};
    if (auto* operation = AS(SetOperationStmt, tree)) {
        const Result left = translate_set_operation(operation->larg, operation);
        result = combine(operation, left, translate_set_operation(operation->rarg, operation));
    } else {
        Query* leaf = rt_fetch(castNode(RangeTblRef, tree)->rtindex, query_->rtable)->subquery;
        result = Level(leaf, this, obstacles_).translate();
    }
    if (parent == nullptr) return result;
    const Exprs wanted = columns_of(parent);
    for (int i = 0; i < wanted.size(); i++) result.outputs[i] = coerced(result.outputs[i], pg::type_of(wanted[i]));
    return result;
}

// The Aggregate starts with its keys alone, and gains aggregates as the rest of the query meets them.
void Level::start_grouping(Rel*& input) {
    Vec<Key> keys;
    for (auto* clause : each<SortGroupClause>(query_->groupClause)) {
        Expr* expr = group_exprs_.push(as_expr(get_sortgroupclause_expr(clause, query_->targetList)));
        keys.push({translate_expr(expr, input), clause->eqop, clause->sortop, false, clause->hashable});
    }
    if (query_->groupingSets != NIL) {
        grouping_sets_ = ::expand_grouping_sets(query_->groupingSets, query_->groupDistinct, -1);
        keys.push(key_of(pg::int4_const(0)));
    }
    input = groups_ = make_aggregate(input, keys, {});
    if (query_->groupingSets != NIL) set_number_ = groups_->columns.back();
    grouped_ = true;
}

// A column that is not a key is one that the keys determine, so any of the group's values will do.
Expr* Level::grouped_column(Expr* value) {
    for (int i = 0; i < group_exprs_.size(); i++) {
        if (equal(groups_->keys[i].expr, value)) return groups_->columns[i];
    }
    return column_for(groups_, sample_of(value));
}

Expr* Level::grouping_mask(const GroupingFunc* function) {
    Expr* result = pg::int4_const(0);
    for (int set = 0; set < list_length(grouping_sets_); set++) {
        int mask = 0;
        for (int i = 0; i < list_length(function->refs); i++) {
            const auto* members = static_cast<List*>(list_nth(grouping_sets_, set));
            mask = 2 * mask + (list_member_int(members, list_nth_int(function->refs, i)) ? 0 : 1);
        }
        if (mask == 0) continue;
        result =
            pg::case_when(pg::builtin_operator("=", set_number_, pg::int4_const(set)), pg::int4_const(mask), result);
    }
    return result;
}

// Turns the finished Aggregate, in place, into a Union of one Aggregate for each set.
void Level::expand_grouping_sets() {
    if (list_length(grouping_sets_) > kMostGroupingSets) {
        give_up(format("the query has more than {} grouping sets", kMostGroupingSets));
        return;
    }
    Vec<Result> branches;
    for (const List* members : each<List>(grouping_sets_)) {
        Vec<Key> keys;
        Vec<int> places;
        for (const auto* clause : each<SortGroupClause>(query_->groupClause)) {
            const bool is_member = list_member_int(members, static_cast<int>(clause->tleSortGroupRef));
            if (is_member) keys.push(groups_->keys[places.size()]);
            places.push(is_member ? keys.size() - 1 : -1);
        }
        Result branch{make_aggregate(groups_->inputs[0], keys, groups_->exprs), {}};
        for (int i = 0; i < places.size(); i++) {
            branch.outputs.push(places[i] < 0 ? pg::null_const(pg::type_of(groups_->columns[i]))
                                              : branch.rel->columns[places[i]]);
        }
        branch.outputs.push(pg::int4_const(branches.size()));
        branch.outputs.append(std::span(branch.rel->columns.begin() + keys.size(), branch.rel->columns.end()));
        branches.push(branch);
    }
    *groups_ = *make_union(groups_->columns, branches);
}

}  // namespace helios::ir
