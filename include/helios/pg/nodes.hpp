// Typed access to lists and node trees, and constructors of expressions.
#pragma once

#include "helios/pg/error.hpp"

namespace helios {

using Exprs = Vec<Expr*>;

// `for (auto* entry : each<TargetEntry>(list))`. The list must not change meanwhile.
template <typename T>
std::span<T*> each(const List* list) {
    static_assert(sizeof(ListCell) == sizeof(T*));
    if (list == NIL) return {};
    return {reinterpret_cast<T**>(list->elements), static_cast<size_t>(list->length)};
}

template <typename Range>
List* to_list(const Range& items) {
    List* list = NIL;
    for (auto* item : items) list = lappend(list, item);
    return list;
}

template <typename T>
T* copy(const T* node) {
    return static_cast<T*>(copyObjectImpl(node));
}

inline Node* as_node(const void* node) { return static_cast<Node*>(const_cast<void*>(node)); }
inline Expr* as_expr(const void* node) { return static_cast<Expr*>(const_cast<void*>(node)); }

// The node as `Type`, or null if it is something else.
#define AS(Type, node) helios::node_if<Type>(node, T_##Type)

template <typename T>
T* node_if(const void* node, NodeTag tag) {
    return node != nullptr && nodeTag(node) == tag ? static_cast<T*>(const_cast<void*>(node)) : nullptr;
}

}  // namespace helios

namespace helios::pg {

// Whether `test` holds for any node of an expression or query, subqueries and range table entries included.
// `depth` counts the queries entered, not including `tree` itself.
bool any_node(const void* tree, Fn<bool(Node* node, int depth)> test);
void each_node(const void* tree, Fn<void(Node* node)> visit);

// Copies a tree, top down. Where `replace` returns a node, that stands in for the whole subtree.
Node* mutate(const void* tree, Fn<Node*(Node* node, int depth)> replace);

struct Type {
    Oid oid;
    int32 typmod = -1;
    Oid collation = InvalidOid;
    bool operator==(const Type&) const = default;
};

Type type_of(const void* expr);

// The OID of bigint = bigint, which the server's headers do not name.
inline constexpr Oid kInt8Equality = 410;

Expr* int8_const(int64 value);
Expr* int4_const(int32 value);
Expr* bool_const(bool value);
Expr* null_const(Type type);
Expr* call(Oid function, const Exprs& arguments);
Expr* compare(Oid operator_oid, Expr* left, Expr* right, Oid collation = InvalidOid);

// One of the operators of pg_catalog, chosen by name as the parser would.
Expr* builtin_operator(const char* name, Expr* left, Expr* right);
Expr* cast(Expr* value, Oid type);
Expr* null_test(Expr* value, NullTestType test);
Expr* negation(Expr* condition);
Expr* conjunction(const Exprs& conditions);
Exprs conjuncts(Expr* condition);
Expr* case_when(Expr* condition, Expr* value, Expr* otherwise = nullptr);
Expr* coalesce(Expr* first, Expr* second);
Aggref* aggregate_call(Oid function, Oid result_type, const Exprs& arguments, Expr* filter = nullptr);
Aggref* count_rows(Expr* filter = nullptr);

// The OID of one of this extension's support functions, which are not overloaded.
Oid support_function(const char* name);

}  // namespace helios::pg
