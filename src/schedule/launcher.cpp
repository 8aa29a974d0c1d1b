// The launcher gives workers to the databases that have work, and makes workers yield to DDL.
// It ticks while any worker runs, and otherwise sleeps until it is woken or a schedule is due.
#include <csignal>

#include "helios/pg/nodes.hpp"
#include "helios/schedule/timing.hpp"
#include "helios/schedule/worker.hpp"

extern "C" {
#include "catalog/pg_database.h"
}

namespace helios::schedule {
namespace {

// In seconds.
constexpr double kTick = 0.05;
constexpr double kHeldUp = 0.2;        // on one task, before other views get a worker of their own
constexpr double kShortestTurn = 0.2;  // before a worker makes room for another database
constexpr double kLongestStart = 10;   // before a worker is taken not to have been forked
constexpr double kBetweenComplaints = 60;

struct Listing {
    Vec<Oid> all;
    Vec<Oid> connectable;
};

Listing list_databases() {
    Listing listing;
    MemoryContext caller = CurrentMemoryContext;
    StartTransactionCommand();
    Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(catalog, 0, nullptr);
    while (HeapTuple tuple = heap_getnext(scan, ForwardScanDirection)) {
        auto* form = reinterpret_cast<Form_pg_database>(GETSTRUCT(tuple));
        in_context(caller, [&] {
            listing.all.push(form->oid);
            if (form->datallowconn && !database_is_invalid_form(form)) listing.connectable.push(form->oid);
        });
    }
    table_endscan(scan);
    table_close(catalog, AccessShareLock);
    CommitTransactionCommand();
    MemoryContextSwitchTo(caller);
    return listing;
}

// Nothing on the board survives a restart, so only a visit can tell what a database needs.
void visit_every_database() {
    for (const Oid oid : list_databases().connectable) {
        if (Database* database = entry_for(oid)) {
            ring(*database);
        } else {
            elog(WARNING, "helios_mv serves at most %d databases, and leaves out database %u", Board::kMaxDatabases,
                 oid);
        }
    }
}

// The times that workers left behind may have come from the old settings.
void reconsider_due_times() {
    with_board([] {
        for (Database& database : board->databases()) {
            if (database.due != pg::kNever) database.due = 0;
        }
    });
}

bool needs_worker(const Database& database, TimestampTz now) {
    if (!OidIsValid(database.oid) || database.closures > 0 || database.resting_until > now) return false;
    bool has_work = database.has_work(now);
    for (const Worker& worker : board->workers) {
        if (worker.database != &database) continue;
        if (worker.busy_since > seconds_after(now, -kHeldUp)) return false;
        has_work |= worker.has_other_tasks;
    }
    return has_work;
}

// The one that has gone longest without a new worker.
Database* next_in_line(TimestampTz now) {
    Database* next = nullptr;
    for (Database& database : board->databases()) {
        if ((next == nullptr || database.last_served < next->last_served) && needs_worker(database, now))
            next = &database;
    }
    return next;
}

int worker_count() { return kMaxWorkers - std::ranges::count(board->workers, nullptr, &Worker::database); }

// Dismisses the longest-serving worker that is between tasks, unless one is leaving already.
void make_room(TimestampTz now) {
    Worker* oldest = nullptr;
    for (Worker& worker : board->workers) {
        if (worker.dismissed) return;
        if (worker.process == nullptr || worker.busy_since != pg::kNever) continue;
        if (oldest == nullptr || worker.launched_at < oldest->launched_at) oldest = &worker;
    }
    if (oldest == nullptr || oldest->launched_at > seconds_after(now, -kShortestTurn)) return;
    oldest->dismissed = true;
    SetLatch(&oldest->process->procLatch);
}

void complain_of_slots(TimestampTz now) {
    static TimestampTz next_complaint = 0;
    if (now < next_complaint) return;
    next_complaint = seconds_after(now, kBetweenComplaints);
    ereport(LOG, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
            errmsg("helios_mv is waiting for a background worker slot"),
            errhint("Consider raising max_worker_processes."));
}

// Returns false if the server has no slot for it.
bool launch(Database& database, TimestampTz now) {
    BackgroundWorker process = pg::describe_worker("helios_mv worker", "helios_worker_main");
    process.bgw_main_arg = ObjectIdGetDatum(database.oid);
    if (!RegisterDynamicBackgroundWorker(&process, nullptr)) return false;
    *std::ranges::find(board->workers, nullptr, &Worker::database) = {.database = &database, .launched_at = now};
    database.last_served = now;
    return true;
}

void forget_work(Database& database, bool is_dropped) {
    database.rung = false;
    database.due = pg::kNever;
    for (Worker& worker : board->workers) {
        if (worker.database != &database) continue;
        worker.has_other_tasks = false;
        is_dropped = false;  // the entry is still in use
    }
    if (is_dropped) database.oid = InvalidOid;
}

// Returns whether to go on to the next database.
bool serve_next(TimestampTz now) {
    // A database is rung only after it is committed, so the listing has to be read after the board.
    Database* database = with_board([&] {
        Database* next = next_in_line(now);
        if (next == nullptr || worker_count() < settings.max_concurrent_refreshes) return next;
        make_room(now);
        return static_cast<Database*>(nullptr);
    });
    if (database == nullptr) return false;
    const TimestampTz reopened_at = with_board([&] { return database->reopened_at; });
    const Listing listing = list_databases();

    const bool has_slot = with_board([&] {
        if (!needs_worker(*database, now) || database->reopened_at != reopened_at) return true;
        if (!listing.connectable.contains(database->oid)) {
            forget_work(*database, !listing.all.contains(database->oid));
        } else if (!launch(*database, now)) {
            make_room(now);
            return false;
        }
        return true;
    });
    if (!has_slot) complain_of_slots(now);
    return has_slot;
}

void free_unclaimed_slots(TimestampTz now) {
    for (Worker& worker : board->workers) {
        if (worker.database == nullptr || worker.process != nullptr) continue;
        if (seconds_after(worker.launched_at, kLongestStart) < now) worker = {};
    }
}

// Read without a lock, so only a hint. Waits for virtual transactions are those of CONCURRENTLY statements,
// and only a change to a view asks for an advisory lock in the strongest mode.
bool is_waiting_ddl(const PGPROC& process) {
    const uint32 event = process.wait_event_info;
    if (event == (PG_WAIT_LOCK | LOCKTAG_VIRTUALTRANSACTION)) return true;
    if (event == (PG_WAIT_LOCK | LOCKTAG_ADVISORY) || event == (PG_WAIT_LOCK | LOCKTAG_OBJECT))
        return process.waitLockMode == AccessExclusiveLock;
    return event == (PG_WAIT_LOCK | LOCKTAG_RELATION) && process.waitLockMode >= ShareUpdateExclusiveLock;
}

Vec<int> blockers_of_ddl() {
    Vec<int> blockers;
    for (const PGPROC& process : std::span(ProcGlobal->allProcs, MaxBackends)) {
        if (!is_waiting_ddl(process)) continue;
        ArrayType* pids = DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(process.pid)));
        blockers.append(
            std::span(reinterpret_cast<int32*>(ARR_DATA_PTR(pids)), ArrayGetNItems(ARR_NDIM(pids), ARR_DIMS(pids))));
    }
    return blockers;
}

