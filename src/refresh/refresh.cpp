#include "helios/refresh/refresh.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/delta/run.hpp"
#include "helios/pg/progress.hpp"
#include "helios/pg/remote.hpp"
#include "helios/refresh/choice.hpp"
#include "helios/refresh/partitions.hpp"
#include "helios/refresh/spurious.hpp"
#include "helios/refresh/structure.hpp"
#include "helios/storage/backends.hpp"

namespace helios::refresh {
namespace {

using catalog::Method;
using catalog::View;

double milliseconds_since(TimestampTz start) { return static_cast<double>(GetCurrentTimestamp() - start) / 1000; }

int64 recompute(const View& view, const delta::Program& program, bool is_new) {
    delta::Run run(program, delta::Run::Target::Stores);
    storage::prepare_to_fill(view, program.top().layout, program.keeps_states);
    const auto finish_store = [&](const delta::Stage& stage) {
        pg::report_phase("indexing");
        if (stage.kind != delta::Stage::Kind::Recompute) storage::create_indexes(stage.store, stage.layout);
        if (is_new) storage::analyze(stage.store, stage.layout, stage.outputs.size());
        pg::report_phase(&stage == &program.top() ? "finishing" : "recomputing");
    };
    pg::report_phase("recomputing");
    if (program.top().kind != delta::Stage::Kind::Recompute) {
        run.fill(finish_store);
    } else {
        delta::fill_rows(run, program.top(),
                         [&](RowSink sink) { pg::run_bulk({pg::expand_view(view.definition)}, sink); });
        run.advance();
        finish_store(program.top());
    }
    if (const catalog::Source* readers = catalog::find_source({view.storage(), true})) {
        const char* reason = format("view {} was recomputed", pg::relation_name(view.oid));
        for (const View* reader : readers->views) catalog::invalidate(*reader, reason);
    }
    return run.rows_written();
}

// The last ones stay, for readers whose snapshots are older than this refresh.
void trim_invalidations(const View& view, const catalog::Frontier& before) {
    const Vec<catalog::Invalidation> all = catalog::read_invalidations(view.oid);
    const auto is_recent = [&](catalog::Moment moment) { return !before.covers(moment); };
    const auto recent = std::ranges::count_if(all, is_recent, &catalog::Invalidation::moment);
    if (recent > 0 && recent < all.size()) catalog::trim_invalidations(view, is_recent);
}

void record(const View& view, catalog::State state, const Outcome& outcome, const char* trigger,
            TimestampTz started_at) {
    state.populated = true;
    state.refreshed_at = started_at;
    state.refresh_count++;
    state.total_ms += outcome.duration_ms;
    state.failures_in_a_row = 0;
    state.last_error = nullptr;
    if (strcmp(outcome.method, "full") == 0) {
        state.fully_refreshed_at = started_at;
        state.full_ms = outcome.duration_ms;
    } else if (outcome.reason == nullptr && outcome.changes >= kLeastMeasuredChanges) {
        state.ms_per_change = outcome.duration_ms / static_cast<double>(outcome.changes);
    }
    catalog::write_state(view.oid, state);
    catalog::add_history(
        view.oid, state,
        {started_at, outcome.duration_ms, trigger, outcome.method, outcome.reason, outcome.changes, nullptr});
    for (const catalog::SourceUse& source : view.sources) capture::prune_log(source.id);
}

struct Prepared {
    const View* view;
    const delta::Program* program;
    bool installed;
};

// Takes every lock that the refresh needs, so that its snapshot can come after them all.
Prepared prepare(Oid oid) {
    if (!lock_view(oid, true)) catalog::get_view(oid);
    for (bool installed = catalog::get_view(oid).options.filling == catalog::Filling::UnderWay;;) {
        const View& view = catalog::get_view(oid);
        const delta::Program& program = delta::program_of(view);
        if (capture::is_mid_write(program.tables)) {
            pg::fail(
                ERRCODE_OBJECT_IN_USE,
                format("cannot refresh view {} while a statement is writing to its tables", pg::relation_name(oid)),
                "Refresh it after that statement has ended.");
        }
        if (program.signature != view.signature) {
            install(view);
            installed = true;
            continue;
        }
        for (const Oid table : program.tables) LockRelationOid(table, AccessShareLock);
        LockRelationOid(view.storage(), RowExclusiveLock);
        if (view.is_immediate()) lock_out_upkeep(oid);
        if (program.valid && catalog::find_view(oid) == &view) return {&view, &program, installed};
    }
}

// The transaction's own snapshot will do unless capture began after it, or writers keep the stores.
void push_snapshot(bool must_be_latest) {
    CommandCounterIncrement();
    capture::seal_batches();
    PushCopiedSnapshot(must_be_latest ? GetLatestSnapshot() : GetTransactionSnapshot());
}

void require_latest_state(const View& view, const catalog::State& seen, const catalog::State& latest) {
    if (memcmp(&seen.tid, &latest.tid, sizeof(seen.tid)) == 0) return;
    pg::fail(ERRCODE_T_R_SERIALIZATION_FAILURE,
             format("could not refresh view {} because of a concurrent refresh", pg::relation_name(view.oid)),
             "Retry the transaction.");
}

// An old snapshot can show a deleted row beside this transaction's row with the same unique key. Joins rely on keys.
bool may_see_key_twice(const View& view, const catalog::Frontier& frontier) {
    if (!IsolationUsesXactSnapshot() || view.is_immediate()) return false;
    const capture::Pending own(view.sources, {}, nullptr);
    bool found = false;
    pg::with_latest_snapshot([&] {
        const capture::Pending unseen(view.sources, frontier, GetActiveSnapshot());
        found = std::ranges::any_of(view.sources, [&](const catalog::SourceUse& source) {
            return own.of(source.id).added > 0 && unseen.of(source.id).removed > 0;
        });
    });
    return found;
}

// Sets the outcome's method, and its reason if it has none. Returns false if the view must be installed anew.
bool bring_up_to_date(const Prepared& prepared, const Freshness& freshness,
                      const std::optional<ChangedPartitions>& changed, Outcome& outcome) {
    const delta::Program& program = *prepared.program;
    if (program.has_shards) pg::plan_by_shard();
    if (outcome.reason == nullptr && changed) {
        pg::report_phase("recomputing");
        const Reloaded reloaded = reload_stores(program, *changed, freshness);
        outcome = {"partition", reloaded.summary, outcome.changes, reloaded.rows_written, 0};
        if (reloaded.obstacle == nullptr) return true;
        outcome.reason = reloaded.obstacle;
    } else if (outcome.reason == nullptr) {
        delta::Run run(program, delta::Run::Target::Stores);
        outcome.reason = apply_changes(run, program, *freshness.pending);
        outcome.rows_written = run.rows_written();
        run.advance();
    }
    outcome.method = outcome.reason ? "full" : "incremental";
    if (outcome.reason == nullptr) return true;
    ErrorData* error =
        try_upkeep(program, [&] { outcome.rows_written = recompute(*prepared.view, program, prepared.installed); });
    UpdateActiveSnapshotCommandId();
    if (error != nullptr) forgo_stages(*prepared.view, error);
    return error == nullptr;
}

Outcome run_prepared(const Prepared& prepared, Method method, const Vec<Oid>& partitions, const char* trigger,
                     TimestampTz started_at) {
    const View& view = *prepared.view;
    const delta::Program& program = *prepared.program;
    UpdateActiveSnapshotCommandId();
    capture::seal_batches();
    const Freshness freshness = freshness_of(view, program, GetActiveSnapshot());
    catalog::State state = freshness.state.value_or(catalog::State{});
    if (IsolationUsesXactSnapshot()) require_latest_state(view, state, catalog::latest_state(view.oid));

    const std::optional<ChangedPartitions> changed = changed_partitions(view, program, freshness, method, partitions);
    Outcome outcome{"none", changed ? changed->obstacle : why_full(view, program, freshness, method),
                    freshness.pending ? freshness.pending->changes() : 0, 0, 0};
    if (outcome.reason == nullptr && !changed && outcome.changes == 0 && state.failures_in_a_row == 0) {
        return {"none", "no changes are pending", 0, 0, milliseconds_since(started_at)};
    }
    const catalog::Frontier before = std::exchange(state.frontier, catalog::Frontier::of(GetActiveSnapshot()));
    bool is_done = false;
    delta::as_owner(view, program, [&] {
        is_done = bring_up_to_date(prepared, freshness, changed, outcome);
        if (is_done && view.options.storage == catalog::Storage::Columnar && !view.is_immediate())
            compact_storage(view, program);
    });
    if (!is_done) return run(view.oid, Method::Full, trigger);
    if (outcome.reason != nullptr) trim_invalidations(view, before);
    outcome.duration_ms = milliseconds_since(started_at);
    record(view, state, outcome, trigger, started_at);
    if (!program.is_simple() && may_see_key_twice(view, state.frontier)) {
        catalog::invalidate(view, "it was refreshed under an old snapshot, beside concurrent writes");
    }
    return outcome;
}

Outcome run_together(const Vec<Oid>& views, Oid reported, Method method, const Vec<Oid>& partitions,
                     const char* trigger) {
    TimestampTz started_at = GetCurrentTimestamp();
    PushActiveSnapshot(GetTransactionSnapshot());
    bool must_be_latest = false;
    Vec<Prepared> all;
    for (const Oid view : views) {
        pg::with_progress(view, trigger, "locking", [&] { all.push(prepare(view)); });
        must_be_latest |= all.back().installed || all.back().view->is_immediate();
    }
    push_snapshot(must_be_latest);
    Outcome outcome{};
    for (const Prepared& prepared : all) {
        pg::with_progress(prepared.view->oid, trigger, "applying changes", [&] {
            const Outcome own = run_prepared(prepared, method, prepared.view->oid == reported ? partitions : Vec<Oid>{},
                                             trigger, started_at);
            if (prepared.view->oid == reported) outcome = own;
        });
        started_at = GetCurrentTimestamp();
    }
    PopActiveSnapshot();
    PopActiveSnapshot();
    return outcome;
}

}  // namespace

const char* apply_changes(delta::Run& run, const delta::Program& program, const capture::Pending& pending) {
    bool consistent = true;
    if (try_upkeep(program, [&] { consistent = run.apply(pending); }) != nullptr)
        return "applying the changes raised an error";
    return consistent ? nullptr : "the stored rows did not match the changes";
}

// The lock on the view itself keeps it from being dropped.
bool lock_view(Oid view, bool wait) {
    if (wait) LockRelationOid(view, AccessShareLock);
    return (wait || pg::try_lock(view)) && pg::lock_object(pg::LockKind::Refresh, view, 0, ExclusiveLock, wait) &&
           catalog::find_view(view) != nullptr;
}

Outcome run(Oid view, Method method, const char* trigger, const Vec<Oid>& partitions) {
    return run_together({view}, view, method, partitions, trigger);
}

void hand_over(Oid view) {
    if (IsolationUsesXactSnapshot()) {
        pg::fail(ERRCODE_ACTIVE_SQL_TRANSACTION, "a view can become or stop being immediate only at READ COMMITTED",
                 "Alter it in a transaction of its own.");
    }
    run(view, Method::Auto, "alter");
    // An older snapshot would look for its pending changes in the wrong place.
    catalog::invalidate(catalog::get_view(view), "its refresh mode changed");
    push_snapshot(true);
    catalog::State state = catalog::latest_state(view);
    state.frontier = catalog::Frontier::of(GetActiveSnapshot());
    catalog::write_state(view, state);
    PopActiveSnapshot();
}

Outcome run_cascade(Oid view, Method method, const char* trigger, const Vec<Oid>& partitions) {
    Vec<Oid> views;
    for (const View* member : in_dependency_order(family_of(catalog::get_view(view)))) views.push(member->oid);
    return run_together(views, view, method, partitions, trigger);
}

}  // namespace helios::refresh
