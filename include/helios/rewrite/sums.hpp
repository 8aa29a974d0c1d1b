// Adding up stored numerics with the accumulator that upkeep uses, which is exact and quicker than the server's.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::rewrite {

// Changes, in place, the sums of each level that reads a view's storage. For a query that is about to be planned.
Query* with_quick_sums(Query* query);

}  // namespace helios::rewrite
