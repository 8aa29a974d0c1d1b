// The guard as a node of a plan. Private to the guard.
#pragma once

#include "helios/rewrite/choose.hpp"

namespace helios::rewrite {

struct Guard {
    // With no plan and no views, it is the statement as written, whose plan is the guard's child.
    Rewrite rewrite;
    Vec<Oid> named;  // the real-time views that its query reads by name
    int cursor_options;
    int invalidations;  // of the relations of its plan, when that was made
};

// What one execution did, for EXPLAIN, and the buffers to release when it ends.
struct Report {
    Vec<const char*> views;
    const char* branch = nullptr;
    const char* reason = nullptr;
    int64 changes_merged = 0;
    Vec<pg::Buffer*> buffers;
};

// A copy of the statement with a node on top that passes rows through and carries the guard.
PlannedStmt* with_guard(const PlannedStmt* statement, Guard guard);

// The same for one execution, with a node that explains and then releases the report.
PlannedStmt* with_report(const PlannedStmt* statement, const Report* report);

bool is_guarded(const PlannedStmt* statement);
Guard guard_of(const PlannedStmt* statement);
PlannedStmt* without_guard(const PlannedStmt* statement);

void register_guard_node();

}  // namespace helios::rewrite
