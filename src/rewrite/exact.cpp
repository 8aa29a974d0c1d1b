// Rule: two queries whose trees are equal once names and outputs are erased have the same rows, and any output that is
// made of the view's can be computed from them. Stored rows have no order, so ORDER BY is applied again. A LIMIT that
// the view lacks is applied on top. So are further conditions, grouping and windows, if the view only selects rows.
#include "helios/rewrite/exact.hpp"

#include "helios/pg/blocks.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/statement.hpp"
#include "helios/rewrite/block.hpp"

namespace helios::rewrite {
namespace {

// Names each WITH query by the order in which the names first appear.
class Renamer {
public:
    void rename(char*& name) {
        const auto* found = std::ranges::find_if(seen_, [&](const char* known) { return strcmp(known, name) == 0; });
        const auto number = found - seen_.begin();
        if (number == seen_.size()) seen_.push(name);
        name = format("{}", number);
    }

private:
    Vec<const char*> seen_;
};

void drop_view_placeholders(Query* level) {
    int count = 0;
    while (count < list_length(level->rtable) && pg::is_view_placeholder(rt_fetch(count + 1, level->rtable))) count++;
    if (count == 0) return;
    level->rtable = list_copy_tail(level->rtable, count);
    OffsetVarNodes(as_node(level), -count, 0);
}

void erase_level(Query* level) {
    drop_view_placeholders(level);
    pg::erase_permissions(level);
    level->querySource = QSRC_ORIGINAL;
    level->canSetTag = true;
    level->stmt_len = 0;
    level->hasRowSecurity = false;
    level->constraintDeps = NIL;
    for (auto* window : each<WindowClause>(level->windowClause)) window->name = window->refname = nullptr;
}

void erase_entry(RangeTblEntry* entry, bool keeps_columns) {
    entry->eref = makeAlias("", keeps_columns && entry->rtekind != RTE_RELATION ? entry->eref->colnames : NIL);
    entry->alias = entry->join_using_alias = nullptr;
    entry->inFromCl = true;
}

// Whether the order or the numbering of the outputs has a part in choosing the rows.
bool is_rigid(const Query* query) { return query->hasDistinctOn || query->groupingSets != NIL; }

// What decides the rows of a query, for equal() and hashing only. Its keys stand written out in its target list.
Query* row_source(const Query* query, bool with_limit) {
    Query* source = make<Query>(*query);
    if (!with_limit) {
        source->limitCount = source->limitOffset = nullptr;
        source->limitOption = LIMIT_OPTION_COUNT;
    }
    if (is_rigid(query)) return source;
    source->targetList = NIL;
    const auto write_out = [&](List* clauses, bool is_ordered) {
        List* keys = NIL;
        for (auto* clause : each<SortGroupClause>(clauses)) {
            source->targetList = lappend(source->targetList, get_sortgroupclause_expr(clause, query->targetList));
            keys = lappend(keys, pg::sort_clause(0, clause->eqop, is_ordered ? clause->sortop : InvalidOid,
                                                 is_ordered && clause->nulls_first, false));
        }
        return keys;
    };
    source->groupClause = write_out(query->groupClause, false);
    source->sortClause = with_limit ? write_out(query->sortClause, true) : NIL;
    source->windowClause = copy(query->windowClause);
    for (auto* window : each<WindowClause>(source->windowClause)) {
        window->partitionClause = write_out(window->partitionClause, false);
        window->orderClause = write_out(window->orderClause, true);
    }
    for (auto* target : each<TargetEntry>(query->targetList)) {
        if (query->hasTargetSRFs || (query->distinctClause != NIL && (!target->resjunk || query->hasDistinctOn)))
            source->targetList = lappend(source->targetList, target->expr);
    }
    // ORDER BY rearranges the keys of DISTINCT, which are all of the outputs anyway.
    source->distinctClause = NIL;
    for (auto* target : each<TargetEntry>(query->distinctClause ? query->targetList : NIL)) {
        const SortGroupClause* key = get_sortgroupref_clause_noerr(target->ressortgroupref, query->distinctClause);
        if (key != nullptr) source->distinctClause = lappend_oid(source->distinctClause, key->eqop);
    }
    source->hasAggs &= query->groupClause == NIL;
    source->hasSubLinks = false;
    return source;
}

// SQL does not promise that the order of a subquery shows through, but applications rely on it.
bool inherits_order(const Query* query) {
    const auto is_sorted = [](const Query* inner) {
        return inner != nullptr && (inner->sortClause != NIL || inherits_order(inner));
    };
    const List* from = query->jointree->fromlist;
    if (query->sortClause != NIL || query->hasAggs || query->groupClause != NIL || query->distinctClause != NIL ||
        list_length(from) != 1 || !IsA(linitial(from), RangeTblRef)) {
        return false;
    }
    return std::ranges::any_of(each<RangeTblEntry>(query->rtable), is_sorted, &RangeTblEntry::subquery) ||
           std::ranges::any_of(each<CommonTableExpr>(query->cteList),
                               [&](const CommonTableExpr* cte) { return is_sorted(castNode(Query, cte->ctequery)); });
}

bool only_filters(const Query* query) {
    Query unsorted = *query;
    unsorted.sortClause = NIL;
    return query->setOperations == nullptr && only_selects(&unsorted);
}

bool looks_alike(const Query* left, const Query* right) {
    return (left->hasAggs == right->hasAggs || left->groupClause != NIL) &&
           left->hasWindowFuncs == right->hasWindowFuncs &&
           list_length(left->groupClause) == list_length(right->groupClause) &&
           list_length(left->jointree->fromlist) == list_length(right->jointree->fromlist);
}

// The expression over the outputs of `definition`, which are the first columns of table 1, or null.
Node* from_outputs(const void* expr, const Query* definition, bool may_aggregate) {
    bool failed = false;
    Node* result = pg::mutate(expr, [&](Node* node, int) -> Node* {
        // A constant must not come from the rows, of which an aggregate may find none.
        for (const auto* output : each<TargetEntry>(definition->targetList)) {
            if (!output->resjunk && equal(output->expr, node) && !(may_aggregate && tables_in(node).empty()))
                return as_node(pg::column_of(1, output->resno, pg::type_of(node)));
        }
        const bool reads_many_rows = IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, WindowFunc);
        failed |= IsA(node, Var) || IsA(node, SubLink) || (reads_many_rows && !may_aggregate);
        return failed ? node : nullptr;
    });
    return failed || (!may_aggregate && expression_returns_set(result)) ? nullptr : result;
}

Query* scan_of(const catalog::View& view) {
    Query* query = pg::empty_select();
    const int index = add_storage(query, view);
    query->jointree->fromlist = lappend(NIL, pg::reference_to(index));
    return query;
}

// The conditions that `query` adds to those of `definition`, if it has all of those and the same FROM clause.
std::optional<Exprs> further_conditions(const Query* query, const Query* definition) {
    if (!equal(query->jointree->fromlist, definition->jointree->fromlist) ||
        !equal(query->cteList, definition->cteList) ||
        !equal(list_truncate(list_copy(query->rtable), list_length(definition->rtable)), definition->rtable)) {
        return std::nullopt;
    }
    const Exprs needed = pg::conjuncts(as_expr(definition->jointree->quals));
    Exprs given = pg::conjuncts(as_expr(query->jointree->quals));
    if (!std::ranges::all_of(needed, [&](const Expr* condition) { return has_equal(given, condition); }))
        return std::nullopt;
    given.erase_if([&](const Expr* condition) { return has_equal(needed, condition); });
    return given;
}

}  // namespace

