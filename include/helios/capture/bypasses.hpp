// Marks of the transactions that may have written to a source past its foreign keys.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::capture {

// Whether this session's writes to the table skip a check or an action of some foreign key.
bool bypasses_foreign_keys(Relation table);

// Marks this transaction as one that may have written past a foreign key of the source. Never waits.
void mark_bypass(Oid source);

// The same for every source that the table is part of.
void mark_bypass_of_family(Oid table);

struct BypassStamp {
    // Equal under two snapshots only if neither sees a marked transaction that the other does not.
    uint64 value = 0;
    bool has_own_mark = false;
};

// A null snapshot means this instant.
BypassStamp bypass_stamp(Oid source, Snapshot snapshot);

// Drops the marks if no view reads the table any more. The caller has locked its writers out.
void forget_bypasses(Oid source);

}  // namespace helios::capture
