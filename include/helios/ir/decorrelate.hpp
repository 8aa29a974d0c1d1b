// Joins whose right side uses columns of the left, turned into joins whose right side stands alone.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::ir {

// `op` is Select, LeftJoin or Exists. The column of an Exists is the result's first.
Rel* join_correlated(Op op, Rel* left, Rel* right, const Exprs& quals);

}  // namespace helios::ir