void make_workers_yield() {
    const auto is_busy = [](const Worker& worker) { return worker.busy_since != pg::kNever; };
    if (with_board([&] { return std::ranges::none_of(board->workers, is_busy); })) return;
    const Vec<int> blockers = blockers_of_ddl();
    with_board([&] {
        for (const Worker& worker : board->workers) {
            if (is_busy(worker) && blockers.contains(worker.process->pid)) interrupt(worker);
        }
    });
}

TimestampTz next_wake(TimestampTz now) {
    const TimestampTz tick = seconds_after(now, kTick);
    if (worker_count() > 0) return tick;
    if (settings.max_concurrent_refreshes == 0) return pg::kNever;
    TimestampTz wake = pg::kNever;
    for (const Database& database : board->databases()) {
        if (!OidIsValid(database.oid) || database.closures > 0) continue;
        wake = std::min(wake, std::max({database.rung ? 0 : database.due, database.resting_until, tick}));
    }
    return wake;
}

TimestampTz run_once() {
    if (pg::reload_settings_if_asked()) reconsider_due_times();
    const TimestampTz now = GetCurrentTimestamp();
    with_board([&] {
        free_unclaimed_slots(now);
        if (worker_count() > settings.max_concurrent_refreshes) make_room(now);
    });
    while (serve_next(now)) CHECK_FOR_INTERRUPTS();
    make_workers_yield();
    return with_board([&] { return next_wake(now); });
}

void run_launcher() {
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
    pg::use_background_settings();

    on_shmem_exit([](int, Datum) { with_board([] { board->launcher = nullptr; }); }, 0);
    with_board([] { board->launcher = MyLatch; });
    with_scratch_memory(visit_every_database);
    while (!ShutdownRequestPending) with_scratch_memory([] { pg::sleep_until(run_once()); });
    proc_exit(1);  // so that it is restarted, unless the server is stopping
}

}  // namespace

void register_launcher() {
    BackgroundWorker launcher = pg::describe_worker("helios_mv launcher", "helios_launcher_main");
    launcher.bgw_restart_time = 1;
    RegisterBackgroundWorker(&launcher);
}

}  // namespace helios::schedule

extern "C" PGDLLEXPORT void helios_launcher_main(Datum /*unused*/) {
    helios::pg::barrier(helios::schedule::run_launcher);
}
