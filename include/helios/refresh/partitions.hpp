// Which partitions a view must recompute to be up to date.
#pragma once

#include "helios/delta/slices.hpp"
#include "helios/refresh/freshness.hpp"

namespace helios::refresh {

struct ChangedPartitions {
    const char* obstacle = nullptr;  // why recomputing some partitions would not do
    Vec<Oid> tables = {};
    bool applies_changes = false;  // to the rest of the view; otherwise the pending ones all lie in `tables`
};

// Nothing if a refresh by this method has no business with partitions. `named` count as changed.
std::optional<ChangedPartitions> changed_partitions(const catalog::View& view, const delta::Program& program,
                                                    const Freshness& freshness, catalog::Method method,
                                                    const Vec<Oid>& named = {});

// Runs as the view's owner. Returns null, or why the view must be recomputed whole.
const char* reload(delta::Reload& pass, const ChangedPartitions& changed, const Freshness& freshness);

struct Reloaded {
    const char* obstacle;
    const char* summary;
    int64 rows_written;
};

Reloaded reload_stores(const delta::Program& program, const ChangedPartitions& changed, const Freshness& freshness);

}  // namespace helios::refresh
