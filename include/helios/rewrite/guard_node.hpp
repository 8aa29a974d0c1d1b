// The guard as a node of a plan. Private to the guard.
#pragma once

#include "helios/pg/rows.hpp"

namespace helios::rewrite {

// What one execution did, for EXPLAIN, and the buffers to release when it ends.
struct Report {
    Vec<const char*> views;
    const char* branch = nullptr;
    const char* reason = nullptr;
    int64 changes_merged = 0;
    Vec<pg::Buffer*> buffers;
};

// A copy of the statement with a node on top that passes rows through and carries `data`.
PlannedStmt* with_guard(const PlannedStmt* statement, List* data);

// The same for one execution, with a node that explains and then releases the report.
PlannedStmt* with_report(const PlannedStmt* statement, const Report* report);

// The data of a node from with_guard(), or NIL.
List* guard_data(const PlannedStmt* statement);
PlannedStmt* without_guard(const PlannedStmt* statement);

void register_guard_node();

}  // namespace helios::rewrite
