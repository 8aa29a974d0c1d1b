// Joins and maps go flat into one query level; every other operator gets a subquery of its own.
#include "helios/ir/build.hpp"

#include "helios/pg/compat.hpp"

namespace helios::ir {
namespace {

constexpr const char* kWorkTableName = "work_table";

struct Shared {
    ScanOverride override_scan;
    QueryEnvironment* buffers;
    int next_buffer = 0;
};

Alias* anonymous_alias(int width) {
    List* names = NIL;
    for (int i = 0; i < width; i++) names = lappend(names, makeString(pstrdup("c")));
    return makeAlias("rows", names);
}

template <typename Target>
void describe_columns(const Exprs& columns, Target* target, List* Target::* types, List* Target::* typmods,
                      List* Target::* collations) {
    for (const pg::Type& type : pg::types_of(columns)) {
        target->*types = lappend_oid(target->*types, type.oid);
        target->*typmods = lappend_int(target->*typmods, type.typmod);
        target->*collations = lappend_oid(target->*collations, type.collation);
    }
}

// A limit per partition, as a filter on row numbers.
Rel* numbered_limit(const Rel* limit) {
    WindowClause* frame = makeNode(WindowClause);
    frame->frameOptions = FRAMEOPTION_DEFAULTS;
    Rel* window = make<Rel>(
        Rel{.op = Op::Window, .inputs = limit->inputs, .keys = limit->keys, .order = limit->order, .frame = frame});
    const auto number = [&](Oid function) {
        WindowFunc* call = makeNode(WindowFunc);
        call->winfnoid = function;
        call->wintype = INT8OID;
        return column_for(window, as_expr(call));
    };
    Expr* offset = limit->offset ? pg::coalesce(limit->offset, pg::int8_const(0)) : pg::int8_const(0);
    Exprs quals{pg::builtin_operator(">", number(F_ROW_NUMBER), offset)};
    if (limit->count != nullptr) {
        Expr* place = pg::builtin_operator("-", number(limit->with_ties ? F_RANK_ : F_ROW_NUMBER), offset);
        quals.push(pg::builtin_operator("<=", place, pg::coalesce(limit->count, pg::int8_const(PG_INT64_MAX))));
        quals.push(pg::builtin_operator("<>", pg::coalesce(limit->count, pg::int8_const(1)), pg::int8_const(0)));
    }
    return make_select({window}, quals);
}

// One level of the query tree, and what each column of the IR stands for in it.
class Scope {
public:
    Scope(Shared& shared, Scope* parent) : shared_(shared), parent_(parent), query_(makeNode(Query)) {
        query_->commandType = CMD_SELECT;
        query_->canSetTag = true;
        query_->jointree = makeFromExpr(NIL, nullptr);
    }

    Query* select(const Result& result) {
        from(result.rel);
        add_targets(result.outputs);
        query_->sortClause = add_keys(result.order);
        return query_;
    }

private:
    struct Binding {
        const Expr* column;
        Expr* value;
    };

    // `levels` is how many queries lie between this one and the use.
    Node* look_up(const Expr* column, int levels) {
        for (int i = bindings_.size() - 1; i >= 0; i--) {
            if (!same_column(bindings_[i].column, column)) continue;
            Node* value = as_node(copy(bindings_[i].value));
            if (levels > 0) IncrementVarSublevelsUp(value, levels, 0);
            lookups_++;
            return value;
        }
        if (parent_ == nullptr) elog(ERROR, "column is not defined in the relational tree");
        return parent_->look_up(column, levels + 1);
    }

    Node* resolve(const void* expr) {
        Node* resolved = pg::mutate(
            expr, [&](Node* node, int depth) { return is_column(node) ? look_up(as_expr(node), depth) : nullptr; });
        if (!IsA(resolved, Var) && !IsA(resolved, RangeTblEntry)) query_->hasSubLinks |= checkExprHasSubLink(resolved);
        return resolved;
    }

    Node* resolve_quals(const Exprs& quals) { return quals.empty() ? nullptr : resolve(pg::conjunction(quals)); }

