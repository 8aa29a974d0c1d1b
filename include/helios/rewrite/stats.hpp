// Counters of rewriting. They are in shared memory, so read-only transactions and standbys count too.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::rewrite {

enum class Counter : uint8_t { Queries, Rewrites, NoMatch, CacheHits, CacheMisses, Uses, Mentions, CostSaved };

// Adds one to a counter of this database.
void count(Counter counter);

// A statement that names the view is being planned.
void count_mention(Oid view);

// An execution reads these views in place of tables.
void count_use(const Vec<Oid>& views, Cost cost_saved);

void install_stats();

}  // namespace helios::rewrite
