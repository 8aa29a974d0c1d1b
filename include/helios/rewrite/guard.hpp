// The guard: a plan node that holds the ways to run a statement, of which one is picked at each execution.
//
// Plans are cached, and freshness is known only under the execution's snapshot. So the node's child is the
// statement as written, and the alternative lies in its private data, outside the range table that the
// executor locks and checks. When the executor starts, the pick takes the statement's place.
#pragma once

#include "helios/rewrite/choose.hpp"

namespace helios::rewrite {

// For a statement that has guarded_entries(). `plan` reads their storage as it is.
PlannedStmt* guard_named(PlannedStmt* plan, Query* query, const Vec<Oid>& views, int cursor_options);

// `original` may have a guard of its own, for the `views` that both statements read by name.
PlannedStmt* guard_rewrite(PlannedStmt* original, const Rewrite& rewrite, const Vec<Oid>& views, int cursor_options);

// The entries of a statement that are real-time views, or not plainly stored, and still expanded to their storage.
Vec<RangeTblEntry*> guarded_entries(Query* query);

void install_guard();

}  // namespace helios::rewrite
