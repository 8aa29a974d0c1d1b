#include "helios/refresh/freshness.hpp"

#include "helios/storage/backends.hpp"

namespace helios::refresh {
namespace {

// Older events may have been trimmed since, if the state is not the latest.
const char* sort_invalidations(const catalog::View& view, const catalog::State& state,
                               Vec<catalog::Invalidation>& replaced) {
    for (const catalog::Invalidation& event : catalog::read_invalidations(view.oid)) {
        if (state.frontier.covers(event.moment)) continue;
        if (!OidIsValid(event.partition)) return event.reason;
        replaced.push(event);
    }
    if (replaced.empty()) return nullptr;
    const catalog::State latest = catalog::latest_state(view.oid);
    return memcmp(&latest.tid, &state.tid, sizeof(state.tid)) == 0 ? nullptr : replaced[0].reason;
}

const char* why_stale(const catalog::View& view, const delta::Program& program, const catalog::State& state,
                      Snapshot snapshot, Vec<catalog::Invalidation>& replaced) {
    if (!state.populated) return "it has not been populated";
    if (const char* reason = sort_invalidations(view, state, replaced)) return reason;
    if (program.signature != view.signature) return "its definition or its tables changed";
    if (program.is_detaching) return "a partition is being detached";

    if (state.frontier.is_own() && state.frontier.is_ahead_of(snapshot))
        return "it is newer than this transaction's snapshot";
    if (capture::changed_since(view.sources, snapshot->curcid)) return "its tables changed after the statement began";
    if (capture::is_mid_write(program.tables)) return "a statement is writing to its tables";
    return nullptr;
}

// While no transaction is running or has ended, every snapshot sees the same.
struct Lull {
    Oid view;
    TransactionId next_transaction;
    uint64 generation;
    bool operator==(const Lull&) const = default;
};

std::optional<Lull> lull_of(const catalog::View& view, Snapshot snapshot) {
    if (snapshot->xmin != snapshot->xmax || TransactionIdIsValid(GetTopTransactionIdIfAny())) return std::nullopt;
    return Lull{view.oid, snapshot->xmax, catalog::generation()};
}

Lull& last_fresh(const catalog::View& view) {
    static std::array<Lull, 61> lulls;
    return lulls[view.oid % lulls.size()];
}

}  // namespace

int64 Freshness::staleness() const {
    if (is_fresh()) return 0;
    const TimestampTz since = !sees_all_changes ? state->fully_refreshed_at
                              : stale_reason    ? state->refreshed_at
                                                : pending->since().value_or(state->refreshed_at);
    return std::max<int64>(GetCurrentTimestamp() - since, 1);
}

Freshness freshness_of(const catalog::View& view, const delta::Program& program, Snapshot snapshot) {
    Freshness freshness{catalog::read_state(view.oid, snapshot)};
    if (!freshness.state) {
        freshness.stale_reason = "it has not been populated";
        return freshness;
    }
    const char* loss = freshness.state->populated ? storage::why_lost(view, snapshot) : nullptr;
    freshness.is_lost = loss != nullptr;
    freshness.stale_reason = loss ? loss : why_stale(view, program, *freshness.state, snapshot, freshness.replaced);
    freshness.can_catch_up = freshness.stale_reason == nullptr;
    freshness.sees_all_changes = program.fully_captured;
    if (freshness.can_catch_up && !program.fully_captured) freshness.stale_reason = program.obstacles[0];
    if (freshness.can_catch_up && !freshness.replaced.empty()) freshness.stale_reason = freshness.replaced[0].reason;
    freshness.pending =
        make<capture::Pending>(view.sources, freshness.state->frontier, view.is_immediate() ? nullptr : snapshot);
    if (const std::optional<Lull> lull = lull_of(view, snapshot); lull && freshness.is_fresh())
        last_fresh(view) = *lull;
    return freshness;
}

bool is_still_fresh(const catalog::View& view, Snapshot snapshot) {
    return lull_of(view, snapshot) == last_fresh(view);
}

double estimated_rows(const Vec<Oid>& tables, int64 dead) {
    double total = 0;
    double counted = 0;
    for (const Oid relid : tables) {
        if (!pg::try_lock(relid)) continue;
        Relation table = try_table_open(relid, NoLock);
        if (table == nullptr) continue;
        if (RELKIND_HAS_TABLE_AM(table->rd_rel->relkind) && (RelationIsPermanent(table) || !RecoveryInProgress())) {
            counted += std::max(table->rd_rel->reltuples, 0.0F);
            total += pg::estimated_rows_in(table);
        }
        table_close(table, NoLock);
    }
    return std::max(total - static_cast<double>(dead), std::min(counted, total));
}

double source_rows(const delta::Program& program) { return estimated_rows(program.tables); }

}  // namespace helios::refresh
