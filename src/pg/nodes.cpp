#include "helios/pg/nodes.hpp"

#include "helios/pg/blocks.hpp"

namespace helios::pg {
namespace {

// Before 16, the server declares its callbacks without their parameters.
template <typename Result, typename Context>
auto callback(Result (*function)(Node*, Context*)) {
#if PG_VERSION_NUM >= 160000
    return reinterpret_cast<Result (*)(Node*, void*)>(function);
#else
    return reinterpret_cast<Result (*)()>(reinterpret_cast<void (*)()>(function));
#endif
}

struct Search {
    Fn<bool(Node*, int)> test;
    int depth;
};

bool search_tree(Node* node, Search* search) {
    if (node == nullptr) return false;
    if (search->test(node, std::max(search->depth, 0))) return true;
    if (IsA(node, RangeTblEntry)) return false;
    if (!IsA(node, Query)) return expression_tree_walker(node, callback(search_tree), search);

    Search inner{search->test, search->depth + 1};
    return query_tree_walker(castNode(Query, node), callback(search_tree), &inner, QTW_EXAMINE_RTES_BEFORE);
}

struct Mutation {
    Fn<Node*(Node*, int)> replace;
    int depth;
};

Node* mutate_tree(Node* node, Mutation* mutation) {
    if (node == nullptr) return nullptr;
    if (Node* replacement = mutation->replace(node, std::max(mutation->depth, 0))) return replacement;
    if (!IsA(node, Query)) return expression_tree_mutator(node, callback(mutate_tree), mutation);

    Mutation inner{mutation->replace, mutation->depth + 1};
    return as_node(query_tree_mutator(castNode(Query, node), callback(mutate_tree), &inner, 0));
}

bool list_raw_tree(Node* node, Vec<Node*>* nodes) {
    return node != nullptr && raw_expression_tree_walker(nodes->push(node), callback(list_raw_tree), nodes);
}

int starting_depth(const void* tree) { return AS(Query, tree) ? -1 : 0; }

}  // namespace

bool any_node(const void* tree, Fn<bool(Node*, int)> test) {
    Search search{test, starting_depth(tree)};
    if (auto* entry = AS(RangeTblEntry, tree))
        return range_table_entry_walker(entry, callback(search_tree), &search, 0);
    return search_tree(as_node(tree), &search);
}

void each_node(const void* tree, Fn<void(Node*)> visit) {
    any_node(tree, [&](Node* node, int) {
        visit(node);
        return false;
    });
}

Node* mutate(const void* tree, Fn<Node*(Node*, int)> replace) {
    Mutation mutation{replace, starting_depth(tree)};
    if (auto* entry = AS(RangeTblEntry, tree)) {
        return as_node(linitial(range_table_mutator(lappend(NIL, entry), callback(mutate_tree), &mutation, 0)));
    }
    return mutate_tree(as_node(tree), &mutation);
}

Vec<Node*> raw_nodes(const void* tree) {
    Vec<Node*> nodes;
    list_raw_tree(as_node(tree), &nodes);
    return nodes;
}

Type type_of(const void* expr) {
    return {exprType(as_node(expr)), exprTypmod(as_node(expr)), exprCollation(as_node(expr))};
}

Expr* int8_const(int64 value) {
    return as_expr(makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false, FLOAT8PASSBYVAL));
}

Expr* int4_const(int32 value) {
    return as_expr(makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false, true));
}

Expr* bool_const(bool value) { return as_expr(makeBoolConst(value, false)); }

Expr* null_const(Type type) { return as_expr(makeNullConst(type.oid, type.typmod, type.collation)); }

Expr* call(Oid function, const Exprs& arguments) {
    return as_expr(makeFuncExpr(function, get_func_rettype(function), to_list(arguments), InvalidOid, InvalidOid,
                                COERCE_EXPLICIT_CALL));
}

Expr* compare(Oid operator_oid, Expr* left, Expr* right, Oid collation) {
    Expr* comparison = make_opclause(operator_oid, BOOLOID, false, left, right, InvalidOid, collation);
    set_opfuncid(castNode(OpExpr, comparison));
    return comparison;
}

Expr* builtin_operator(const char* name, Expr* left, Expr* right) {
    List* qualified = to_list(std::array{makeString(pstrdup("pg_catalog")), makeString(pstrdup(name))});
    return make_op(make_parsestate(nullptr), qualified, as_node(left), as_node(right), nullptr, -1);
}

Expr* cast(Expr* value, Oid type) {
    return as_expr(coerce_to_target_type(nullptr, as_node(value), exprType(as_node(value)), type, -1, COERCION_EXPLICIT,
                                         COERCE_EXPLICIT_CAST, -1));
}

Expr* null_test(Expr* value, NullTestType test) {
    NullTest* node = makeNode(NullTest);
    node->arg = value;
    node->nulltesttype = test;
    node->location = -1;
    return as_expr(node);
}

Expr* negation(Expr* condition) { return make_notclause(condition); }

Expr* conjunction(const Exprs& conditions) { return make_ands_explicit(to_list(conditions)); }

Exprs conjuncts(Expr* condition) {
    Exprs result;
    result.append(each<Expr>(make_ands_implicit(condition)));
    return result;
}

Expr* case_when(Expr* condition, Expr* value, Expr* otherwise) {
    const Type type = type_of(value);
    CaseWhen* arm = makeNode(CaseWhen);
    arm->expr = condition;
    arm->result = value;
    arm->location = -1;

    CaseExpr* node = makeNode(CaseExpr);
    node->casetype = type.oid;
    node->casecollid = type.collation;
    node->args = lappend(NIL, arm);
    node->defresult = otherwise ? otherwise : null_const(type);
    node->location = -1;
    return as_expr(node);
}

Expr* coalesce(Expr* first, Expr* second) {
    CoalesceExpr* node = makeNode(CoalesceExpr);
    node->coalescetype = exprType(as_node(first));
    node->coalescecollid = exprCollation(as_node(first));
    node->args = to_list(std::array{first, second});
    node->location = -1;
    return as_expr(node);
}

Aggref* aggregate_call(Oid function, Oid result_type, const Exprs& arguments, Expr* filter) {
    Aggref* node = makeNode(Aggref);
    node->aggfnoid = function;
    node->aggtype = result_type;
    node->aggfilter = filter;
    node->aggstar = arguments.empty();
    node->aggkind = AGGKIND_NORMAL;
    node->aggno = node->aggtransno = node->location = -1;
    for (Expr* argument : arguments) {
        const auto number = static_cast<AttrNumber>(list_length(node->args) + 1);
        node->args = lappend(node->args, makeTargetEntry(argument, number, nullptr, false));
        node->aggargtypes = lappend_oid(node->aggargtypes, exprType(as_node(argument)));
        node->inputcollid = exprCollation(as_node(argument));
    }
    if (type_is_collatable(result_type)) node->aggcollid = node->inputcollid;
    return node;
}

Aggref* count_rows(Expr* filter) { return aggregate_call(F_COUNT_, INT8OID, {}, filter); }

Oid support_function(const char* name) {
    const Oid schema = get_namespace_oid("helios_store", false);
    CatCList* candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    Oid function = InvalidOid;
    for (int i = 0; i < candidates->n_members; i++) {
        const auto* form = reinterpret_cast<Form_pg_proc>(GETSTRUCT(&candidates->members[i]->tuple));
        if (form->pronamespace == schema && superuser_arg(form->proowner)) function = form->oid;
    }
    ReleaseSysCacheList(candidates);
    if (!OidIsValid(function)) elog(ERROR, "support function \"%s\" is missing", name);
    return function;
}

}  // namespace helios::pg
