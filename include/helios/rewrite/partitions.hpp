// Reading a view whose stored rows are right only for some partitions.
#pragma once

#include "helios/refresh/partitions.hpp"

namespace helios::rewrite {

// The slices that a reader must take from the tables.
class StaleSlices {
public:
    // Nothing unless that brings the view up to date. If `plan` is given, the reader wants only what this plan on
    // the tables would give, so writes to the partitions that it leaves out do not matter.
    static std::optional<StaleSlices> find(const catalog::View& view, const delta::Program& program,
                                           const refresh::Freshness& freshness, const PlannedStmt* plan);

    // In the planner's units.
    Cost cost() const;

    // As pending_overlay().
    const storage::Overlay* overlay(Snapshot snapshot) const;

    const catalog::View& view;
    const delta::Program& program;
    const refresh::Freshness& freshness;
    refresh::ChangedPartitions changed;
    Vec<delta::Slice> slices;
};

}  // namespace helios::rewrite
