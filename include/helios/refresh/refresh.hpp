// Bringing a view up to date.
#pragma once

#include "helios/catalog/state.hpp"

namespace helios::refresh {

struct Outcome {
    const char* method;  // none, incremental or full
    const char* reason;
    int64 changes;
    int64 rows_written;
    double duration_ms;
};

// Takes the lock that one refresh of a view holds until its transaction ends. Readers and writers never take it.
// Returns false if the view is gone, or if it is busy and `wait` is false.
bool lock_view(Oid view, bool wait);

// Locks and refreshes the view in the current transaction, and records that. Checks no privileges.
// `trigger` says why, for the history. Needs no snapshot. Does not record a refresh that found nothing to do.
Outcome run(Oid view, catalog::Method method, const char* trigger);

// Refreshes, under one snapshot, the views that this one is built on, itself, and the views built on it.
Outcome run_cascade(Oid view, catalog::Method method, const char* trigger);

// Whether run() with the view's own method would now recompute it.
bool would_recompute(const catalog::View& view);

// In a new transaction, after run() failed.
void record_failure(Oid view, const char* trigger, TimestampTz started_at, const char* error);

// If recomputing has become cheaper than applying the view's backlog, drops that and marks the view stale.
void cap_backlog(Oid view);

// Each view after those whose stored rows it reads.
Vec<const catalog::View*> in_dependency_order(std::span<const catalog::View* const> views);

// Rows by which the stored rows with the pending changes differ from a recomputation.
int64 verify(Oid view);

void install_immediate_upkeep();

}  // namespace helios::refresh
