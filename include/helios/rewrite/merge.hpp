// What a reader must merge into a view's storage.
#pragma once

#include "helios/refresh/freshness.hpp"
#include "helios/storage/store.hpp"

namespace helios::rewrite {

// The pending changes as changes to the storage, or null if they cannot be worked out.
// The caller releases the overlay's buffers.
const storage::Overlay* pending_overlay(const catalog::View& view, const delta::Program& program,
                                        const refresh::Freshness& freshness, Snapshot snapshot);

}  // namespace helios::rewrite
