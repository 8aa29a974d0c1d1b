// What is known about every row that a join returns, from its conditions and its tables' constraints.
#pragma once

#include "helios/rewrite/join.hpp"

namespace helios::rewrite {

// Whether a proof is small enough to be tried.
bool is_provable(const void* goal, const List* clauses);

class Facts {
public:
    Facts(List* range_table, const Join& join);

    bool imply(const Expr* condition) const;
    bool imply(const Exprs& conditions) const;
    bool refute(const Exprs& conditions) const;
    bool is_not_null(Expr* value) const;

    // Expressions whose canonical forms are equal() have the same value in every row.
    Expr* canonical(const Expr* expr) const;

    // The other columns, and the constants, that a column is identical to.
    Exprs copies_of(const Expr* column) const;

    // Whether rows that agree on `keys` agree on all of `exprs`, and come from the same rows of `tables`.
    bool determine(const Exprs& keys, const Exprs& exprs, const Vec<int>& tables) const;

private:
    // Identical values. The first is a column.
    using Class = Exprs;

    void unite(Expr* column, Expr* value);
    Class* class_of(const void* column) const;
    bool is_declared_not_null(const Expr* column) const;
    bool is_identified(int table, Fn<bool(Expr*)> is_known) const;

    List* range_table_;
    Vec<int> tables_;  // those that no outer join sets to NULL
    Vec<Comparison> comparisons_;
    Vec<Class> classes_;
    List* clauses_ = NIL;
};

}  // namespace helios::rewrite
