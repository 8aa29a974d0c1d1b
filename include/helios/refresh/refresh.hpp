// Bringing a view up to date.
#pragma once

#include "helios/delta/run.hpp"

namespace helios::refresh {

struct Outcome {
    const char* method;  // none, incremental, partition or full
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
// `partitions` are recomputed whether or not they are known to have changed.
Outcome run(Oid view, catalog::Method method, const char* trigger, const Vec<Oid>& partitions = {});

// Gives its rows to a view that awaits them.
Outcome fill(Oid oid, const char* trigger);

// Refreshes a view whose writers are locked out, and moves its frontier up to now even if nothing is pending,
// so that the log and immediate upkeep can take over from each other.
void hand_over(Oid view);

// Refreshes, under one snapshot, the views that this one is built on, itself, and the views built on it.
Outcome run_cascade(Oid view, catalog::Method method, const char* trigger, const Vec<Oid>& partitions = {});

// Whether run() with the view's own method would now recompute it.
bool would_recompute(const catalog::View& view);

// In a new transaction, after run() failed. With `lasts`, the view counts as failed until a refresh succeeds.
void record_failure(Oid view, const char* trigger, TimestampTz started_at, const char* error, bool lasts);

// If recomputing has become cheaper than applying the view's backlog, marks the view stale and returns true.
// This transaction may then prune the log as if the view had applied it all.
bool abandon_backlog(Oid oid);

// Moves the recent changes of columnar or hybrid storage into its run, as far as that pays, and drops old runs.
// The first does nothing if the view is busy. The second is for a refresh, and returns whether any rows moved.
void compact(Oid oid);
bool compact_storage(const catalog::View& view, const delta::Program& program);

// Each view after those whose stored rows it reads.
Vec<const catalog::View*> in_dependency_order(std::span<const catalog::View* const> views);

// The view, those it is built on and those built on it, at any depth.
std::span<const catalog::View* const> family_of(const catalog::View& view);

// Returns null, or why the changes could not be applied and the stores must be recomputed.
const char* apply_changes(delta::Run& run, const delta::Program& program, const capture::Pending& pending);

// Rows by which the stored rows with the pending changes differ from a recomputation.
int64 verify(Oid oid);

// Waits for the writers that are keeping an immediate view, and holds back others until the transaction ends.
void lock_out_upkeep(Oid view);
// Keeps what the errors of `upkeep` say from a user who may not read the view's tables.
void withholding_rows(const catalog::View& view, Fn<void()> upkeep);
void install_immediate_upkeep();

}  // namespace helios::refresh
