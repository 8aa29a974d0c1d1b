// Counters of rewriting. They are in shared memory, so read-only transactions and standbys count too.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::rewrite {

enum class Counter : uint8_t { Queries, Rewrites, NoMatch, CacheHits, CacheMisses, Uses, CostSaved };

// Adds one to a counter of this database.
void count(Counter counter);

void install_stats();

}  // namespace helios::rewrite
