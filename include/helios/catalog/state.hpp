// How far each view has got and how its refreshes went. Unlike the list of views, this is read under a snapshot.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::catalog {

// The snapshot of a refresh: the changes that it covers are in the stores.
struct Frontier {
    uint64 horizon = 0;   // no transaction from here on is covered
    Vec<uint64> running;  // nor these earlier ones
    Moment refresher{};   // the refresh's own transaction is covered up to this command

    static Frontier of(Snapshot snapshot);

    // For a reader whose transaction has written nothing.
    static Frontier seen_by(Snapshot snapshot);
    bool covers(Moment moment) const;

    // Whether it covers commits that `snapshot` does not see.
    bool is_ahead_of(Snapshot snapshot) const;
    bool is_own() const;
};

struct State {
    Frontier frontier;
    bool populated = false;
    TimestampTz refreshed_at = 0;
    TimestampTz fully_refreshed_at = 0;
    int64 refresh_count = 0;
    double total_ms = 0;
    double full_ms = 0;        // of the last full refresh
    double ms_per_change = 0;  // of recent incremental refreshes; 0 if unknown
    int64 failure_count = 0;
    int32 failures_in_a_row = 0;
    TimestampTz failed_at = 0;
    const char* last_error = nullptr;

    ItemPointerData tid{};
};

// Nothing if the snapshot is older than the view.
std::optional<State> read_state(Oid view, Snapshot snapshot);
State latest_state(Oid view);

// The caller holds the view's refresh lock.
void write_state(Oid view, const State& state);

struct HistoryEntry {
    TimestampTz started_at;
    double duration_ms;
    const char* trigger;
    const char* method;
    const char* reason;
    int64 changes;
    const char* error;
};

// Keeps the view's last hundred entries. `state` already counts this one.
void add_history(Oid view, const State& state, const HistoryEntry& entry);

}  // namespace helios::catalog
