// Keeping views fresh in the background.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::schedule {

// Raises an error if the schedule is malformed or impossible, or its scheduler cannot run it.
void validate(const catalog::Options& options);

// After a view is created, altered, renamed or restored, in that transaction.
void view_changed(Oid view);

// After a view is added that this session means to fill later. A worker fills it if the session does not.
void view_awaits_rows();

// Runs a refresh that a user asked for. If it fails, a worker records that.
void run_manual_refresh(Oid view, Fn<void()> refresh);

// After a view's relation is dropped, in that transaction.
void view_dropped(Oid view, const catalog::Options& options);

// Defines settings, shared memory and hooks, and registers the launcher. Called while the library is preloaded.
void install();

}  // namespace helios::schedule
