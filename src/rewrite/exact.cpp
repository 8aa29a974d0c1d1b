// Rule: two queries whose trees are equal once names and outputs are erased have the same rows, and any output that is
// made of the view's can be computed from them. Stored rows have no order, so ORDER BY is applied again. A LIMIT that
// the view lacks is applied on top.
#include "helios/rewrite/exact.hpp"

#include "helios/pg/blocks.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/statement.hpp"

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

bool has_limit(const Query* query) { return query->limitCount != nullptr || query->limitOffset != nullptr; }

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
        if (query->hasTargetSRFs || query->distinctClause != NIL)
            source->targetList = lappend(source->targetList, target->expr);
    }
    // ORDER BY rearranges the keys of DISTINCT, which are all of the outputs anyway.
    source->distinctClause = NIL;
    for (auto* target : each<TargetEntry>(query->distinctClause ? query->targetList : NIL)) {
        const SortGroupClause* key = get_sortgroupref_clause(target->ressortgroupref, query->distinctClause);
        source->distinctClause = lappend_oid(source->distinctClause, key->eqop);
    }
    source->hasAggs &= query->groupClause == NIL;
    source->hasSubLinks = false;
    return source;
}

bool looks_alike(const Query* left, const Query* right) {
    return (left->hasAggs == right->hasAggs || left->groupClause != NIL) &&
           left->hasWindowFuncs == right->hasWindowFuncs &&
           list_length(left->groupClause) == list_length(right->groupClause) &&
           list_length(left->jointree->fromlist) == list_length(right->jointree->fromlist);
}

// The expression over the outputs of `definition`, which are the first columns of the table at `index`, or null.
Expr* from_outputs(const Expr* expr, const Query* definition, int index) {
    bool failed = false;
    Node* result = pg::mutate(expr, [&](Node* node, int) -> Node* {
        for (const auto* output : each<TargetEntry>(definition->targetList)) {
            if (!output->resjunk && equal(output->expr, node))
                return as_node(pg::column_of(index, output->resno, pg::type_of(node)));
        }
        failed |= IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, WindowFunc) ||
                  IsA(node, SubLink);
        return failed ? node : nullptr;
    });
    return failed || expression_returns_set(result) ? nullptr : as_expr(result);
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
    const Reason differs{"the view is more than a select, join and group, so it answers only its own query"};
    if (!looks_alike(block_, program.query)) return differs;
    if (anonymous_ == nullptr) anonymous_ = anonymous(block_);
    const Query* definition = anonymous(program.query);
    const bool is_limited = has_limit(definition);
    if (!equal(row_source(anonymous_, is_limited), row_source(definition, is_limited))) return differs;

    Query* query = pg::empty_select();
    const int index = pg::add_trusted_table(query, view.storage(), get_rel_relkind(view.storage()), false);
    query->jointree->fromlist = lappend(NIL, pg::reference_to(index));
    if (const delta::Grouping* grouping = program.top().grouping; grouping && grouping->visible_column >= 0) {
        query->jointree->quals = as_node(pg::column_of(index, grouping->visible_column + 1, {BOOLOID}));
    }
    for (auto* target : each<TargetEntry>(block_->targetList)) {
        if (target->resjunk && !get_sortgroupref_clause_noerr(target->ressortgroupref, block_->sortClause)) continue;
        TargetEntry* output = flatCopyTargetEntry(target);
        const Expr* value = get_tle_by_resno(anonymous_->targetList, target->resno)->expr;
        // Grouping sets can turn one of two equal outputs into NULL.
        output->expr = is_rigid(definition) && !target->resjunk
                           ? pg::column_of(index, target->resno, pg::type_of(value))
                           : from_outputs(value, definition, index);
        if (output->expr == nullptr) {
            return Reason{target->resjunk ? "the view lacks a column that the query is sorted by"
                                          : format("the view lacks column {}", target->resname)};
        }
        output->resno = static_cast<AttrNumber>(list_length(query->targetList) + 1);
        query->targetList = lappend(query->targetList, output);
    }
    query->sortClause = copy(block_->sortClause);
    if (is_limited) return query;
    if (checkExprHasSubLink(block_->limitCount) || checkExprHasSubLink(block_->limitOffset))
        return Reason{"the query's LIMIT holds a subquery"};
    query->limitCount = copy(block_->limitCount);
    query->limitOffset = copy(block_->limitOffset);
    query->limitOption = block_->limitOption;
    return query;
}

}  // namespace helios::rewrite
