// Expressions. Each subquery in one is joined to the input, and leaves a column in its place.
#include "helios/ir/level.hpp"

#include "helios/pg/compat.hpp"

namespace helios::ir {
namespace {

// Such a subquery stays in its expression, where CASE can still keep it from running.
bool is_self_contained(const SubLink* link) {
    return !pg::any_node(link->subselect, [](Node* node, int depth) {
        const auto* entry = AS(RangeTblEntry, node);
        const auto* aggregate = AS(Aggref, node);
        return (entry != nullptr && (entry->rtekind == RTE_RELATION || entry->rtekind == RTE_CTE)) ||
               (aggregate != nullptr && static_cast<int>(aggregate->agglevelsup) > depth) || IsA(node, GroupingFunc);
    });
}

Expr* with_subquery_outputs(Expr* test, const Exprs& outputs) {
    return as_expr(pg::mutate(test, [&](Node* node, int depth) -> Node* {
        if (IsA(node, SubLink) || depth > 0) return node;
        const Param* parameter = AS(Param, node);
        return parameter && parameter->paramkind == PARAM_SUBLINK ? as_node(outputs[parameter->paramid - 1]) : nullptr;
    }));
}

// An uncorrelated test has one answer for all rows, so it is kept as a count.
Expr* exists(Rel*& input, Rel* subquery, const Exprs& quals) {
    Rel* matches = make_select({subquery}, quals);
    if (!free_columns(matches).empty() || !reads_tables(matches)) {
        input = join_correlated(Op::Exists, input, subquery, quals);
        return input->columns[0];
    }
    Rel* count = make_aggregate(matches, {}, {as_expr(pg::count_rows())});
    Rel* answer = make_map(count, {}, {});
    input = make_select({input, answer});
    return column_for(answer, pg::builtin_operator(">", count->columns[0], pg::int8_const(0)));
}

// Whether `test` is NULL for some row. For an equality this splits into two tests that indexes can serve.
Expr* exists_unknown(Rel*& input, const Result& subquery, Expr* test) {
    const OpExpr* equality = as_equality(test);
    const Exprs inner = visible_columns(subquery.rel);
    if (equality == nullptr || uses_any(linitial(equality->args), inner)) {
        return exists(input, subquery.rel, {pg::null_test(test, IS_NULL)});
    }
    const std::span<Expr*> operands = each<Expr>(equality->args);
    Expr* inner_null = exists(input, subquery.rel, {pg::null_test(operands[1], IS_NULL)});
    Expr* outer_null = pg::conjunction({pg::null_test(operands[0], IS_NULL), exists(input, subquery.rel, {})});
    return make_orclause(to_list(std::array{inner_null, outer_null}));
}

Expr* any_row(Rel*& input, const Result& subquery, Expr* test, bool null_is_false) {
    Expr* found = exists(input, subquery.rel, pg::conjuncts(test));
    if (null_is_false) return found;
    Expr* unknown = pg::conjunction({exists_unknown(input, subquery, test), pg::null_const({BOOLOID})});
    return make_orclause(to_list(std::array{found, unknown}));
}

// The subquery's outputs, NULL where it has no row. Reading one is an error where it has several.
Exprs only_row(Rel*& input, const Result& subquery) {
    Rel* rel = subquery.rel;
    if (rel->op == Op::Aggregate && rel->keys.empty()) {
        input = join_correlated(Op::Select, input, rel, {});
        return subquery.outputs;
    }
    Exprs values;
    if (rel->op == Op::Limit && rel->keys.empty() && !rel->with_ties && equal(rel->count, pg::int8_const(1))) {
        Rel* map = make_map(rel, {}, {});
        for (Expr* output : subquery.outputs) values.push(column_for(map, output));
        input = join_correlated(Op::LeftJoin, input, map, {});
        return values;
    }
    Rel* summary = make_aggregate(rel, {}, {as_expr(pg::count_rows())});
    Expr* is_single = pg::call(pg::support_function("single_row"), {summary->columns[0]});
    for (Expr* output : subquery.outputs) values.push(pg::case_when(is_single, column_for(summary, sample_of(output))));
    input = join_correlated(Op::Select, input, summary, {});
    return values;
}

// The aggregate, made to read its input in this order unless it has one of its own.
Expr* in_order(Aggref* aggregate, const Vec<Key>& order) {
    if (aggregate->aggorder != NIL || aggregate->aggdistinct != NIL) return as_expr(aggregate);
    for (const Key& key : order) {
        TargetEntry* target =
            makeTargetEntry(key.expr, static_cast<AttrNumber>(list_length(aggregate->args) + 1), nullptr, true);
        target->ressortgroupref = target->resno;
        aggregate->args = lappend(aggregate->args, target);
        aggregate->aggorder = lappend(aggregate->aggorder, pg::sort_clause(target->resno, key.equality, key.order,
                                                                           key.nulls_first, key.hashable));
    }
    return as_expr(aggregate);
}

Expr* array_of_rows(Rel*& input, const Result& subquery, Oid array_type) {
    Expr* element = subquery.outputs[0];
    const Oid function = type_is_array(pg::type_of(element).oid) ? F_ARRAY_AGG_ANYARRAY : F_ARRAY_AGG_ANYNONARRAY;
    Rel* array = make_aggregate(subquery.rel, {},
                                {in_order(pg::aggregate_call(function, array_type, {element}), subquery.order)});
    input = join_correlated(Op::Select, input, array, {});
    const Datum empty = PointerGetDatum(construct_empty_array(get_element_type(array_type)));
    const Oid collation = pg::type_of(array->columns[0]).collation;
    return pg::coalesce(array->columns[0], as_expr(makeConst(array_type, -1, collation, -1, empty, false, false)));
}

// Whether the order of its input can show in the aggregate's result, as it does in a list or document.
bool shows_input_order(const Aggref* aggregate) {
    const std::string_view name = get_func_name(aggregate->aggfnoid);
    return aggregate->aggfnoid >= FirstNormalObjectId || name.ends_with("agg");
}

}  // namespace

// In a condition, NULL is as good as false down through AND and OR.
Expr* Level::translate_expr(const void* expr, Rel*& input, bool is_condition) {
    Node* translated = nullptr;
    if (auto* link = AS(SubLink, expr); link != nullptr && is_condition && !grouped_) {
        translated = as_node(translate_sublink(link, input, true));
    } else if (const auto* logic = AS(BoolExpr, expr);
               logic && is_condition && !grouped_ && logic->boolop != NOT_EXPR) {
        List* operands = NIL;
        for (const Expr* operand : each<Expr>(logic->args))
            operands = lappend(operands, translate_expr(operand, input, true));
        translated = as_node(makeBoolExpr(logic->boolop, operands, -1));
    } else {
        translated = pg::mutate(expr, [&](Node* node, int) { return translate_node(node, input); });
    }
    return as_expr(eval_const_expressions(nullptr, translated));
}

Node* Level::translate_node(Node* node, Rel*& input) {
    for (int i = 0; grouped_ && i < group_exprs_.size(); i++) {
        if (equal(group_exprs_[i], node)) return as_node(groups_->columns[i]);
    }
    for (int i = 0; IsA(node, WindowFunc) && i < window_calls_.size(); i++) {
        if (equal(window_calls_[i], node)) return as_node(window_columns_[i]);
    }
    if (const Var* var = AS(Var, node)) return as_node(resolve(var, static_cast<int>(var->varlevelsup)));
    if (auto* link = AS(SubLink, node)) return as_node(translate_sublink(link, input, false));

    const auto* aggregate = AS(Aggref, node);
    const auto* grouping = AS(GroupingFunc, node);
    if ((aggregate && aggregate->agglevelsup > 0) || (grouping && grouping->agglevelsup > 0)) {
        give_up("a subquery holds an aggregate of the query around it");
        return as_node(pg::null_const(pg::type_of(node)));
    }
    if (aggregate != nullptr && grouped_) return as_node(translate_aggregate(aggregate));
    return grouping ? as_node(grouping_mask(grouping)) : nullptr;
}

Expr* Level::resolve(const Var* var, int levels_up) {
    if (levels_up > 0) return parent_->resolve(var, levels_up - 1);
    if (var->varattno < 0) return pg::null_const(pg::type_of(var));
    Expr* value = copy(var->varattno == 0 ? whole_row(var->varno) : items_[var->varno].columns[var->varattno - 1]);
    if (auto* row = AS(RowExpr, value); row != nullptr && var->varattno == 0 && var->vartype != RECORDOID) {
        row->row_typeid = var->vartype;
        row->colnames = NIL;
    }
    if (const pg::Type type = pg::type_of(var); pg::type_of(value).collation != type.collation) {
        value = as_expr(makeRelabelType(value, type.oid, type.typmod, type.collation, COERCE_IMPLICIT_CAST));
    }
    return grouped_ ? grouped_column(value) : value;
}

Expr* Level::translate_aggregate(const Aggref* aggregate) {
    Aggref* original = copy(aggregate);
    List* direct = NIL;
    for (const Expr* argument : each<Expr>(std::exchange(original->aggdirectargs, NIL))) {
        if (contain_vars_of_level(as_node(argument), 0) || checkExprHasSubLink(as_node(argument))) {
            give_up("the direct argument of an ordered-set aggregate is not a constant");
        }
        direct = lappend(direct, translate_expr(argument, groups_->inputs[0]));
    }
    grouped_ = false;
    auto* translated = castNode(Aggref, translate_expr(original, groups_->inputs[0]));
    grouped_ = true;
    translated->aggdirectargs = direct;
    return column_for(groups_,
                      shows_input_order(translated) ? in_order(translated, input_order_) : as_expr(translated));
}

// Replaces the Vars of `tree` that point outside its own `own_levels` queries.
Node* Level::with_outer_columns(const void* tree, int own_levels) {
    return pg::mutate(tree, [&](Node* node, int depth) -> Node* {
        const Var* var = AS(Var, node);
        const int levels_up = var ? static_cast<int>(var->varlevelsup) - depth - own_levels : -1;
        return levels_up < 0 ? nullptr : as_node(resolve(var, levels_up));
    });
}

Expr* Level::translate_sublink(SubLink* link, Rel*& input, bool is_condition) {
    Expr* test = link->testexpr ? translate_expr(link->testexpr, input) : nullptr;
    if (is_self_contained(link)) {
        SubLink* kept = copy(link);
        kept->testexpr = as_node(test);
        kept->subselect = with_outer_columns(link->subselect, 1);
        return as_expr(kept);
    }
    Result subquery = Level(castNode(Query, link->subselect), this, obstacles_).translate();
    switch (link->subLinkType) {
        case EXISTS_SUBLINK:
            return exists(input, subquery.rel, {});
        case ANY_SUBLINK:
            return any_row(input, subquery, with_subquery_outputs(test, subquery.outputs), is_condition);
        case ALL_SUBLINK:
            test = as_expr(negate_clause(as_node(with_subquery_outputs(test, subquery.outputs))));
            return pg::negation(any_row(input, subquery, test, false));
        case ROWCOMPARE_SUBLINK:
            return with_subquery_outputs(test, only_row(input, subquery));
        case ARRAY_SUBLINK:
            return array_of_rows(input, subquery, pg::type_of(link).oid);
        default:
            return only_row(input, subquery)[0];
    }
}

}  // namespace helios::ir
