// The clauses of a SELECT, in the order that SQL evaluates them.
#include "helios/ir/translate.hpp"

#include "helios/ir/level.hpp"
#include "helios/ir/top_rows.hpp"

namespace helios::ir {

Level::Level(Query* query, Level* parent, Vec<const char*>& obstacles)
    : query_(query), parent_(parent), obstacles_(obstacles) {
    for (int i = 0; i <= list_length(query->rtable); i++) items_.push({});
    for (auto* cte : each<CommonTableExpr>(query->cteList)) ctes_.push({cte, std::nullopt});
}

Rel* Level::give_up(const char* reason) {
    obstacles_.push(reason);
    return make_select({});
}

Result Level::translate() {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    Result result =
        query_->setOperations ? translate_set_operation(query_->setOperations, nullptr) : translate_select();
    Exprs targets = result.outputs;
    expand_sets(result, targets);
    make_distinct(result, targets);
    result.order = keys_for(query_->sortClause, targets);
    add_limit(result);

    result.outputs = {};
    for (const auto* target : each<TargetEntry>(query_->targetList)) {
        if (!target->resjunk) result.outputs.push(targets[target->resno - 1]);
    }
    return result;
}

Result Level::translate_select() {
    Result result{translate_from(as_node(query_->jointree)), {}};
    if (query_->hasAggs || query_->groupClause || query_->groupingSets || query_->havingQual)
        start_grouping(result.rel);
    filter(result.rel, query_->havingQual);
    add_windows(result.rel);
    for (const auto* target : each<TargetEntry>(query_->targetList)) {
        result.outputs.push(translate_expr(target->expr, result.rel));
    }
    if (set_number_ != nullptr) expand_grouping_sets();
    return result;
}

// Plain conditions come first, so that subqueries are joined to as few rows as can be.
void Level::filter(Rel*& input, Node* condition) {
    const Exprs parts = pg::conjuncts(as_expr(condition));
    for (const bool with_subquery : {false, true}) {
        for (Expr* part : parts) {
            if (checkExprHasSubLink(as_node(part)) != with_subquery) continue;
            Expr* translated = canonicalize_qual(translate_expr(part, input, true), false);
            input = make_select({with_top_rows_only(input, translated)}, pg::conjuncts(translated));
        }
    }
}

Vec<Key> Level::keys_for(List* clauses, const Exprs& targets) const {
    Vec<Key> keys;
    for (auto* clause : each<SortGroupClause>(clauses)) {
        Expr* expr = targets[get_sortgroupclause_tle(clause, query_->targetList)->resno - 1];
        keys.push({expr, clause->eqop, clause->sortop, clause->nulls_first, clause->hashable});
    }
    return keys;
}

// The planner's find_window_functions() wants subqueries planned already.
static List* calls_over(const Query* query, const WindowClause* window) {
    List* calls = NIL;
    pg::any_node(query->targetList, [&](Node* node, int depth) {
        const WindowFunc* call = depth == 0 ? AS(WindowFunc, node) : nullptr;
        if (call != nullptr && call->winref == window->winref) calls = list_append_unique(calls, node);
        return false;
    });
    return calls;
}

void Level::add_windows(Rel*& input) {
    if (!query_->hasWindowFuncs) return;
    for (auto* clause : each<WindowClause>(query_->windowClause)) {
        const List* calls = calls_over(query_, clause);
        if (calls == NIL) continue;
        Exprs targets;
        for (const auto* target : each<TargetEntry>(query_->targetList)) {
            const Index reference = target->ressortgroupref;
            const bool is_key = reference != 0 && (get_sortgroupref_clause_noerr(reference, clause->partitionClause) ||
                                                   get_sortgroupref_clause_noerr(reference, clause->orderClause));
            targets.push(is_key ? translate_expr(target->expr, input) : nullptr);
        }
        Rel* window = make<Rel>(Rel{.op = Op::Window,
                                    .keys = keys_for(clause->partitionClause, targets),
                                    .order = keys_for(clause->orderClause, targets),
                                    .frame = copy(clause)});
        window->frame->name = window->frame->refname = nullptr;
        for (const Node* bound : {clause->startOffset, clause->endOffset}) {
            if (pg::any_node(bound, [](Node* node, int) { return IsA(node, Var) || IsA(node, SubLink); })) {
                give_up("a window frame's size is not a constant");
            }
        }
        for (auto* call : each<WindowFunc>(calls)) {
            Expr* column = column_for(window, translate_expr(call, input));
            window_calls_.push(as_expr(call));
            window_columns_.push(column);
        }
        window->inputs.push(input);
        input = window;
    }
}

// Set-returning functions in the select list run in lockstep, as a subquery that reads no table.
void Level::expand_sets(Result& result, Exprs& targets) {
    if (!query_->hasTargetSRFs) return;
    Rel* functions = make<Rel>(Rel{.op = Op::Opaque, .entry = makeNode(RangeTblEntry)});
    Query* query = functions->entry->subquery = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->jointree = makeFromExpr(NIL, nullptr);
    query->hasTargetSRFs = true;
    functions->entry->rtekind = RTE_SUBQUERY;
    Alias* names = functions->entry->eref = makeAlias("sets", NIL);
    for (Expr*& target : targets) {
        if (!expression_returns_set(as_node(target))) continue;
        const auto number = static_cast<AttrNumber>(functions->columns.size() + 1);
        query->targetList = lappend(query->targetList, makeTargetEntry(target, number, pstrdup("c"), false));
        names->colnames = lappend(names->colnames, makeString(pstrdup("c")));
        target = functions->columns.push(new_column(pg::type_of(target)));
    }
    result.rel = make_select({result.rel, functions});
}

void Level::make_distinct(Result& result, Exprs& targets) {
    if (query_->distinctClause == NIL) return;
    const Vec<Key> keys = keys_for(query_->distinctClause, targets);
    if (query_->hasDistinctOn) {
        Vec<Key> order = keys_for(query_->sortClause, targets);
        order.erase_if([&](const Key& key) { return exprs_of(keys).contains(key.expr); });
        result.rel = make_limit(result.rel, keys, order, pg::int8_const(1));
        return;
    }
    result.rel = make_aggregate(result.rel, keys, {});
    int key = 0;
    for (auto* clause : each<SortGroupClause>(query_->distinctClause)) {
        targets[get_sortgroupclause_tle(clause, query_->targetList)->resno - 1] = result.rel->columns[key++];
    }
}

void Level::add_limit(Result& result) {
    const auto bound = [&](const Node* value) -> Expr* {
        Expr* expr = value ? translate_expr(value, result.rel) : nullptr;
        const Const* constant = AS(Const, expr);
        if (expr != nullptr && constant == nullptr) give_up("LIMIT or OFFSET is not a constant");
        return constant != nullptr && constant->constisnull ? nullptr : expr;
    };
    Expr* count = bound(query_->limitCount);
    Expr* offset = bound(query_->limitOffset);
    if (equal(offset, pg::int8_const(0))) offset = nullptr;
    if (count == nullptr && offset == nullptr) return;
    result.rel = make_limit(result.rel, {}, result.order, count);
    result.rel->offset = offset;
    result.rel->with_ties = query_->limitOption == LIMIT_OPTION_WITH_TIES;
}

Result translate(Query* query, Vec<const char*>& obstacles) { return Level(query, nullptr, obstacles).translate(); }

}  // namespace helios::ir
