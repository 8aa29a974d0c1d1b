// Tables whose rows are on other servers.
#pragma once

#include "helios/pg/table.hpp"

namespace helios::pg {

// Whether Citus keeps the table's rows in shards.
bool is_distributed(Oid table);

// Whether the table is distributed, or a partition on a server that can aggregate its rows.
bool is_shard(Oid table);

// Citus puts no cost on the work of its shards. This adds a fixed one to a plan that has any.
PlannedStmt* with_shard_cost(PlannedStmt* plan);

// Whether both roles are the same user on a foreign table's server. True for any other table.
bool has_same_remote_user(Oid table, Oid role, Oid other_role);

// Lets the planner hand joins and aggregates to each shard, until the current nesting level of settings ends.
void plan_by_shard();

}  // namespace helios::pg