    TargetEntry* add_target(Node* value, bool junk) {
        const auto number = static_cast<AttrNumber>(list_length(query_->targetList) + 1);
        TargetEntry* target = makeTargetEntry(as_expr(value), number, pstrdup("c"), junk);
        query_->targetList = lappend(query_->targetList, target);
        return target;
    }

    void add_targets(const Exprs& exprs) {
        for (const Expr* expr : exprs) add_target(resolve(expr), false);
    }

    static SortGroupClause* clause_for(TargetEntry* target, const Key& key) {
        target->ressortgroupref = target->resno;
        return pg::sort_clause(target->ressortgroupref, key.equality, key.order, key.nulls_first, key.hashable);
    }

    List* add_keys(const Vec<Key>& keys, bool junk = true) {
        List* clauses = NIL;
        for (const Key& key : keys) clauses = lappend(clauses, clause_for(add_target(resolve(key.expr), junk), key));
        return clauses;
    }

    void from(const Rel* rel) {
        Node* tree = emit(rel);
        query_->jointree = IsA(tree, FromExpr) ? castNode(FromExpr, tree) : makeFromExpr(lappend(NIL, tree), nullptr);
    }

    static Var* var_for(int index, int attnum, const Expr* column) {
        const pg::Type type = pg::type_of(column);
        return makeVar(index, static_cast<AttrNumber>(attnum), type.oid, type.typmod, type.collation, 0);
    }

    Node* bind(int index, const Exprs& columns, const Vec<AttrNumber>& attnums = {}) {
        for (int i = 0; i < columns.size(); i++) {
            bindings_.push({columns[i], as_expr(var_for(index, attnums.empty() ? i + 1 : attnums[i], columns[i]))});
        }
        RangeTblRef* reference = makeNode(RangeTblRef);
        reference->rtindex = index;
        return as_node(reference);
    }

    RangeTblEntry* add_entry(RTEKind kind, int width) {
        RangeTblEntry* entry = makeNode(RangeTblEntry);
        entry->rtekind = kind;
        entry->eref = anonymous_alias(width);
        entry->inFromCl = true;
        query_->rtable = lappend(query_->rtable, entry);
        return entry;
    }

    int last_index() const { return list_length(query_->rtable); }

    // Adds a subquery that `fill` writes, and whose first targets are `columns`.
    Node* subquery(const Exprs& columns, Fn<void(Scope&)> fill) {
        const int lookups = lookups_;
        Scope inner(shared_, this);
        fill(inner);
        RangeTblEntry* entry = add_entry(RTE_SUBQUERY, ExecCleanTargetListLength(inner.query_->targetList));
        entry->subquery = inner.query_;
        entry->lateral = lookups != lookups_;
        return bind(last_index(), columns);
    }

    Node* enclosed(const Rel* rel) {
        const Exprs columns = visible_columns(rel);
        return subquery(columns, [&](Scope& inner) { inner.select({const_cast<Rel*>(rel), columns}); });
    }

    Node* emit(const Rel* rel) {
        check_stack_depth();
        switch (rel->op) {
            case Op::Scan:
                return emit_scan(rel);
            case Op::Buffer:
                return emit_buffer(rel);
            case Op::Opaque:
                return emit_opaque(rel);
            case Op::Select:
                return emit_select(rel);
            case Op::Map:
                return emit_map(rel);
            case Op::LeftJoin:
            case Op::FullJoin:
                return emit_outer_join(rel);
            case Op::Exists:
            case Op::Array:
                return emit_sublink(rel);
            case Op::Union:
                return subquery(rel->columns, [&](Scope& inner) { inner.fill_union(rel); });
            case Op::Aggregate:
                return subquery(rel->columns, [&](Scope& inner) { inner.fill_aggregate(rel); });
            case Op::Window:
                return subquery(visible_columns(rel), [&](Scope& inner) { inner.fill_window(rel); });
            case Op::Limit:
                if (!rel->keys.empty()) return emit(numbered_limit(rel));
                return subquery(visible_columns(rel), [&](Scope& inner) { inner.fill_limit(rel); });
            case Op::Recursive:
                return subquery(rel->columns, [&](Scope& inner) { inner.fill_recursive(rel); });
            case Op::WorkTable:
                return emit_work_table(rel, true);
        }
        pg_unreachable();
    }

