// The triggers that feed capture.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::capture {

// The table and, if the source includes them, its descendants.
Vec<Oid> tables_of(catalog::SourceId source, LOCKMODE lock);

// The table, its parents, theirs, and so on.
Vec<Oid> with_ancestors(Oid table);

// Why some changes to a source would go unseen.
struct Obstacle {
    const char* reason = nullptr;
    bool takes_declarations = false;  // the table is an ordinary one to read, and a loader may say how it changed
};

Obstacle obstacle_to_capture(catalog::SourceId source);

// Whether changes to any of the source's tables can be captured.
bool needs_triggers(catalog::SourceId source);

// Whether one of these tables has a partition that DETACH CONCURRENTLY has not finished with. Whether that still
// belongs to its parent depends on who looks.
bool is_detaching(const Vec<Oid>& tables);

// Waits for those who write to the sources, and keeps them out until the transaction ends.
void lock_out_writers(const Vec<catalog::SourceUse>& sources, LOCKMODE mode = ShareRowExclusiveLock);

// Gives each table enabled triggers for every source that it is part of, and for no other.
void reconcile_triggers(const Vec<Oid>& tables);

catalog::SourceId source_of(const Trigger& trigger);
Oid table_of_trigger(Oid trigger);

// The table that a trigger captures, or InvalidOid if it is not one of ours.
Oid table_captured_by(Oid trigger);

}  // namespace helios::capture
