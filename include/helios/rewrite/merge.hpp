// What a reader must merge into a view's storage.
#pragma once

#include "helios/refresh/freshness.hpp"
#include "helios/storage/store.hpp"

namespace helios::rewrite {

// What it costs to bring one changed row into a view, which is simple if that reads no table.
Cost cost_per_change(bool is_simple);
Cost cost_of_merging(const delta::Program& program, const refresh::Freshness& freshness);

// The pending changes as changes to the storage, or null if they cannot be worked out.
// The caller releases the overlay's buffers.
const storage::Overlay* pending_overlay(const catalog::View& view, const delta::Program& program,
                                        const refresh::Freshness& freshness, Snapshot snapshot);

}  // namespace helios::rewrite
