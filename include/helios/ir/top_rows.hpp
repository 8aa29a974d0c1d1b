// The first rows of each partition, as SQL has to ask for them: by a condition on their numbers.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::ir {

// If `condition` bounds a row number or rank that `input` computes, gives the input with a Limit below that window.
// A change then costs the leading rows of its partition, not all of them. The condition must still be applied.
Rel* with_top_rows_only(Rel* input, const Expr* condition);

}  // namespace helios::ir
