// Compacting storage that has a run.
#include "helios/refresh/refresh.hpp"
#include "helios/storage/runs.hpp"

namespace helios::refresh {

bool compact_storage(const catalog::View& view, const delta::Program& program) {
    CommandCounterIncrement();
    UpdateActiveSnapshotCommandId();
    const Vec<Oid>& stores = catalog::get_view(view.oid).stores;
    Vec<Oid> runs;
    runs.append(std::span(stores.begin() + program.stages.size() - 1, stores.end() - 1));
    storage::drop_old_runs(view, runs);
    return storage::compact(view, program.top().layout, program.keeps_states);
}

// The new version of the state tells readers and older snapshots that rows have moved.
void compact(Oid oid) {
    const catalog::View* view = lock_view(oid, false) ? catalog::find_view(oid) : nullptr;
    const delta::Program* program = view ? delta::try_program_of(*view) : nullptr;
    if (program == nullptr || program->signature != view->signature || !view->options.has_run()) return;
    if (view->is_immediate()) lock_out_upkeep(oid);
    PushCopiedSnapshot(GetLatestSnapshot());
    delta::as_owner(*view, [&] {
        if (compact_storage(*view, *program)) catalog::write_state(oid, catalog::latest_state(oid));
    });
    PopActiveSnapshot();
}

}  // namespace helios::refresh
