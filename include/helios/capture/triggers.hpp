// The triggers that feed capture.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::capture {

// The table and, if the source includes them, its descendants.
Vec<Oid> tables_of(catalog::SourceId source, LOCKMODE lock);

// Why some changes to the source would go unseen, or null.
const char* obstacle_to_capture(catalog::SourceId source);

// Gives each of the source's tables enabled triggers, and takes them from every other table.
// A source that no view uses has no tables.
void reconcile_triggers(catalog::SourceId source);

// The sources that this table's triggers feed.
Vec<catalog::SourceId> sources_fed_by(Oid table);

}  // namespace helios::capture
