// Keeping immediate views, just before a writer commits.
//
// Locks come in one order: tables, then views, and within a view its refresh lock, sources and groups. Snapshots come
// after them, so they see every earlier writer that the view's rows reflect, and no other.
//
// Where a view is linear in a source, the writers of that source hold the other sources still and wait for each
// other only by group. Any other writer locks the whole view.
#include "helios/refresh/refresh.hpp"

namespace helios::refresh {
namespace {

using catalog::View;

// The parts of a view's upkeep lock.
constexpr uint32 kAllGroups = 0;
constexpr uint32 kFirstSource = 1;

void lock_part(Oid view, uint32 part, LOCKMODE mode) { pg::lock_object(pg::LockKind::Upkeep, view, part, mode, true); }

// These two modes conflict with each other, but neither with itself.
void lock_sources(const View& view, catalog::SourceId written) {
    for (int i = 0; i < view.sources.size(); i++)
        lock_part(view.oid, kFirstSource + i, view.sources[i].id == written ? RowExclusiveLock : ShareLock);
}

void lock_groups(Oid view, const std::optional<Vec<uint64>>& hashes) {
    lock_part(view, kAllGroups, hashes ? RowExclusiveLock : ExclusiveLock);
    if (!hashes) return;
    Vec<uint32> groups;
    for (const uint64 hash : *hashes) groups.push(static_cast<uint32>(hash));
    std::ranges::sort(groups);
    for (const uint32 group : groups) pg::lock_object(pg::LockKind::Group, view, group, ExclusiveLock, true);
}

// The state matters only after an invalidation, or a refresh in this transaction.
catalog::Frontier frontier_of(const View& view) {
    const bool matters =
        !view.invalidations.empty() || pg::holds_object_lock(pg::LockKind::Refresh, view.oid, ExclusiveLock);
    return matters ? catalog::latest_state(view.oid).frontier : catalog::Frontier{};
}

bool is_invalidated(const View& view, const catalog::Frontier& frontier) {
    return !std::ranges::all_of(view.invalidations,
                                [&](const catalog::Invalidation& event) { return frontier.covers(event.moment); });
}

void give_up(Oid oid, const char* reason) {
    lock_part(oid, kAllGroups, RowExclusiveLock);
    if (const View* view = catalog::find_view(oid)) catalog::invalidate(*view, reason);
}

// A view that cannot be recomputed must not stop the commit. It stays stale, and the worker tries again.
void recompute(const View& view, catalog::Method method = catalog::Method::Full) {
    const ErrorData* error = pg::attempt([&] { run(view.oid, method, "commit"); });
    if (error == nullptr) return;
    if (error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED) ReThrowError(const_cast<ErrorData*>(error));
    give_up(view.oid, "recomputing it failed");
}

std::optional<catalog::SourceId> only_linear_source(const View& view, const delta::Program& program,
                                                    const capture::Pending& pending) {
    for (const catalog::SourceUse& source : view.sources) {
        if (pending.of(source.id).changes == pending.changes() && program.is_linear_in(source.id)) return source.id;
    }
    return std::nullopt;
}

// Returns false if the list of views changed while it waited, and nothing was done.
bool apply_own_changes(const View& view, const delta::Program& program, const capture::Pending& pending) {
    bool is_current = true;
    int snapshots = 0;
    const auto after_locks = [&] {
        PushCopiedSnapshot(GetLatestSnapshot());
        snapshots++;
        return is_current = catalog::find_view(view.oid) == &view;
    };
    const auto lock = [&](const std::optional<Vec<uint64>>& hashes) {
        if (hashes && hashes->empty()) return true;
        lock_groups(view.oid, hashes);
        return after_locks();
    };
    const delta::Run::WriteGate gate(lock);
    const std::optional<catalog::SourceId> linear = only_linear_source(view, program, pending);
    if (!linear) lock_out_upkeep(view.oid);
    if (linear && !program.is_simple()) lock_sources(view, *linear);
    const char* failure = nullptr;
    if (program.is_simple() || after_locks()) {
        delta::as_owner(view, program, [&] {
            delta::Run run(program, delta::Run::Target::Stores);
            if (!linear) failure = apply_changes(run, program, pending);
            if (linear && !run.apply(pending, &gate)) failure = "the stored rows did not match the changes";
        });
    }
    for (; snapshots > 0; snapshots--) PopActiveSnapshot();
    CommandCounterIncrement();
    if (failure == nullptr) return is_current;
    // Waiting for a wider lock than those already held could deadlock.
    if (!linear && lock_view(view.oid, false)) {
        recompute(view);
    } else {
        catalog::invalidate(view, failure);
    }
    return is_current;
}

// A view that this transaction did not make stale is a worker's to heal: a writer could deadlock with another in
// reinstalling it, and would pay at every commit for one that cannot be recomputed. Returns false if it is healed.
bool leave_stale(const View& view, const delta::Program& program) {
    lock_out_upkeep(view.oid);
    if (catalog::find_view(view.oid) != &view) return false;
    if (is_invalidated(view, frontier_of(view))) return true;
    if (program.signature == view.signature) return false;
    catalog::invalidate(view, "its definition or its tables changed");
    return true;
}

bool is_recomputed(const View& view, const delta::Program& program) {
    return !program.is_incremental() || view.options.method == catalog::Method::Full;
}

void keep_up(Oid oid, bool was_invalidated_here) {
    for (const View* view = catalog::find_view(oid); view != nullptr && view->signature != 0;
         view = catalog::find_view(oid)) {
        const delta::Program& program = delta::program_of(*view);
        const catalog::Frontier frontier = frontier_of(*view);
        const capture::Pending pending(view->sources, frontier, nullptr);
        const bool stale = program.signature != view->signature || is_invalidated(*view, frontier);
        if (!stale && pending.changes() == 0) return;
        if (stale && was_invalidated_here) return recompute(*view, catalog::Method::Auto);
        if (stale && leave_stale(*view, program)) return;
        if (stale) continue;
        if (is_recomputed(*view, program)) return recompute(*view);
        if (apply_own_changes(*view, program, pending)) return;
    }
}

// With the immediate views that read their stored rows in turn.
Vec<const View*> affected_views(const Vec<Oid>& invalidated) {
    Vec<const View*> views;
    const auto add_readers = [&](catalog::SourceId id) {
        const catalog::Source* source = catalog::find_source(id);
        for (int i = 0; source != nullptr && i < source->views.size(); i++) {
            if (source->views[i]->is_immediate()) views.push_unique(source->views[i]);
        }
    };
    for (const Oid oid : invalidated) {
        if (const View* view = catalog::find_view(oid); view != nullptr && view->is_immediate())
            views.push_unique(view);
    }
    for (const catalog::SourceId source : capture::changed_sources()) add_readers(source);
    // The list grows meanwhile.
    for (int next = 0; next < views.size();) add_readers({views[next++]->storage(), true});
    return in_dependency_order({views.begin(), views.end()});
}

// A recomputation also locks the view.
bool try_locks(const View& view, bool was_invalidated_here) {
    const delta::Program* program = delta::try_program_of(view);
    if (program == nullptr) return false;
    if ((was_invalidated_here || is_recomputed(view, *program)) && !pg::try_lock(view.oid)) return false;
    return program->is_simple() || std::ranges::all_of(program->tables, pg::try_lock);
}

// DDL may hold the view or one of its tables, and be waiting for this writer. Queueing behind it would be a deadlock.
bool lock_patiently(const View& view, bool was_invalidated_here) {
    constexpr int kPauseMs = 5;
    for (int waited = 0; waited <= DeadlockTimeout; waited += kPauseMs) {
        if (try_locks(view, was_invalidated_here)) return true;
        pg_usleep(kPauseMs * 1000L);
        CHECK_FOR_INTERRUPTS();
    }
    return false;
}

void before_commit(const Vec<Oid>& invalidated) {
    const Vec<const View*> views = affected_views(invalidated);
    Vec<const View*> blocked;
    for (const View* view : views) {
        if (!lock_patiently(*view, invalidated.contains(view->oid))) blocked.push(view);
    }
    for (const View* view : views) {
        if (blocked.contains(view)) {
            give_up(view->oid, "it or one of its tables was locked when a writer committed");
        } else {
            withholding_rows(*view, [&] { keep_up(view->oid, invalidated.contains(view->oid)); });
        }
    }
}

}  // namespace

// Every writer takes one of these two, in some mode.
void lock_out_upkeep(Oid view) {
    lock_part(view, kFirstSource, ExclusiveLock);
    lock_part(view, kAllGroups, ExclusiveLock);
}

void install_immediate_upkeep() { capture::listener.before_commit = before_commit; }

}  // namespace helios::refresh
