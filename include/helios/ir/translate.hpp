// From an analyzed and rewritten query to the IR, with every subquery turned into joins.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::ir {

// Appends to `obstacles` each part that the IR cannot express; the result is of use only if there is none.
// The query must have been through pg::flatten_for_analysis().
Result translate(Query* query, Vec<const char*>& obstacles);

}  // namespace helios::ir
