// Rule: two queries whose trees are equal once names are erased give the same rows. Stored rows have no order, so
// ORDER BY is applied again, which needs its keys among the outputs. A LIMIT that the view lacks is applied on top.
#include "helios/rewrite/exact.hpp"

#include "helios/pg/blocks.hpp"
#include "helios/pg/compat.hpp"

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

// Leaves out the last steps of `query` that `definition` does not have.
void drop_final_steps(Query* query, const Query* definition) {
    if (has_limit(definition)) return;
    query->limitCount = query->limitOffset = nullptr;
    query->limitOption = definition->limitOption;
    const bool has_keys = query->groupClause != NIL || query->distinctClause != NIL || query->windowClause != NIL;
    if (definition->sortClause != NIL || has_keys) return;
    query->sortClause = NIL;
    for (auto* target : each<TargetEntry>(query->targetList)) target->ressortgroupref = 0;
}

bool looks_alike(const Query* left, const Query* right) {
    return list_length(left->targetList) == list_length(right->targetList) && left->hasAggs == right->hasAggs &&
           left->hasSubLinks == right->hasSubLinks && left->hasWindowFuncs == right->hasWindowFuncs &&
           list_length(left->groupClause) == list_length(right->groupClause);
}

Query* read_storage(const Query* block, const catalog::View& view, const delta::Program& program) {
    Query* query = pg::empty_select();
    const int index = pg::add_trusted_table(query, view.storage(), get_rel_relkind(view.storage()), false);
    query->jointree->fromlist = lappend(NIL, pg::reference_to(index));
    for (auto* target : each<TargetEntry>(block->targetList)) {
        if (target->resjunk) continue;
        TargetEntry* output = flatCopyTargetEntry(target);
        output->expr = pg::column_of(index, target->resno, pg::type_of(target->expr));
        query->targetList = lappend(query->targetList, output);
    }
    if (const delta::Grouping* grouping = program.top().grouping; grouping && grouping->visible_column >= 0) {
        query->jointree->quals = as_node(pg::column_of(index, grouping->visible_column + 1, {BOOLOID}));
    }
    query->sortClause = copy(block->sortClause);
    if (!has_limit(program.query)) {
        query->limitCount = copy(block->limitCount);
        query->limitOffset = copy(block->limitOffset);
        query->limitOption = block->limitOption;
    }
    return query;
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

Outcome<Query*> match_exactly(const Query* block, const catalog::View& view, const delta::Program& program) {
    const Reason differs{"the view is more than a select, join and group, so it answers only its own query"};
    if (!looks_alike(block, program.query)) return differs;
    Query* wanted = anonymous(block);
    drop_final_steps(wanted, program.query);
    if (!equal(wanted, anonymous(program.query))) return differs;

    for (auto* key : each<SortGroupClause>(block->sortClause)) {
        if (get_sortgroupclause_tle(key, block->targetList)->resjunk) {
            return Reason{"the view lacks a column that the query is sorted by"};
        }
    }
    const bool limit_is_plain = !checkExprHasSubLink(block->limitCount) && !checkExprHasSubLink(block->limitOffset);
    if (!has_limit(program.query) && !limit_is_plain) return Reason{"the query's LIMIT holds a subquery"};
    return read_storage(block, view, program);
}

}  // namespace helios::rewrite
