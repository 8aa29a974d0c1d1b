// The constraints that matching may rely on: those that hold for every row of a range table entry, at all times.
// The caller has locked the tables.
#pragma once

#include "helios/pg/keys.hpp"

namespace helios::rewrite {

using pg::Columns;
using pg::unique_keys;

bool is_never_null(const RangeTblEntry* table, AttrNumber attnum);

struct ForeignKey {
    Columns from;
    Columns to;
};

Vec<ForeignKey> foreign_keys(const RangeTblEntry* from, const RangeTblEntry* to);

// The column as a Var of the entry at `index`.
Expr* column_of(const RangeTblEntry* table, int index, AttrNumber attnum);

}  // namespace helios::rewrite
