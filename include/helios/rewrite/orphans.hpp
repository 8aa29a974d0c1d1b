// Whether a foreign key really holds. The server lets rows be written past one: under the replica role, while its
// triggers are disabled, and where a trigger or rule cancels its action.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::rewrite {

// What the statement that asks would cost as written, and how much of that its rewrite saves.
struct Stakes {
    Cost original;
    Cost saving;
};

// Why some row that the snapshot sees may lack its partner, or null. The caller has locked both tables, whose writes
// are captured.
const char* why_key_may_not_hold(Oid constraint, Snapshot snapshot, Stakes stakes);

void install_key_proofs();

}  // namespace helios::rewrite
