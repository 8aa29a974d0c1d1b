// The stores, triggers and catalog entry that a view's program needs.
#pragma once

#include "helios/delta/program.hpp"

namespace helios::refresh {

void require_trigger_privileges(const delta::Program& program, const Vec<catalog::SourceUse>& captured = {});

// Creates a store for each stage, or takes one of `existing` that fits. The last of those is the view's storage.
Vec<Oid> provide_stores(const delta::Program& program, Oid definition, const Vec<Oid>& existing);

// What the view that users name selects from its storage.
Query* public_query(const delta::Program& program, Oid storage);

// Makes the view's stores and capture those that its definition now needs. Writers to its tables wait from
// here until the transaction ends, and the view is stale until a full refresh. Does nothing if what it needs
// changed while this waited for them.
void install(const catalog::View& view);

// The stores that depend on a definition, whether or not the list of views knows them.
Vec<Oid> stores_of(Oid definition);

// Drops the triggers and log of each source that no view uses any more.
// With `locks_all`, the writers of the other sources wait too.
void release_sources(const Vec<catalog::SourceUse>& sources, bool locks_all = false);

}  // namespace helios::refresh
