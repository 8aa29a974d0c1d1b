// The IR as text that is the same on every server and in every session.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::ir {

// The operators of a tree on one line, such as "aggregate(left join(customers, filter(orders)))".
const char* print(const Rel* rel, Fn<const char*(const Rel* scan)> name_of);

}  // namespace helios::ir
