#include "helios/pg/blocks.hpp"

namespace helios::pg {
namespace {

int add_entry(Query* query, RTEKind kind, Alias* names) {
    RangeTblEntry* entry = makeNode(RangeTblEntry);
    entry->rtekind = kind;
    entry->eref = names;
    entry->inFromCl = true;
    query->rtable = lappend(query->rtable, entry);
    return list_length(query->rtable);
}

template <typename Tree>
void flatten_joins(Query* query, Tree*& tree) {
#if PG_VERSION_NUM >= 160000
    tree = reinterpret_cast<Tree*>(flatten_join_alias_vars(nullptr, query, as_node(tree)));
#else
    tree = reinterpret_cast<Tree*>(flatten_join_alias_vars(query, as_node(tree)));
#endif
}

#if PG_VERSION_NUM >= 160000
// For each range table entry, the outer joins passed so far that can set it to NULL.
using Nulling = Bitmapset**;

void mark_vars(const void* tree, Nulling nulling) {
    each_own_var(tree, [&](Var* var) { var->varnullingrels = bms_copy(nulling[var->varno]); });
}

// Returns the entries below `tree`.
Vec<int> mark_join_tree(Node* tree, Nulling nulling) {
    if (const auto* reference = AS(RangeTblRef, tree)) return {reference->rtindex};
    Vec<int> entries;
    if (const auto* from = AS(FromExpr, tree)) {
        for (Node* item : each<Node>(from->fromlist)) entries.append(mark_join_tree(item, nulling));
        mark_vars(from->quals, nulling);
        return entries;
    }
    const auto* join = castNode(JoinExpr, tree);
    entries = mark_join_tree(join->larg, nulling);
    const int left = entries.size();
    entries.append(mark_join_tree(join->rarg, nulling));
    mark_vars(join->quals, nulling);
    for (int i = 0; i < entries.size(); i++) {
        if (join->jointype == JOIN_FULL || join->jointype == (i < left ? JOIN_RIGHT : JOIN_LEFT)) {
            nulling[entries[i]] = bms_add_member(nulling[entries[i]], join->rtindex);
        }
    }
    return entries;
}
#endif

bool is_btree_comparison(Oid comparison) {
#if PG_VERSION_NUM >= 180000
    return get_op_index_interpretation(comparison) != NIL;
#else
    return get_op_btree_interpretation(comparison) != NIL;
#endif
}

// The server marks only some of its comparisons leakproof, though those of numbers and times never fail either.
bool is_safe_comparison(Oid comparison, Oid collation, const List* operands) {
    const Oid type = exprType(static_cast<Node*>(linitial(operands)));
    if (type_is_collatable(type) && !OidIsValid(collation)) return false;
    const char category = TypeCategory(type);
    const bool is_plain =
        comparison < FirstNormalObjectId && (category == TYPCATEGORY_NUMERIC || category == TYPCATEGORY_DATETIME);
    return get_func_leakproof(get_opcode(comparison)) || (is_plain && is_btree_comparison(comparison));
}

}  // namespace

Query* empty_select() {
    Query* query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->jointree = makeFromExpr(NIL, nullptr);
    return query;
}

Node* reference_to(int index) {
    RangeTblRef* reference = makeNode(RangeTblRef);
    reference->rtindex = index;
    return as_node(reference);
}

Expr* column_of(int index, int attnum, Type type) {
    return as_expr(makeVar(index, static_cast<AttrNumber>(attnum), type.oid, type.typmod, type.collation, 0));
}

void each_entry(const Query* query, Fn<void(const Query*, RangeTblEntry*)> visit) {
    check_stack_depth();
    if (query->hasSubLinks) {
        return each_node(query, [&](Node* node) {
            const Query* level = AS(Query, node);
            for (auto* entry : each<RangeTblEntry>(level ? level->rtable : NIL)) visit(level, entry);
        });
    }
    for (const auto* cte : each<CommonTableExpr>(query->cteList)) each_entry(castNode(Query, cte->ctequery), visit);
    for (auto* entry : each<RangeTblEntry>(query->rtable)) {
        visit(query, entry);
        if (entry->rtekind == RTE_SUBQUERY) each_entry(entry->subquery, visit);
    }
}

bool has_relation(const List* range_table, Oid relid) {
    return std::ranges::any_of(each<RangeTblEntry>(range_table), [&](const RangeTblEntry* entry) {
        return entry->rtekind == RTE_RELATION && entry->relid == relid;
    });
}

void each_own_var(const void* tree, Fn<void(Var*)> visit) {
    any_node(tree, [&](Node* node, int depth) {
        if (Var* var = AS(Var, node); var != nullptr && static_cast<int>(var->varlevelsup) == depth) visit(var);
        return false;
    });
}

int add_subquery(Query* query, Query* subquery, const char* name) {
    Alias* names = makeAlias(name, NIL);
    for (const auto* target : each<TargetEntry>(subquery->targetList)) {
        if (!target->resjunk) names->colnames = lappend(names->colnames, makeString(target->resname));
    }
    const int index = add_entry(query, RTE_SUBQUERY, names);
    rt_fetch(index, query->rtable)->subquery = subquery;
    rt_fetch(index, query->rtable)->alias = makeAlias(name, NIL);
    return index;
}

int add_join(Query* query, JoinType type) {
    const int index = add_entry(query, RTE_JOIN, makeAlias("unnamed_join", NIL));
    rt_fetch(index, query->rtable)->jointype = type;
    return index;
}

void retire(RangeTblEntry* entry) {
    RangeTblEntry* empty = makeNode(RangeTblEntry);
    empty->rtekind = RTE_SUBQUERY;
    empty->subquery = empty_select();
    empty->eref = makeAlias("unused", NIL);
#if PG_VERSION_NUM >= 160000
    empty->relid = entry->relid;
    empty->relkind = entry->relkind;
    empty->rellockmode = entry->rellockmode;
    empty->perminfoindex = entry->perminfoindex;
#endif
    *entry = *empty;
}

void append_range_table(Query* query, Query* from) {
#if PG_VERSION_NUM >= 160000
    CombineRangeTables(&query->rtable, &query->rteperminfos, from->rtable, from->rteperminfos);
#else
    query->rtable = list_concat(query->rtable, from->rtable);
#endif
}

void open_level(Query* query) {
#if PG_VERSION_NUM >= 180000
    if (query->hasGroupRTE) {
        query->targetList = castNode(List, flatten_group_exprs(nullptr, query, as_node(query->targetList)));
        query->havingQual = flatten_group_exprs(nullptr, query, query->havingQual);
        query->hasGroupRTE = false;
    }
    for (auto* entry : each<RangeTblEntry>(query->rtable)) {
        if (entry->rtekind == RTE_GROUP) retire(entry);
    }
#endif
#if PG_VERSION_NUM >= 160000
    each_own_var(query, [](Var* var) { var->varnullingrels = nullptr; });
#endif
    const auto is_join = [](const RangeTblEntry* entry) { return entry->rtekind == RTE_JOIN; };
    if (std::ranges::none_of(each<RangeTblEntry>(query->rtable), is_join)) return;
    flatten_joins(query, query->targetList);
    flatten_joins(query, query->havingQual);
    flatten_joins(query, query->jointree);
    for (auto* entry : each<RangeTblEntry>(query->rtable)) {
        if (is_join(entry)) retire(entry);
    }
}

void close_level(Query* query) {
    // The deparser would name a column by the join that it was first seen through.
    each_own_var(query, [](Var* var) {
        var->varnosyn = var->varno;
        var->varattnosyn = var->varattno;
    });
#if PG_VERSION_NUM >= 160000
    Nulling nulling = make_array<Bitmapset*>(list_length(query->rtable) + 1);
    mark_join_tree(as_node(query->jointree), nulling);
    mark_vars(query->targetList, nulling);
    mark_vars(query->havingQual, nulling);
#endif
#if PG_VERSION_NUM >= 180000
    // Only the GROUP entry tells the planner that a grouping set can turn a key into NULL.
    if (query->groupingSets == NIL) return;
    ParseState* state = make_parsestate(nullptr);
    state->p_rtable = query->rtable;
    state->p_hasAggs = query->hasAggs;
    parseCheckAggregates(state, query);
#endif
}

void erase_permissions(Query* query) {
    for (auto* entry : each<RangeTblEntry>(query->rtable)) {
        entry->rellockmode = NoLock;
#if PG_VERSION_NUM >= 160000
        entry->perminfoindex = 0;
        if (entry->rtekind != RTE_SUBQUERY) continue;
        entry->relid = InvalidOid;
        entry->relkind = 0;
#else
        entry->requiredPerms = 0;
        entry->checkAsUser = InvalidOid;
        entry->selectedCols = nullptr;
#endif
    }
#if PG_VERSION_NUM >= 160000
    query->rteperminfos = NIL;
#endif
}

bool is_declared_not_null(Relation table, AttrNumber attnum) {
#if PG_VERSION_NUM >= 180000
    return TupleDescCompactAttr(RelationGetDescr(table), attnum - 1)->attnullability == ATTNULLABLE_VALID;
#else
    return TupleDescAttr(RelationGetDescr(table), attnum - 1)->attnotnull;
#endif
}

bool may_fail(const void* expr) {
    return any_node(expr, [](Node* node, int) {
        if (const auto* test = AS(OpExpr, node)) return !is_safe_comparison(test->opno, test->inputcollid, test->args);
        if (const auto* test = AS(ScalarArrayOpExpr, node))
            return !is_safe_comparison(test->opno, test->inputcollid, test->args);
        constexpr std::array kHarmless = {T_Var,      T_Const,       T_Param,       T_List,        T_BoolExpr,
                                          T_NullTest, T_BooleanTest, T_RelabelType, T_CoalesceExpr};
        return std::ranges::find(kHarmless, nodeTag(node)) == kHarmless.end();
    });
}

}  // namespace helios::pg