    Node* emit_scan(const Rel* rel) {
        if (const Rel* replacement = shared_.override_scan(rel)) return emit(replacement);
        const int index = pg::add_trusted_table(query_, rel->relid, get_rel_relkind(rel->relid), rel->inherit,
                                                rel->is_foreign ? GetUserId() : BOOTSTRAP_SUPERUSERID);
        return bind(index, rel->columns, rel->attnums);
    }

    Node* emit_buffer(const Rel* rel) {
        const char* name = nullptr;
        do {
            name = format("helios_changes_{}", ++shared_.next_buffer);
        } while (get_ENR(shared_.buffers, name) != nullptr);
        return bind(pg::add_buffer(query_, shared_.buffers, rel->buffer, name), rel->columns);
    }

    Node* emit_opaque(const Rel* rel) {
        auto* entry = castNode(RangeTblEntry, resolve(rel->entry));
        entry->lateral = true;
        query_->hasSubLinks |= pg::any_node(entry, [](Node* node, int) { return IsA(node, SubLink); });
        query_->rtable = lappend(query_->rtable, entry);
        return bind(last_index(), rel->columns);
    }

    // Only a range table entry can refer to its siblings, so a join that does needs one of its own.
    Node* emit_select(const Rel* rel) {
        List* items = NIL;
        for (const Rel* input : rel->inputs) {
            const bool dependent = items != NIL && !input->inputs.empty() && !free_columns(input).empty();
            items = lappend(items, dependent ? enclosed(input) : emit(input));
        }
        if (items == NIL) {
            add_entry(RTE_RESULT, 0);
            items = lappend(items, bind(last_index(), {}));
        }
        return as_node(makeFromExpr(items, resolve_quals(rel->quals)));
    }

    Node* emit_map(const Rel* rel) {
        Node* input = emit(rel->inputs[0]);
        for (int i = 0; i < rel->columns.size(); i++)
            bindings_.push({rel->columns[i], as_expr(resolve(rel->exprs[i]))});
        return input;
    }

    Node* emit_sublink(const Rel* rel) {
        Node* input = emit(rel->inputs[0]);
        SubLink* link = makeNode(SubLink);
        link->subLinkType = rel->op == Op::Array ? ARRAY_SUBLINK : EXISTS_SUBLINK;
        const Exprs outputs = rel->op == Op::Array ? rel->inputs[1]->columns : Exprs{};
        link->subselect = as_node(Scope(shared_, this).select({make_select({rel->inputs[1]}, rel->quals), outputs}));
        bindings_.push({rel->columns[0], as_expr(link)});
        return input;
    }

    // A computed column must turn NULL along with its row, and only a subquery's output does.
    Node* emit_nullable(const Rel* rel) {
        const bool computes = any_rel(rel, [](const Rel* node) {
            return (node->op == Op::Map || node->op == Op::Exists) && !node->columns.empty();
        });
        return computes ? enclosed(rel) : emit(rel);
    }

    Node* emit_outer_join(const Rel* rel) {
        const bool full = rel->op == Op::FullJoin;
        JoinExpr* join = makeNode(JoinExpr);
        join->jointype = full ? JOIN_FULL : JOIN_LEFT;
        const int left_start = bindings_.size();
        join->larg = full ? emit_nullable(rel->inputs[0]) : emit(rel->inputs[0]);
        const int right_start = bindings_.size();
        join->rarg = emit_nullable(rel->inputs[1]);
        join->quals = resolve_quals(rel->quals);
        add_entry(RTE_JOIN, 0)->jointype = join->jointype;
        join->rtindex = last_index();
        for (int i = full ? left_start : right_start; i < bindings_.size(); i++) {
            pg::mark_nullable(bindings_[i].value, join->rtindex);
        }
        return as_node(join);
    }