Query* anonymous(const Query* query) {
    Query* result = copy(query);
    pg::flatten_for_analysis(result);
    // The fields of a whole row are named after the columns, and row_to_json() shows them.
    const bool keeps_columns = pg::any_node(result, [](Node* node, int) {
        const Var* var = AS(Var, node);
        return var != nullptr && var->varattno == InvalidAttrNumber;
    });
    Renamer names;
    pg::each_node(result, [&](Node* node) {
        if (auto* level = AS(Query, node)) {
            erase_level(level);
        } else if (auto* entry = AS(RangeTblEntry, node)) {
            erase_entry(entry, keeps_columns);
            if (entry->rtekind == RTE_CTE) names.rename(entry->ctename);
        } else if (auto* cte = AS(CommonTableExpr, node)) {
            names.rename(cte->ctename);
            cte->aliascolnames = cte->ctecolnames = NIL;
        } else if (auto* join = AS(JoinExpr, node)) {
            join->alias = join->join_using_alias = nullptr;
        } else if (auto* target = AS(TargetEntry, node)) {
            target->resname = nullptr;
            target->resorigtbl = InvalidOid;
            target->resorigcol = InvalidAttrNumber;
        }
    });
    return result;
}

uint32 fingerprint(const Query* query) { return pg::hash_tree(row_source(anonymous(query), false)); }

