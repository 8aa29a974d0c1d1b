#include "helios/rewrite/merge.hpp"

#include "helios/delta/run.hpp"

namespace helios::rewrite {

const storage::Overlay* pending_overlay(const catalog::View& view, const delta::Program& program,
                                        const refresh::Freshness& freshness, Snapshot snapshot) {
    if (!program.is_incremental()) return nullptr;
    delta::Run run(program, delta::Run::Target::Overlays);
    bool consistent = false;
    pg::attempt([&] {
        PushActiveSnapshot(snapshot);
        with_scratch_memory(
            [&] { delta::as_owner(view, program, [&] { consistent = run.apply(*freshness.pending); }); });
        PopActiveSnapshot();
    });
    for (const delta::Stage* stage : program.stages) {
        if (!consistent || stage != &program.top()) run.overlay(*stage)->release();
    }
    return consistent ? run.overlay(program.top()) : nullptr;
}

}  // namespace helios::rewrite
