// What the rest of the extension must know of a view's storage, whichever backend keeps it.
#pragma once

#include "helios/storage/runs.hpp"

namespace helios::storage {

void require_access_method(const char* name);
bool is_populated(const catalog::View& view);

// Before all rows are replaced. `is_looked_up` says that changes will be applied to them.
void prepare_to_fill(const catalog::View& view, const Layout& layout, bool is_looked_up);

// Why the rows that were stored cannot be read under this snapshot, or null.
const char* why_lost(const catalog::View& view, Snapshot snapshot);

// Makes a statement that scans the view's storage read its stored rows, with the overlay's changes if there is one.
// Returns the buffers to release once it has run.
Vec<pg::Buffer*> complete(const pg::Statement& statement, const catalog::View& view, const Overlay* overlay,
                          Snapshot snapshot);

// The view's rows under the active snapshot; none if they are lost.
void read_stored(const catalog::View& view, const Overlay* overlay, RowSink sink);

// Changes a query so that it can be planned, at about the cost that complete() will give it. Not for execution.
Query* for_planning(Query* query);

// Before a storage is dropped.
void forget(Oid storage);

}  // namespace helios::storage