Outcome<Query*> ExactMatcher::match(const catalog::View& view, const delta::Program& program) {
    const Reason differs{"the view is more than a select, join and group, and the query does not repeat it"};
    const bool is_filter = program.shape == nullptr && only_filters(program.query) && block_->setOperations == nullptr;
    if (!is_filter && !looks_alike(block_, program.query)) return differs;
    if (anonymous_ == nullptr) anonymous_ = anonymous(block_);
    const Query* definition = anonymous(program.query);
    const bool is_limited = has_limit(definition);
    Outcome<Query*> result = differs;
    if (equal(row_source(anonymous_, is_limited), row_source(definition, is_limited))) {
        result = read_rows(view, program, definition);
    } else if (const std::optional<Exprs> conditions =
                   is_filter ? further_conditions(anonymous_, definition) : std::nullopt) {
        result = build_on_rows(view, definition, *conditions);
    }
    if (!result) return result;
    if (inherits_order(block_)) return Reason{"the query keeps the order of a subquery, and the view has none"};
    Query* query = result.value;
    query->sortClause = copy(block_->sortClause);
    if (is_limited) return query;
    if (checkExprHasSubLink(block_->limitCount) || checkExprHasSubLink(block_->limitOffset))
        return Reason{"the query's LIMIT holds a subquery"};
    query->limitCount = copy(block_->limitCount);
    query->limitOffset = copy(block_->limitOffset);
    query->limitOption = block_->limitOption;
    return query;
}

Outcome<Query*> ExactMatcher::build_on_rows(const catalog::View& view, const Query* definition,
                                            const Exprs& conditions) const {
    if (block_->groupingSets != NIL || contain_volatile_functions(as_node(block_)))
        return Reason{"the query has grouping sets or calls a volatile function"};
    Query* query = scan_of(view);
    Node* filter = from_outputs(pg::conjunction(conditions), definition, true);
    query->targetList = castNode(List, from_outputs(anonymous_->targetList, definition, true));
    query->havingQual = from_outputs(anonymous_->havingQual, definition, true);
    if (filter == nullptr || list_length(query->targetList) != list_length(block_->targetList) ||
        (query->havingQual == nullptr && block_->havingQual != nullptr)) {
        return Reason{"the view lacks a column that the query uses"};
    }
    for (TargetEntry*& target : each<TargetEntry>(query->targetList)) {
        Expr* value = target->expr;
        target = flatCopyTargetEntry(get_tle_by_resno(block_->targetList, target->resno));
        target->expr = value;
    }
    query->jointree->quals = filter;
    query->hasAggs = block_->hasAggs;
    query->hasWindowFuncs = block_->hasWindowFuncs;
    query->hasTargetSRFs = block_->hasTargetSRFs;
    query->hasDistinctOn = block_->hasDistinctOn;
    query->groupClause = copy(block_->groupClause);
    query->windowClause = copy(block_->windowClause);
    query->distinctClause = copy(block_->distinctClause);
    return query;
}

Outcome<Query*> ExactMatcher::read_rows(const catalog::View& view, const delta::Program& program,
                                        const Query* definition) const {
    Query* query = scan_of(view);
    if (const delta::Grouping* grouping = program.top().grouping; grouping && grouping->visible_column >= 0) {
        query->jointree->quals = as_node(pg::column_of(1, grouping->visible_column + 1, {BOOLOID}));
    }
    for (auto* target : each<TargetEntry>(block_->targetList)) {
        if (target->resjunk && !get_sortgroupref_clause_noerr(target->ressortgroupref, block_->sortClause)) continue;
        TargetEntry* output = flatCopyTargetEntry(target);
        const Expr* value = get_tle_by_resno(anonymous_->targetList, target->resno)->expr;
        // Grouping sets can turn one of two equal outputs into NULL.
        output->expr = is_rigid(definition) && !target->resjunk ? pg::column_of(1, target->resno, pg::type_of(value))
                                                                : as_expr(from_outputs(value, definition, false));
        if (output->expr == nullptr) {
            return Reason{target->resjunk ? "the view lacks a column that the query is sorted by"
                                          : format("the view lacks column {}", target->resname)};
        }
        output->resno = static_cast<AttrNumber>(list_length(query->targetList) + 1);
        query->targetList = lappend(query->targetList, output);
    }
    return query;
}

}  // namespace helios::rewrite
