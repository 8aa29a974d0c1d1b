// Views that are not keeping up: their failures, and their backlogs.
#include "helios/refresh/freshness.hpp"
#include "helios/refresh/refresh.hpp"

namespace helios::refresh {
namespace {

// Loading a table, however small it was, does not count as neglect.
constexpr double kMostChangesPerRow = 2;
constexpr int64 kLeastDroppedChanges = 10000;

bool has_outgrown_tables(const delta::Program& program, const Freshness& freshness) {
    const int64 changes = freshness.pending ? freshness.pending->changes() : 0;
    if (changes < kLeastDroppedChanges) return false;
    if (!freshness.can_catch_up || (!program.keeps_states && program.slicing == nullptr)) return true;
    capture::Tally all;
    for (const catalog::SourceUse& source : program.sources) all += freshness.pending->of(source.id);
    const double rows =
        std::max(estimated_rows(program.tables, all.removed), static_cast<double>(all.added - all.removed));
    return static_cast<double>(changes) >= kMostChangesPerRow * rows;
}

bool is_neglected(Oid oid) {
    const catalog::View* view = catalog::find_view(oid);
    const delta::Program* program = view ? delta::try_program_of(*view) : nullptr;
    bool neglected = false;
    pg::with_latest_snapshot([&] {
        neglected = program && has_outgrown_tables(*program, freshness_of(*view, *program, GetActiveSnapshot()));
    });
    return neglected;
}

}  // namespace

void record_failure(Oid view, const char* trigger, TimestampTz started_at, const char* error, bool lasts) {
    pg::with_latest_snapshot([&] {
        catalog::State state = catalog::latest_state(view);
        const TimestampTz now = GetCurrentTimestamp();
        state.failure_count++;
        state.last_error = error;
        if (lasts) {
            state.failures_in_a_row++;
            state.failed_at = now;
        }
        catalog::write_state(view, state);
        const double duration_ms = static_cast<double>(now - started_at) / 1000;
        catalog::add_history(view, state, {started_at, duration_ms, trigger, nullptr, nullptr, 0, error});
    });
}

// A refresh that sees the invalidation also sees all that is pruned with it. The lock comes only after a first look,
// because a view that is locked shows as refreshing.
bool abandon_backlog(Oid oid) {
    if (!pg::try_lock(oid) || !is_neglected(oid)) return false;
    if (!lock_view(oid, false) || !is_neglected(oid)) return false;
    const catalog::View& view = catalog::get_view(oid);
    pg::with_latest_snapshot([&] {
        catalog::trim_invalidations(view, [](catalog::Moment) { return false; });
        catalog::invalidate(view, "its backlog outgrew its tables and was dropped");
    });
    return true;
}

}  // namespace helios::refresh
