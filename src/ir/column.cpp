// Columns, and expressions over them.
#include "helios/ir/rel.hpp"

namespace helios::ir {
namespace {

constexpr int kFirstColumnVarno = 1 << 20;
constexpr int kAttnoBits = 14;

}  // namespace

Expr* new_column(pg::Type type) {
    static uint64 issued = 0;
    const uint64 number = issued++;
    const auto attno = static_cast<AttrNumber>(1 + number % (1 << kAttnoBits));
    const int varno = kFirstColumnVarno + static_cast<int>(number >> kAttnoBits);
    return as_expr(makeVar(varno, attno, type.oid, type.typmod, type.collation, 0));
}

Exprs new_columns(const Vec<pg::Type>& types) {
    Exprs columns;
    for (const pg::Type& type : types) columns.push(new_column(type));
    return columns;
}

bool is_column(const void* node) {
    const Var* var = AS(Var, node);
    return var != nullptr && var->varno >= kFirstColumnVarno;
}

bool same_column(const Expr* left, const Expr* right) {
    const Var* a = AS(Var, left);
    const Var* b = AS(Var, right);
    return a != nullptr && b != nullptr && a->varattno == b->varattno && a->varno == b->varno;
}

int position(const Exprs& columns, const Expr* column) {
    for (int i = 0; i < columns.size(); i++) {
        if (same_column(columns[i], column)) return i;
    }
    return -1;
}

void add_columns(Exprs& set, const Exprs& columns) {
    for (Expr* column : columns) {
        if (position(set, column) < 0) set.push(column);
    }
}

Exprs columns_in(const Exprs& exprs) {
    Exprs columns;
    for (const Expr* expr : exprs) {
        pg::each_node(expr, [&](Node* node) {
            if (is_column(node) && position(columns, as_expr(node)) < 0) columns.push(as_expr(node));
        });
    }
    return columns;
}

bool uses_any(const void* expr, const Exprs& columns) {
    return pg::any_node(expr,
                        [&](Node* node, int) { return is_column(node) && position(columns, as_expr(node)) >= 0; });
}

bool uses_only(const void* expr, const Exprs& columns) {
    return !pg::any_node(expr,
                         [&](Node* node, int) { return is_column(node) && position(columns, as_expr(node)) < 0; });
}

Expr* substitute(const void* expr, const Exprs& columns, const Exprs& values) {
    return as_expr(pg::mutate(expr, [&](Node* node, int) -> Node* {
        const int found = is_column(node) ? position(columns, as_expr(node)) : -1;
        return found < 0 ? nullptr : as_node(copy(values[found]));
    }));
}

Exprs substitute(const Exprs& exprs, const Exprs& columns, const Exprs& values) {
    Exprs result;
    for (const Expr* expr : exprs) result.push(substitute(expr, columns, values));
    return result;
}

Key key_of(Expr* expr) {
    Key key{expr, InvalidOid, InvalidOid, false, false};
    get_sort_group_operators(pg::type_of(expr).oid, false, false, false, &key.order, &key.equality, nullptr,
                             &key.hashable);
    return key;
}

Exprs exprs_of(const Vec<Key>& keys) {
    Exprs exprs;
    for (const Key& key : keys) exprs.push(key.expr);
    return exprs;
}

const OpExpr* as_equality(const Expr* condition) {
    const OpExpr* test = AS(OpExpr, condition);
    return test != nullptr && get_mergejoin_opfamilies(test->opno) != NIL ? test : nullptr;
}

// An equality that is only stable is not one to one: two local times can be the same instant.
bool agrees_with(const OpExpr* test, const Key& key) {
    if (op_volatile(test->opno) != PROVOLATILE_IMMUTABLE) return false;
    const pg::Type type = pg::type_of(key.expr);
    return op_mergejoinable(test->opno, type.oid) && OidIsValid(key.equality) &&
           equality_ops_are_compatible(key.equality, test->opno) && type.collation == test->inputcollid;
}

// The server answers this for tables, so the columns become those of table 1 and all others those of table 2.
bool rejects_nulls(const Expr* condition, const Exprs& columns) {
    Node* by_table = pg::mutate(condition, [&](Node* node, int) -> Node* {
        if (!is_column(node)) return nullptr;
        Var* var = copy(castNode(Var, node));
        var->varno = position(columns, as_expr(node)) >= 0 ? 1 : 2;
        return as_node(var);
    });
    return bms_is_member(1, find_nonnullable_rels(by_table));
}

Expr* sample_of(Expr* value) {
    return as_expr(pg::aggregate_call(pg::support_function("sample"), pg::type_of(value).oid, {value}));
}

bool is_sample(const Aggref* aggregate) {
    return aggregate->aggfnoid >= FirstNormalObjectId && aggregate->aggfnoid == pg::support_function("sample");
}

}  // namespace helios::ir
