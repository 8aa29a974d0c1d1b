// The constraints that matching may rely on: those that hold for every row of a range table entry, at all times.
// The caller has locked the tables.
#pragma once

#include "helios/pg/keys.hpp"

namespace helios::rewrite {

using pg::Columns;
using pg::unique_keys;

bool is_never_null(const RangeTblEntry* table, AttrNumber attnum);

// One that is validated and not deferrable. Rows can still be written past it; see orphans.hpp.
struct ForeignKey {
    Oid constraint;
    Columns from;
    Columns to;
};

Vec<ForeignKey> foreign_keys(const RangeTblEntry* from, const RangeTblEntry* to);

// Whether the snapshot may show rows of these tables that break one of their constraints.
bool may_break_constraints(const Vec<Oid>& tables, Snapshot snapshot);

// The column as a Var of the entry at `index`.
Expr* column_of(const RangeTblEntry* table, int index, AttrNumber attnum);

}  // namespace helios::rewrite
