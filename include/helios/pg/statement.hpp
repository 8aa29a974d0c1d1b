// Planning and running query trees, with a cache of plans keyed by the tree.
#pragma once

#include "helios/pg/rows.hpp"

namespace helios::pg {

// A rewritten query and the buffers that it reads by name.
struct Statement {
    Query* query;
    QueryEnvironment* buffers = nullptr;
    ParamListInfo parameters = nullptr;
};

// Appends to the range table an entry that reads `buffer`, and makes the buffer known to `environment`.
int add_buffer(Query* query, QueryEnvironment* environment, Buffer* buffer, const char* name);

// An environment with the same named relations, which can gain more without changing the first.
QueryEnvironment* copy_environment(const QueryEnvironment* environment);
// Equal for equal queries or expressions.
uint32 hash_tree(const void* tree);

// A plan with its tables locked, valid until the transaction ends. `plan` runs only if none is cached.
PlannedStmt* cached_plan(Query* query, int variant, Fn<PlannedStmt*(Query* copy)> plan);

// For the many small queries of incremental upkeep, under the active snapshot.
void run(const Statement& statement, RowSink sink);
Cost cost_of(const Statement& statement);
double rows_of(const Statement& statement);

// For a query over whole tables: planned afresh, with parallel workers.
void run_bulk(const Statement& statement, RowSink sink);

// The query of a plain view, with the views below it expanded and its tables locked.
Query* expand_view(Oid view);

}  // namespace helios::pg
