// Small questions about expressions that several stages of matching ask.
#pragma once

#include "helios/pg/blocks.hpp"

namespace helios::rewrite {

// A Var of the query level that the expression stands in, or null.
Var* as_own_var(const void* node);
// The Vars of that level, without repeats, as they would be written outside any subquery.
Exprs columns_in(const void* expr);
Vec<int> tables_in(const void* expr);
bool uses_table(const void* expr, const Vec<int>& tables);
bool uses_only_tables(const void* expr, const Vec<int>& tables);
int64 size_of(const void* tree);
bool has_equal(const Exprs& exprs, const Expr* expr);
void add_unique(Exprs& exprs, Expr* expr);
Expr* replace(const void* expr, const Expr* part, const Expr* value);

// A copy of `expr` for use inside `depth` subqueries.
Node* lowered(const Expr* expr, int depth);

// The value of a text constant, or null.
const char* text_of(const Expr* expr);
Expr* text_const(const char* value);

Expr* without_relabel(Expr* expr);
Expr* relabeled(Expr* expr, pg::Type type);
Expr* folded(const void* expr);
Exprs simple_conjuncts(const void* condition);

// Whether the expression has one value for a whole execution, and can be computed before it.
bool is_statement_constant(const void* expr);

// Whether the expression is NULL wherever an outer join has set all of `tables` to NULL.
bool turns_null_with(const Expr* expr, const Vec<int>& tables);

// Whether values that the type's default equality calls equal cannot be told apart. 1.0 and 1.00 can.
bool equal_means_identical(pg::Type type);
Oid default_equality(Oid type);

// Compares two values of one type by its default equality.
Expr* equality(Expr* left, Expr* right);

// `left` against `right`, in the default order of the type and collation of `left`.
struct Comparison {
    Expr* left;
    Expr* right;
    int strategy;
    Oid family;
    Oid right_type;
    bool immutable;

    bool is_equality() const { return strategy == BTEqualStrategyNumber && immutable; }
    bool is_upper_bound() const { return strategy < BTEqualStrategyNumber; }
    bool is_lower_bound() const { return strategy > BTEqualStrategyNumber; }
};

// The ways to read a condition as a comparison: as written, and with its sides swapped.
Vec<Comparison> comparisons_in(const Expr* condition);
Vec<Comparison> comparisons_in(const Exprs& conditions);

// What an equality makes indistinguishable from its left side, or null.
Expr* identical_value(const Comparison& comparison);

}  // namespace helios::rewrite
