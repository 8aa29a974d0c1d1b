// The unique keys that hold for every row of a range table entry, at all times. The caller has locked the table.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::pg {

using Columns = Vec<AttrNumber>;

// Constraints do not span inheritance children, and nothing enforces those of a foreign table.
bool enforces_constraints(const RangeTblEntry* table);

// Each is unique under its columns' default equality and collation, where none of them is NULL.
// With `since`, only the keys that earlier transactions declared.
Vec<Columns> unique_keys(const RangeTblEntry* table, TransactionId since = InvalidTransactionId);

}  // namespace helios::pg
