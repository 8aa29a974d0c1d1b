#include "helios/catalog/state.hpp"

namespace helios::catalog {
namespace {

constexpr int kHistoryLength = 100;

enum StateColumn : uint8_t {
    kView,
    kHorizon,
    kRunning,
    kOwnTransaction,
    kOwnCommand,
    kPopulated,
    kRefreshedAt,
    kFullyRefreshedAt,
    kRefreshCount,
    kTotalMs,
    kFullMs,
    kMsPerChange,
    kFailureCount,
    kFailuresInARow,
    kFailedAt,
    kLastError,
    kStateWidth
};

// A snapshot's transactions are never more than half a wraparound from the next one.
uint64 widen(TransactionId transaction) {
    const uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());
    return next + static_cast<int32>(transaction - static_cast<TransactionId>(next));
}

State state_from(Row row, ItemPointer tid) {
    const Datum* values = row.values;
    return {{DatumGetUInt64(values[kHorizon]),
             pg::from_array<uint64>(values[kRunning]),
             {DatumGetUInt64(values[kOwnTransaction]), static_cast<CommandId>(values[kOwnCommand])}},
            DatumGetBool(values[kPopulated]),
            DatumGetTimestampTz(values[kRefreshedAt]),
            DatumGetTimestampTz(values[kFullyRefreshedAt]),
            DatumGetInt64(values[kRefreshCount]),
            DatumGetFloat8(values[kTotalMs]),
            DatumGetFloat8(values[kFullMs]),
            DatumGetFloat8(values[kMsPerChange]),
            DatumGetInt64(values[kFailureCount]),
            DatumGetInt32(values[kFailuresInARow]),
            DatumGetTimestampTz(values[kFailedAt]),
            row.nulls[kLastError] ? nullptr : TextDatumGetCString(values[kLastError]),
            *tid};
}

}  // namespace

// A standby lists running transactions among the subtransactions.
Frontier Frontier::seen_by(Snapshot snapshot) {
    Frontier frontier{widen(snapshot->xmax), {}};
    const std::span running = snapshot->takenDuringRecovery ? std::span(snapshot->subxip, snapshot->subxcnt)
                                                            : std::span(snapshot->xip, snapshot->xcnt);
    for (const TransactionId transaction : running) frontier.running.push(widen(transaction));
    return frontier;
}

Frontier Frontier::of(Snapshot snapshot) {
    Frontier frontier = seen_by(snapshot);
    frontier.refresher = {this_moment().transaction, snapshot->curcid};
    return frontier;
}

bool Frontier::covers(Moment moment) const {
    if (moment.transaction == refresher.transaction) return moment.command < refresher.command;
    return moment.transaction < horizon && !running.contains(moment.transaction);
}

bool Frontier::is_ahead_of(Snapshot snapshot) const {
    const Frontier seen = seen_by(snapshot);
    return horizon > seen.horizon ||
           std::ranges::any_of(seen.running, [&](uint64 transaction) { return covers({transaction, 0}); });
}

bool Frontier::is_own() const {
    return refresher.transaction == U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
}

std::optional<State> read_state(Oid view, Snapshot snapshot) {
    std::optional<State> state;
    const pg::Table states = open(OwnTable::States, AccessShareLock);
    states.scan(snapshot, view, [&](Row row, ItemPointer tid) {
        // An old snapshot sees this transaction's version beside one that another has replaced.
        if (!state || !state->frontier.is_own()) state = state_from(row, tid);
    });
    states.close();
    return state;
}

State latest_state(Oid view) { return read_state(view, nullptr).value_or(State{}); }

void write_state(Oid view, const State& state) {
    const Row row = Row::allocate(kStateWidth);
    const Frontier& frontier = state.frontier;
    std::ranges::copy(
        std::initializer_list<Datum>{ObjectIdGetDatum(view), UInt64GetDatum(frontier.horizon),
                                     pg::to_array(frontier.running), UInt64GetDatum(frontier.refresher.transaction),
                                     Int64GetDatum(frontier.refresher.command), BoolGetDatum(state.populated),
                                     TimestampTzGetDatum(state.refreshed_at),
                                     TimestampTzGetDatum(state.fully_refreshed_at), Int64GetDatum(state.refresh_count),
                                     Float8GetDatum(state.total_ms), Float8GetDatum(state.full_ms),
                                     Float8GetDatum(state.ms_per_change), Int64GetDatum(state.failure_count),
                                     Int32GetDatum(state.failures_in_a_row), TimestampTzGetDatum(state.failed_at)},
        row.values);
    pg::set_text(row, kLastError, state.last_error);

    const pg::Table states = open(OwnTable::States, RowExclusiveLock);
    ItemPointerData tid = state.tid;
    if (ItemPointerIsValid(&tid)) {
        states.update(&tid, row);
    } else {
        states.insert(row);
    }
    states.close();
    CommandCounterIncrement();
}

void add_history(Oid view, const State& state, const HistoryEntry& entry) {
    const int64 number = state.refresh_count + state.failure_count;
    const Row row = Row::allocate(9);
    row.set(0, ObjectIdGetDatum(view));
    row.set(1, Int64GetDatum(number));
    row.set(2, TimestampTzGetDatum(entry.started_at));
    row.set(3, Float8GetDatum(entry.duration_ms));
    pg::set_text(row, 4, entry.trigger);
    pg::set_text(row, 5, entry.method);
    pg::set_text(row, 6, entry.reason);
    row.set(7, Int64GetDatum(entry.changes));
    pg::set_text(row, 8, entry.error);

    const pg::Table history = open(OwnTable::History, RowExclusiveLock);
    history.insert(row);
    std::array keys{pg::scan_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(view)),
                    pg::scan_key(2, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(number - kHistoryLength))};
    if (number > kHistoryLength) history.scan(nullptr, keys, [&](Row, ItemPointer tid) { history.remove(tid); });
    history.close();
}

}  // namespace helios::catalog
