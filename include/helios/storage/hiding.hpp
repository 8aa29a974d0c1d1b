// Leaving rows that are gone out of a reader's scan, before any of its conditions can meet them.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::storage {

// The rows whose `key`, a tid or a bigint, is not in the one column of `keys`.
ir::Rel* hiding(ir::Rel* rows, Expr* key, pg::Buffer* keys);

// In the order of their places.
int64 encoded(ItemPointer tid);

}  // namespace helios::storage
