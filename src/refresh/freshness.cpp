#include "helios/refresh/freshness.hpp"

namespace helios::refresh {
namespace {

const char* why_stale(const catalog::View& view, const delta::Program& program, const catalog::State& state,
                      Snapshot snapshot) {
    if (!state.populated) return "it has not been populated";
    for (const catalog::Invalidation& invalidation : catalog::read_invalidations(view.oid)) {
        if (!state.frontier.covers(invalidation.moment)) return invalidation.reason;
    }
    if (program.signature != view.signature) return "its definition or its tables changed";
    if (!program.fully_captured) return program.obstacles[0];
    if (state.frontier.is_own() && state.frontier.is_ahead_of(snapshot))
        return "it is newer than this transaction's snapshot";
    if (capture::changed_since(view.sources, snapshot->curcid)) return "its tables changed after the statement began";
    if (capture::is_mid_write(program.tables)) return "a statement is writing to its tables";
    return nullptr;
}

}  // namespace

int64 Freshness::staleness() const {
    if (is_fresh()) return 0;
    const TimestampTz since = stale_reason ? state->refreshed_at : pending->since().value_or(state->refreshed_at);
    return std::max<int64>(GetCurrentTimestamp() - since, 1);
}

Freshness freshness_of(const catalog::View& view, const delta::Program& program, Snapshot snapshot) {
    Freshness freshness{catalog::read_state(view.oid, snapshot)};
    if (!freshness.state) {
        freshness.stale_reason = "it has not been populated";
        return freshness;
    }
    freshness.stale_reason = why_stale(view, program, *freshness.state, snapshot);
    freshness.pending =
        make<capture::Pending>(view.sources, freshness.state->frontier, view.is_immediate() ? nullptr : snapshot);
    return freshness;
}

// The planner takes a table that was never vacuumed to have ten pages at least.
double estimated_rows(const Vec<Oid>& tables) {
    double total = 0;
    for (const Oid relid : tables) {
        if (!ConditionalLockRelationOid(relid, AccessShareLock)) continue;
        Relation table = try_table_open(relid, NoLock);
        if (table == nullptr) continue;
        if (RELKIND_HAS_TABLE_AM(table->rd_rel->relkind)) {
            BlockNumber pages = 0;
            double rows = 0;
            double all_visible = 0;
            estimate_rel_size(table, nullptr, &pages, &rows, &all_visible);
            if (pages > 0) total += rows * RelationGetNumberOfBlocks(table) / pages;
        }
        table_close(table, NoLock);
    }
    return total;
}

double source_rows(const delta::Program& program) { return estimated_rows(program.tables); }

}  // namespace helios::refresh
