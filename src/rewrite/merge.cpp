// Pending changes as an overlay. A backend keeps its last few overlays, each like a refresh of its own, so that the
// next read of the view applies only the changes that came since.
#include "helios/rewrite/merge.hpp"

#include "helios/delta/run.hpp"
#include "helios/storage/hiding.hpp"

namespace helios::rewrite {
namespace {

// Fewer changes than this are merged again quicker than they are kept.
constexpr int64 kLeastKeptChanges = 16;
constexpr int kMostKept = 8;

struct Kept {
    MemoryContext memory;
    Oid view;
    uint64 contents;  // of the stores that the patches apply to
    catalog::Frontier frontier;
    Vec<const storage::Patch*> patches = {};
};

// The most recently used comes first.
std::array<Kept*, kMostKept> kept;

// Stored rows keep their places until the view is refreshed or a store is rewritten.
uint64 contents_of(const delta::Program& program, const catalog::State& state) {
    uint64 hash = hash_combine64(state.frontier.refresher.transaction, state.frontier.refresher.command);
    for (const delta::Stage* stage : program.stages) {
        Relation relation = table_open(stage->store, AccessShareLock);
        hash = hash_combine64(hash, uint64{stage->store} << 32 | relation->rd_rel->relfilenode);
        table_close(relation, NoLock);
    }
    ItemPointerData version = state.tid;
    return hash_combine64(hash, storage::encoded(&version));
}

// Takes the entry out, so that a nested read cannot evict it while it is in use.
Kept* take(Oid view) {
    Kept** found =
        std::ranges::find_if(kept, [&](const Kept* entry) { return entry != nullptr && entry->view == view; });
    if (found == kept.end()) return nullptr;
    std::rotate(found, found + 1, kept.end());
    Kept* entry = std::exchange(kept.back(), nullptr);
    MemoryContextSetParent(entry->memory, CurrentMemoryContext);
    return entry;
}

void keep(Kept* entry) {
    if (MemoryContextMemAllocated(entry->memory, true) > work_mem * size_t{1024}) return;
    if (kept.back() != nullptr) MemoryContextDelete(kept.back()->memory);
    std::shift_right(kept.begin(), kept.end(), 1);
    MemoryContextSetParent((kept.front() = entry)->memory, TopMemoryContext);
}

// Null if the overlays are too large to be held in memory.
Kept* result_of(const delta::Run& run, const delta::Program& program, Oid view, uint64 contents, Snapshot snapshot) {
    const auto fits = [&](const delta::Stage* stage) {
        return run.overlay(*stage)->added->is_in_memory() && run.overlay(*stage)->removed->is_in_memory();
    };
    if (!std::ranges::all_of(program.stages, fits)) return nullptr;
    return in_context(new_context("helios merged changes"), [&] {
        Kept* entry = make<Kept>(CurrentMemoryContext, view, contents, catalog::Frontier::seen_by(snapshot));
        for (const delta::Stage* stage : program.stages)
            entry->patches.push(make<storage::Patch>(*run.overlay(*stage)));
        return entry;
    });
}

bool apply(delta::Run& run, const catalog::View& view, const delta::Program& program, const capture::Pending& pending,
           Snapshot snapshot) {
    bool consistent = false;
    pg::attempt([&] {
        PushActiveSnapshot(snapshot);
        with_scratch_memory([&] { delta::as_owner(view, program, [&] { consistent = run.apply(pending); }); });
        PopActiveSnapshot();
    });
    return consistent;
}

}  // namespace

Cost cost_per_change(bool is_simple) {
    constexpr double kTuplesPerSimpleChange = 10;
    constexpr double kTuplesPerJoinedChange = 100;
    return (is_simple ? kTuplesPerSimpleChange : kTuplesPerJoinedChange) * cpu_tuple_cost;
}

Cost cost_of_merging(const delta::Program& program, const refresh::Freshness& freshness) {
    return static_cast<double>(freshness.pending->changes()) * cost_per_change(program.is_simple());
}

const storage::Overlay* pending_overlay(const catalog::View& view, const delta::Program& program,
                                        const refresh::Freshness& freshness, Snapshot snapshot) {
    if (!program.is_incremental()) return nullptr;
    const bool may_keep =
        freshness.pending->changes() >= kLeastKeptChanges && !TransactionIdIsValid(GetTopTransactionIdIfAny());
    const uint64 contents = may_keep ? contents_of(program, *freshness.state) : 0;
    Kept* earlier = may_keep ? take(view.oid) : nullptr;
    if (earlier != nullptr && (earlier->contents != contents || earlier->frontier.is_ahead_of(snapshot)))
        earlier = nullptr;

    delta::Run run(program, delta::Run::Target::Overlays, earlier ? earlier->patches : Vec<const storage::Patch*>{});
    const capture::Pending* pending =
        earlier ? make<capture::Pending>(view.sources, earlier->frontier, snapshot) : freshness.pending;
    const bool consistent = pending->changes() == 0 || apply(run, view, program, *pending, snapshot);
    if (consistent && may_keep) {
        const bool is_worth_copying = earlier == nullptr || pending->changes() >= kLeastKeptChanges;
        if (Kept* entry = is_worth_copying ? result_of(run, program, view.oid, contents, snapshot) : earlier)
            keep(entry);
    }
    for (const delta::Stage* stage : program.stages) {
        if (!consistent || stage != &program.top()) run.overlay(*stage)->release();
    }
    return consistent ? run.overlay(program.top()) : nullptr;
}

}  // namespace helios::rewrite
