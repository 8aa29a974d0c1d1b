#include "helios/rewrite/partitions.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/pg/blocks.hpp"
#include "helios/rewrite/merge.hpp"

namespace helios::rewrite {
namespace {

// Of reading a row and adding it to a group.
constexpr Cost kTuplesPerRow = 3;

}  // namespace

std::optional<StaleSlices> StaleSlices::find(const catalog::View& view, const delta::Program& program,
                                             const refresh::Freshness& freshness, const PlannedStmt* plan) {
    auto changed = refresh::changed_partitions(view, program, freshness, catalog::Method::Auto);
    if (!changed || changed->obstacle != nullptr || !std::ranges::all_of(program.tables, pg::try_lock_with_indexes) ||
        !std::ranges::all_of(changed->tables, pg::try_lock_with_indexes) ||
        !pg::try_lock_with_indexes(view.storage()) || !program.valid) {
        return std::nullopt;
    }
    // The partitions that the planner pruned are not in the range table.
    if (plan != nullptr && freshness.replaced.empty())
        changed->tables.erase_if([&](Oid partition) { return !pg::has_relation(plan->rtable, partition); });
    std::optional<Vec<delta::Slice>> slices;
    pg::attempt([&] { delta::as_owner(view, [&] { slices = delta::slices_for(*program.slicing, changed->tables); }); });
    return slices ? std::optional(StaleSlices{view, program, freshness, *changed, *slices}) : std::nullopt;
}

Cost StaleSlices::cost() const {
    double tuples = 0;
    for (const delta::Slice& slice : slices) {
        for (const Oid partition : slice.partitions)
            tuples += kTuplesPerRow * refresh::estimated_rows(capture::tables_of({partition, true}, NoLock));
    }
    return tuples * cpu_tuple_cost + (changed.applies_changes ? cost_of_merging(program, freshness) : 0);
}

const storage::Overlay* StaleSlices::overlay(Snapshot snapshot) const {
    delta::Reload pass(program, slices, delta::Run::Target::Overlays);
    bool is_complete = false;
    pg::attempt([&] {
        PushActiveSnapshot(snapshot);
        with_scratch_memory([&] {
            delta::as_owner(view, [&] { is_complete = refresh::reload(pass, changed, freshness) == nullptr; });
        });
        PopActiveSnapshot();
    });
    if (!is_complete) pass.run().release_overlays();
    return is_complete ? pass.run().overlay(pass.rest().top()) : nullptr;
}

}  // namespace helios::rewrite
