// The rows of the extension's tables, and word of changes to them. Only src/catalog includes this.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::catalog {

// Without its invalidations.
// A view with its options still as text, since reading those takes longest.
struct StoredView {
    View outline;
    const char* options;
};

StoredView stored_view_from(Row row);
Invalidation invalidation_from(Row row);

// Tells this backend at once, and the others at commit, that the list of views has changed.
void announce_change();

// How many of those this backend has heard of.
uint64 announcements();

}  // namespace helios::catalog
