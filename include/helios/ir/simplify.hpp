// Rewrites that keep a tree's rows and make its changes cheaper to find.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::ir {

// Makes inner joins of the left joins whose unmatched rows a condition rejects.
Rel* with_inner_joins(Rel* rel);

// Gives each table of a join the conditions that an OR implies for it.
Rel* with_implied_filters(Rel* rel);

}  // namespace helios::ir
