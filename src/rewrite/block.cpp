// Rule: a subquery that only selects, projects and joins is merged into its parent, unless it is a security barrier
// or computes a value that an outer join or a grouping set must be able to turn into NULL. All else stays opaque.
#include "helios/rewrite/block.hpp"

#include "helios/pg/compat.hpp"
#include "helios/rewrite/facts.hpp"

namespace helios::rewrite {
namespace {

bool groups_rows(const Query* query) {
    return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL || query->havingQual != nullptr;
}

// Whether an aggregate belongs to another level than the one it is written in, and one of the two is this.
bool shares_aggregates(const Query* query) {
    return pg::any_node(query, [](Node* node, int depth) {
        const auto* aggregate = AS(Aggref, node);
        const auto* grouping = AS(GroupingFunc, node);
        const int levels = static_cast<int>(aggregate ? aggregate->agglevelsup : grouping ? grouping->agglevelsup : 0);
        return levels > 0 && levels >= depth;
    });
}

bool reads_whole_row(const Query* query, int index) {
    bool found = false;
    pg::each_own_var(query, [&](const Var* var) { found |= var->varno == index && var->varattno == 0; });
    return found;
}

bool refers_to_siblings(const RangeTblEntry* entry) {
    if (!entry->lateral) return false;
    return entry->rtekind == RTE_SUBQUERY ? contain_vars_of_level(as_node(entry->subquery), 1)
                                          : !tables_in(entry).empty();
}

Reason obstacle_in(const Query* query) {
    if (query->setOperations != nullptr) return {"a set operation is answered only by a view of the same query"};
    if (query->jointree->fromlist == NIL) return {"the query block reads no table"};
    if (query->rowMarks != NIL) return {"the query locks rows"};
    for (int index = 1; index <= list_length(query->rtable); index++) {
        const RangeTblEntry* entry = rt_fetch(index, query->rtable);
        if (refers_to_siblings(entry)) return {"the query has a LATERAL reference"};
        if (entry->rtekind == RTE_JOIN && reads_whole_row(query, index)) return {"the query reads a join's whole row"};
    }
    if (contain_volatile_functions(as_node(query))) return {"the query calls a volatile function"};
    if (shares_aggregates(query)) return {"a subquery holds an aggregate of the query around it"};
    return {};
}

// Moves the tables of `inner`, a subquery, into `query`. Returns it with its Vars renumbered to match.
Query* adopt_tables(Query* query, const Query* inner) {
    Query* adopted = copy(inner);
    pg::open_level(adopted);
    OffsetVarNodes(as_node(adopted), list_length(query->rtable), 0);
    IncrementVarSublevelsUp(as_node(adopted), -1, 1);
    pg::append_range_table(query, adopted);
    query->hasSubLinks |= adopted->hasSubLinks;
    return adopted;
}

CommonTableExpr* cte_to_inline(const Query* query, const RangeTblEntry* entry) {
    if (entry->rtekind != RTE_CTE || entry->ctelevelsup != 0) return nullptr;
    for (auto* cte : each<CommonTableExpr>(query->cteList)) {
        if (strcmp(cte->ctename, entry->ctename) != 0) continue;
        return cte->cterefcount == 1 && !cte->cterecursive && cte->ctematerialized != CTEMaterializeAlways ? cte
                                                                                                           : nullptr;
    }
    return nullptr;
}

const Query* subquery_to_merge(const Query* query, int index, bool nullable) {
    const RangeTblEntry* entry = rt_fetch(index, query->rtable);
    const CommonTableExpr* cte = cte_to_inline(query, entry);
    const Query* inner = cte                              ? castNode(Query, cte->ctequery)
                         : entry->rtekind == RTE_SUBQUERY ? entry->subquery
                                                          : nullptr;
    if (inner == nullptr || entry->security_barrier || is_real_time_view(entry) || inner->cteList != NIL ||
        !only_selects(inner) || obstacle_in(inner) || reads_whole_row(query, index)) {
        return nullptr;
    }
    for (const auto* target : each<TargetEntry>(inner->targetList)) {
        const Var* var = as_own_var(target->expr);
        const bool is_column = var != nullptr && rt_fetch(var->varno, inner->rtable)->rtekind != RTE_JOIN;
        if ((nullable && !is_column) || checkExprHasSubLink(as_node(target))) return nullptr;
    }
    return inner;
}

void merge_subquery(Query* query, int index, const Query* inner) {
    const Query* adopted = adopt_tables(query, inner);
    const auto substitute = [&](Node* node, int depth) -> Node* {
        if (const auto* reference = AS(RangeTblRef, node); reference && depth == 0 && reference->rtindex == index) {
            return as_node(adopted->jointree);
        }
        const Var* var = AS(Var, node);
        if (var == nullptr || var->varno != index || static_cast<int>(var->varlevelsup) != depth) return nullptr;
        return lowered(relabeled(get_tle_by_resno(adopted->targetList, var->varattno)->expr, pg::type_of(var)), depth);
    };
    query->targetList = castNode(List, pg::mutate(query->targetList, substitute));
    query->havingQual = pg::mutate(query->havingQual, substitute);
    query->jointree = castNode(FromExpr, pg::mutate(query->jointree, substitute));

    RangeTblEntry* entry = rt_fetch(index, query->rtable);
    query->cteList = list_delete_ptr(query->cteList, cte_to_inline(query, entry));
    pg::retire(entry);
}

bool merge_one_subquery(Query* query, Node* tree, bool nullable) {
    if (const auto* reference = AS(RangeTblRef, tree)) {
        const Query* inner = subquery_to_merge(query, reference->rtindex, nullable);
        if (inner != nullptr) merge_subquery(query, reference->rtindex, inner);
        return inner != nullptr;
    }
    if (const auto* join = AS(JoinExpr, tree)) {
        const bool full = join->jointype == JOIN_FULL;
        return merge_one_subquery(query, join->larg, nullable || full || join->jointype == JOIN_RIGHT) ||
               merge_one_subquery(query, join->rarg, nullable || full || join->jointype == JOIN_LEFT);
    }
    return std::ranges::any_of(each<Node>(castNode(FromExpr, tree)->fromlist),
                               [&](Node* item) { return merge_one_subquery(query, item, nullable); });
}

Join* normal_form(Node* tree) {
    check_stack_depth();
    if (const auto* reference = AS(RangeTblRef, tree)) return make<Join>(Join{.tables = {reference->rtindex}});
    if (const auto* join = AS(JoinExpr, tree)) {
        return make_join(join->jointype, normal_form(join->larg), normal_form(join->rarg),
                         simple_conjuncts(join->quals));
    }
    const auto* from = castNode(FromExpr, tree);
    Join* result = make<Join>();
    for (Node* item : each<Node>(from->fromlist)) result = make_join(JOIN_INNER, result, normal_form(item), {});
    result->quals.append(simple_conjuncts(from->quals));
    return result;
}

const Query* absent_rows(const Expr* qual) {
    const SubLink* link = is_notclause(qual) ? AS(SubLink, get_notclausearg(qual)) : nullptr;
    if (link == nullptr || link->subLinkType != EXISTS_SUBLINK) return nullptr;
    const auto* inner = castNode(Query, link->subselect);
    return only_selects(inner) && inner->cteList == NIL && !obstacle_in(inner) ? inner : nullptr;
}

// Adds the left join, and returns the test that it found no partner.
Expr* add_anti_join(Block& block, const Query* inner) {
    Join* side = normal_form(as_node(adopt_tables(block.query, inner)->jointree));
    const auto is_table = [&](int index) { return block.table(index)->rtekind == RTE_RELATION; };
    if (!side->optional.empty() || !side->full_joins.empty() || !std::ranges::all_of(side->tables, is_table) ||
        checkExprHasSubLink(as_node(to_list(side->quals)))) {
        return nullptr;
    }
    const Facts facts(block.query->rtable, *side);
    for (Expr* column : columns_in(to_list(side->quals))) {
        if (!uses_table(column, side->tables) || !facts.is_not_null(column)) continue;
        block.from->optional.push(side);
        return pg::null_test(column, IS_NULL);
    }
    return nullptr;
}

}  // namespace

bool has_limit(const Query* query) { return query->limitCount != nullptr || query->limitOffset != nullptr; }

bool only_selects(const Query* query) {
    return !groups_rows(query) && !has_limit(query) && !query->hasWindowFuncs && !query->hasTargetSRFs &&
           query->sortClause == NIL && query->distinctClause == NIL;
}

bool Block::is_grouped() const { return groups_rows(query); }

int add_storage(Query* query, const catalog::View& view) {
    return pg::add_trusted_table(query, view.storage(), get_rel_relkind(view.storage()), false);
}

const catalog::View* view_named_by(const RangeTblEntry* entry) {
    const Oid oid = pg::expanded_view(entry);
    return OidIsValid(oid) ? catalog::find_view(oid) : nullptr;
}

bool is_real_time_view(const RangeTblEntry* entry) {
    const catalog::View* view = view_named_by(entry);
    return view != nullptr && view->options.real_time;
}

Outcome<Block> analyze_block(const Query* original, Demand demand) {
    if (const Reason obstacle = obstacle_in(original)) return obstacle;
    Query* query = copy(original);
    pg::open_level(query);
    if (demand == Demand::AnyRow && only_selects(query)) query->targetList = NIL;
    while (merge_one_subquery(query, as_node(query->jointree), query->groupingSets != NIL)) CHECK_FOR_INTERRUPTS();

    Join* from = normal_form(as_node(query->jointree));
    reduce_outer_joins(*from);
    query->jointree = makeFromExpr(NIL, nullptr);
    const bool is_set = query->distinctClause != NIL || (demand != Demand::Rows && !has_limit(query));
    return Block{query, from, !is_set || query->hasWindowFuncs};
}

std::optional<Block> with_anti_joins(const Block& block) {
    if (std::ranges::none_of(block.from->quals, absent_rows)) return std::nullopt;
    Block result{copy(block.query), make<Join>(*block.from), block.counts_duplicates};
    for (Expr*& qual : result.from->quals) {
        const Query* inner = absent_rows(qual);
        if (Expr* test = inner ? add_anti_join(result, inner) : nullptr) qual = test;
    }
    return result;
}

}  // namespace helios::rewrite
