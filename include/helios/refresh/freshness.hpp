// Whether a view's stores answer for a snapshot, alone or with pending changes merged in.
#pragma once

#include "helios/capture/log.hpp"
#include "helios/delta/program.hpp"

namespace helios::refresh {

struct Freshness {
    std::optional<catalog::State> state;

    // Why no changes that could be applied would make the stores right, or null.
    const char* stale_reason = nullptr;
    capture::Pending* pending = nullptr;  // present whenever `state` is

    // Whether it is stale, if at all, only for changes that cannot be seen and for these replaced partitions.
    bool can_catch_up = false;
    bool sees_all_changes = true;

    // Whether the stored rows cannot be read at all, not even as old ones.
    bool is_lost = false;
    Vec<catalog::Invalidation> replaced = {};

    bool is_fresh() const { return stale_reason == nullptr && pending->changes() == 0; }

    // How long ago the stores were last right, in microseconds.
    int64 staleness() const;
};

Freshness freshness_of(const catalog::View& view, const delta::Program& program, Snapshot snapshot);

// Whether freshness_of() has found the view fresh under a snapshot that is the same as this one.
bool is_still_fresh(const catalog::View& view, Snapshot snapshot);

// A rough count of the rows in the view's sources, from the planner's statistics.
double source_rows(const delta::Program& program);
// `dead` row versions may have swollen the tables since they were last counted.
double estimated_rows(const Vec<Oid>& tables, int64 dead = 0);

}  // namespace helios::refresh
