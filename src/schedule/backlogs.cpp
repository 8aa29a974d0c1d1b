// Keeping neglected views from pinning the log.
#include "helios/capture/log.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/schedule/worker.hpp"

namespace helios::schedule {
namespace {

using catalog::View;

bool keeps_up(const View& view) {
    if (view.is_immediate()) return true;
    return view.options.refresh == catalog::Mode::OnCommit && view.options.enabled &&
           catalog::latest_state(view.oid).failures_in_a_row == 0;
}

// The log is shared, so what several views pin can go only when they give it up together.
void cap_backlog_of(catalog::SourceId id) {
    const catalog::Source* source = catalog::find_source(id);
    if (source == nullptr) return;
    Vec<Oid> abandoned;
    for (const View* view : source->views) {
        if (!keeps_up(*view) && refresh::abandon_backlog(view->oid)) abandoned.push(view->oid);
    }
    Vec<catalog::SourceId> freed;
    for (const Oid view : abandoned) {
        for (const catalog::SourceUse& use : catalog::get_view(view).sources) freed.push_unique(use.id);
    }
    for (const catalog::SourceId other : freed) capture::prune_log(other, abandoned);
}

}  // namespace

void cap_backlogs() {
    Vec<catalog::SourceId> sources;
    MemoryContext caller = CurrentMemoryContext;
    run_task([&] {
        for (const View* view : catalog::all_views()) {
            if (keeps_up(*view)) continue;
            for (const catalog::SourceUse& use : view->sources)
                in_context(caller, [&] { sources.push_unique(use.id); });
        }
    });
    for (const catalog::SourceId source : sources) {
        const TaskResult result = run_task([&] { cap_backlog_of(source); });
        if (result.kind != TaskResult::Kind::Failed) continue;
        elog(WARNING, "could not check the backlog of table %u: %s", source.relid, result.error->message);
    }
}

}  // namespace helios::schedule
