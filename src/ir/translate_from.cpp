// The FROM clause: tables, subqueries, functions and joins.
#include "helios/ir/level.hpp"

#include "helios/pg/compat.hpp"

namespace helios::ir {
namespace {

constexpr char kVirtualColumn = 'v';

void each_entry_index(Node* tree, Fn<void(int)> visit) {
    if (const auto* reference = AS(RangeTblRef, tree)) {
        visit(reference->rtindex);
    } else if (const auto* join = AS(JoinExpr, tree)) {
        each_entry_index(join->larg, visit);
        each_entry_index(join->rarg, visit);
        visit(join->rtindex);
    }
}

bool uses_side(Node* condition, Node* side) {
    Vec<int> indexes;
    each_entry_index(side, [&](int index) { indexes.push(index); });
    return pg::any_node(condition, [&](Node* node, int depth) {
        const Var* var = AS(Var, node);
        return var != nullptr && static_cast<int>(var->varlevelsup) == depth && indexes.contains(var->varno);
    });
}

bool subquery_uses(const Expr* condition, Node* side) {
    return pg::any_node(
        condition, [&](Node* node, int depth) { return depth == 0 && IsA(node, SubLink) && uses_side(node, side); });
}

}  // namespace

Rel* Level::translate_from(Node* tree) {
    check_stack_depth();
    if (const auto* reference = AS(RangeTblRef, tree)) return translate_entry(reference->rtindex);
    if (auto* join = AS(JoinExpr, tree)) return translate_join(join);

    const auto* from = castNode(FromExpr, tree);
    Rel* rel = make_select({});
    for (Node* item : each<Node>(from->fromlist)) rel = join_correlated(Op::Select, rel, translate_from(item), {});
    if (list_length(from->fromlist) != 1 || !IsA(linitial(from->fromlist), RangeTblRef)) input_order_ = {};
    filter(rel, from->quals);
    return rel;
}

Rel* Level::translate_join(JoinExpr* join) {
    Rel* rel = nullptr;
    if (join->jointype == JOIN_INNER) {
        Rel* left = translate_from(join->larg);
        rel = join_correlated(Op::Select, left, translate_from(join->rarg), {});
        filter(rel, join->quals);
    } else if (join->jointype == JOIN_RIGHT) {
        rel = translate_outer_join(Op::LeftJoin, join->rarg, join->larg, join->quals);
    } else {
        const Op op = join->jointype == JOIN_FULL ? Op::FullJoin : Op::LeftJoin;
        rel = translate_outer_join(op, join->larg, join->rarg, join->quals);
    }
    for (Node* alias : each<Node>(rt_fetch(join->rtindex, query_->rtable)->joinaliasvars)) {
        items_[join->rtindex].columns.push(alias ? translate_expr(alias, rel) : nullptr);
    }
    return rel;
}

// A subquery in the condition is joined to the side that it reads. One that reads both makes the
// condition part of the nullable side, which is then correlated.
Rel* Level::translate_outer_join(Op op, Node* preserved, Node* nullable, Node* condition) {
    Rel* left = translate_from(preserved);
    Rel* right = translate_from(nullable);
    const Exprs parts = pg::conjuncts(as_expr(condition));
    const auto reads_both = [&](const Expr* part) {
        return subquery_uses(part, preserved) && subquery_uses(part, nullable);
    };
    if (op == Op::FullJoin && std::ranges::any_of(parts, reads_both)) {
        left = shield(left, preserved);
        return full_join_by_halves(left, shield(right, nullable), as_expr(condition));
    }
    Exprs quals;
    for (Expr* part : parts)
        quals.append(pg::conjuncts(translate_expr(part, subquery_uses(part, nullable) ? right : left, true)));
    right = shield(right, nullable);
    if (op == Op::FullJoin) return make_join(op, shield(left, preserved), right, quals);
    return join_correlated(op, left, right, quals);
}

// The left join, and the right rows that match nothing. Each half can correlate its own inner side.
Rel* Level::full_join_by_halves(Rel* left, Rel* right, Expr* condition) {
    const auto join = [&](Op op, Rel* outer, Rel* inner) {
        const Exprs quals = pg::conjuncts(translate_expr(condition, inner, true));
        return join_correlated(op, outer, inner, quals);
    };
    Exprs columns = visible_columns(left);
    Exprs unmatched;
    for (const pg::Type& type : pg::types_of(columns)) unmatched.push(pg::null_const(type));
    columns.append(visible_columns(right));
    unmatched.append(visible_columns(right));
    Rel* marked = join(Op::Exists, right, left);
    return make_union(columns, {{join(Op::LeftJoin, left, right), columns},
                                {make_select({marked}, {pg::negation(marked->columns[0])}), unmatched}});
}

// Computes a nullable side's expressions below the join, where they turn NULL with the rest of the row.
Rel* Level::shield(Rel* rel, Node* tree) {
    Rel* map = make_map(rel, {}, {});
    each_entry_index(tree, [&](int index) {
        Item& item = items_[index];
        const bool reads_whole_row = pg::any_node(query_, [&](Node* node, int depth) {
            const Var* var = AS(Var, node);
            return var != nullptr && static_cast<int>(var->varlevelsup) == depth && var->varno == index &&
                   var->varattno == 0;
        });
        if (reads_whole_row) item.whole_row = column_for(map, whole_row(index));
        for (Expr*& column : item.columns) {
            if (column != nullptr && position(visible_columns(rel), column) < 0) column = column_for(map, column);
        }
    });
    return map->columns.empty() ? rel : map;
}

Expr* Level::whole_row(int index) {
    const Item& item = items_[index];
    if (item.whole_row != nullptr) return item.whole_row;
    RangeTblEntry* entry = rt_fetch(index, query_->rtable);
    RowExpr* row = makeNode(RowExpr);
    row->row_typeid = makeWholeRowVar(entry, index, 0, false)->vartype;
    row->row_format = COERCE_IMPLICIT_CAST;
    row->location = -1;
    for (Expr* column : item.columns) row->args = lappend(row->args, column ? column : pg::null_const({INT4OID}));
    if (row->row_typeid == RECORDOID) row->colnames = list_truncate(copy(entry->eref->colnames), item.columns.size());
    return as_expr(row);
}

Rel* Level::translate_entry(int index) {
    RangeTblEntry* entry = rt_fetch(index, query_->rtable);
    Result result{};
    if (entry->rtekind == RTE_RELATION) {
        result = translate_table(entry, index);
    } else if (entry->rtekind == RTE_SUBQUERY) {
        result = Level(entry->subquery, this, obstacles_).translate();
    } else if (entry->rtekind == RTE_CTE) {
        result = translate_cte(entry);
    } else {
        result = translate_opaque(entry);
    }
    items_[index].columns = result.outputs;
    input_order_ = result.order;
    return result.rel;
}

Result Level::translate_table(const RangeTblEntry* entry, int index) {
    Relation table = table_open(entry->relid, AccessShareLock);
    Result result{make_scan(entry->relid, entry->inh, {}, {}), {}};
    Vec<AttrNumber> computed;
    for (int i = 0; i < RelationGetNumberOfAttributes(table); i++) {
        const auto* attribute = TupleDescAttr(RelationGetDescr(table), i);
        result.outputs.push(nullptr);
        if (attribute->attgenerated == kVirtualColumn) computed.push(attribute->attnum);
        if (attribute->attisdropped || attribute->attgenerated == kVirtualColumn) continue;
        result.outputs[i] = new_column({attribute->atttypid, attribute->atttypmod, attribute->attcollation});
        result.rel->columns.push(result.outputs[i]);
        result.rel->attnums.push(attribute->attnum);
    }
    items_[index].columns = result.outputs;
    for (const AttrNumber attnum : computed) {
        Node* formula = build_column_default(table, attnum);
        ChangeVarNodes(formula, 1, index, 0);
        result.outputs[attnum - 1] = translate_expr(formula, result.rel);
    }
    table_close(table, NoLock);
    return result;
}

// Subqueries in a function's arguments are computed by a node that the function then depends on.
Result Level::translate_opaque(RangeTblEntry* entry) {
    Rel* arguments = make_select({});
    Node* translated = pg::mutate(entry, [&](Node* node, int) -> Node* {
        const bool is_container = IsA(node, List) || IsA(node, RangeTblFunction) || IsA(node, TableFunc);
        return is_container ? nullptr : as_node(translate_expr(node, arguments));
    });
    Rel* rel = make<Rel>(Rel{.op = Op::Opaque, .entry = castNode(RangeTblEntry, translated)});
    rel->columns = new_columns(pg::column_types(entry));
    return {make_select({arguments, rel}), rel->columns};
}

Result Level::translate_cte(const RangeTblEntry* entry) {
    Level* owner = this;
    for (Index i = 0; i < entry->ctelevelsup; i++) owner = owner->parent_;
    Cte& cte = *std::ranges::find_if(
        owner->ctes_, [&](const Cte& candidate) { return strcmp(candidate.definition->ctename, entry->ctename) == 0; });
    if (entry->self_reference) {
        Rel* work_table =
            make<Rel>(Rel{.op = Op::WorkTable, .columns = new_columns(pg::types_of(cte.result->outputs))});
        return {work_table, work_table->columns};
    }
    if (cte.definition->cterecursive && !cte.result) {
        cte.result = owner->translate_recursive(cte);
    } else if (!cte.result) {
        cte.result = Level(castNode(Query, cte.definition->ctequery), owner, obstacles_).translate();
    }
    if (cte.definition->cterefcount == 1) return *cte.result;
    Rel* use = renamed(*cte.result);
    return {use, use->columns};
}

Result Level::translate_recursive(Cte& cte) {
    auto* query = castNode(Query, cte.definition->ctequery);
    auto* operation = castNode(SetOperationStmt, query->setOperations);
    Rel* rel = make<Rel>(Op::Recursive);
    for (const auto* target : each<TargetEntry>(query->targetList))
        rel->columns.push(new_column(pg::type_of(target->expr)));
    cte.result = Result{rel, rel->columns};

    Level body(query, this, obstacles_);
    for (Node* side : {operation->larg, operation->rarg}) {
        const Result branch = body.translate_set_operation(side, operation);
        rel->inputs.push(branch.rel);
        rel->branches.push(branch.outputs);
    }
    for (int i = 0; !operation->all && i < rel->columns.size(); i++) rel->keys.push(key_of(rel->columns[i]));
    if (!free_columns(rel).empty() && reads_tables(rel)) {
        const Exprs columns = rel->columns;
        return {make_map(give_up("a recursive query uses columns of an outer query"), columns, columns), columns};
    }
    return *cte.result;
}

}  // namespace helios::ir