    void fill_union(const Rel* rel) {
        if (rel->inputs.size() == 1) {
            select({rel->inputs[0], rel->branches[0]});
            return;
        }
        for (int i = 0; i < rel->inputs.size(); i++) {
            Node* branch = subquery({}, [&](Scope& inner) { inner.select({rel->inputs[i], rel->branches[i]}); });
            query_->setOperations = i == 0 ? branch : set_operation(rel, query_->setOperations, branch);
        }
        for (int i = 0; i < rel->columns.size(); i++) add_target(as_node(var_for(1, i + 1, rel->columns[i])), false);
    }

    static Node* set_operation(const Rel* rel, Node* left, Node* right) {
        SetOperationStmt* node = makeNode(SetOperationStmt);
        node->op = SETOP_UNION;
        node->all = rel->keys.empty();
        node->larg = left;
        node->rarg = right;
        describe_columns(rel->columns, node, &SetOperationStmt::colTypes, &SetOperationStmt::colTypmods,
                         &SetOperationStmt::colCollations);
        for (const Key& key : rel->keys) {
            node->groupClauses =
                lappend(node->groupClauses, pg::sort_clause(0, key.equality, key.order, false, key.hashable));
        }
        return as_node(node);
    }

    void fill_aggregate(const Rel* rel) {
        from(rel->inputs[0]);
        query_->groupClause = add_keys(rel->keys, false);
        add_targets(rel->exprs);
        query_->hasAggs = !rel->exprs.empty() || rel->keys.empty();
    }

    void fill_window(const Rel* rel) {
        select({rel->inputs[0], visible_columns(rel->inputs[0])});
        for (const Expr* function : rel->exprs)
            castNode(WindowFunc, add_target(resolve(function), false)->expr)->winref = 1;
        WindowClause* window = copy(rel->frame);
        window->winref = 1;
        window->partitionClause = add_keys(rel->keys);
        window->orderClause = add_keys(rel->order);
        query_->windowClause = lappend(NIL, window);
        query_->hasWindowFuncs = !rel->exprs.empty();
    }

    void fill_limit(const Rel* rel) {
        select({rel->inputs[0], visible_columns(rel), rel->order});
        if (rel->count != nullptr) query_->limitCount = resolve(rel->count);
        if (rel->offset != nullptr) query_->limitOffset = resolve(rel->offset);
        query_->limitOption = rel->with_ties ? LIMIT_OPTION_WITH_TIES : LIMIT_OPTION_COUNT;
    }

    void fill_recursive(const Rel* rel) {
        CommonTableExpr* cte = makeNode(CommonTableExpr);
        cte->ctename = pstrdup(kWorkTableName);
        cte->cterecursive = true;
        cte->cterefcount = 1;
        query_->cteList = lappend(NIL, cte);
        query_->hasRecursive = true;
        Scope body(shared_, this);
        body.fill_union(rel);
        cte->ctequery = as_node(body.query_);
        query_->jointree->fromlist = lappend(NIL, emit_work_table(rel, false));
        add_targets(rel->columns);
    }

    Node* emit_work_table(const Rel* rel, bool from_inside) {
        RangeTblEntry* entry = add_entry(RTE_CTE, rel->columns.size());
        entry->ctename = pstrdup(kWorkTableName);
        entry->self_reference = from_inside;
        for (const Scope* scope = this; !scope->query_->hasRecursive; scope = scope->parent_) entry->ctelevelsup++;
        describe_columns(rel->columns, entry, &RangeTblEntry::coltypes, &RangeTblEntry::coltypmods,
                         &RangeTblEntry::colcollations);
        return bind(last_index(), rel->columns);
    }

    Shared& shared_;
    Scope* parent_;
    Query* query_;
    Vec<Binding> bindings_;
    int lookups_ = 0;
};

}  // namespace

pg::Statement build(const Result& result, ScanOverride override_scan, QueryEnvironment* buffers) {
    Shared shared{override_scan, buffers ? buffers : create_queryEnv()};
    return {Scope(shared, nullptr).select(result), shared.buffers};
}

pg::Statement build(const Result& result, QueryEnvironment* buffers) {
    return build(result, [](const Rel*) -> Rel* { return nullptr; }, buffers);
}

}  // namespace helios::ir
