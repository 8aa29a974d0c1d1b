// Keeping views fresh in the background.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::schedule {

// Raises an error if the schedule is malformed or impossible, or its scheduler cannot run it.
void validate(const catalog::Options& options);

// After a view is created, altered, renamed or restored, in that transaction.
void view_changed(Oid view);

// After a view's relation is dropped, in that transaction.
void view_dropped(Oid view, const catalog::Options& options);

// Defines settings, shared memory and hooks, and registers the launcher. Called while the library is preloaded.
void install();

}  // namespace helios::schedule
