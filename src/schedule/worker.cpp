// A worker serves one database in rounds, and leaves when it has been idle for a while.
#include "helios/schedule/worker.hpp"

#include <csignal>

#include "helios/pg/table.hpp"
#include "helios/schedule/timing.hpp"

namespace helios::schedule {
namespace {

// In seconds.
constexpr double kPause = 0.03;  // between rounds, so that each takes in many commits
constexpr double kLinger = 3;
constexpr double kRestAfterDeath = 1;
constexpr double kBetweenVacuums = 2;
constexpr double kBetweenAnalyses = 60;

Worker* self = nullptr;
TimeoutId task_timer = MAX_TIMEOUTS;
volatile sig_atomic_t in_task = false;
volatile sig_atomic_t was_interrupted = false;
volatile sig_atomic_t timed_out = false;

// Whether this worker has taken work off the board, or was started for some, and has yet to say what is left.
bool owes_round = true;

void cancel_task(volatile sig_atomic_t& cause) {
    if (in_task) {
        cause = true;
        QueryCancelPending = true;
        InterruptPending = true;
    }
    SetLatch(MyLatch);
}

bool is_dismissed() {
    return with_board([] { return self->dismissed; });
}

// The last round's due time came from the old settings. The launcher cannot dismiss a worker that is just starting.
void follow_settings() {
    if (pg::reload_settings_if_asked()) owes_round = true;
    if (settings.max_concurrent_refreshes == 0) with_board([] { self->dismissed = true; });
}

// Runs after the process has left the database, because it is registered before connecting.
void release_slot(int exit_code, Datum /*unused*/) {
    with_board([&] {
        if (owes_round) self->database->due = 0;
        if (exit_code != 0) self->database->resting_until = seconds_after(GetCurrentTimestamp(), kRestAfterDeath);
        *self = {};
        board->wake_launcher();
    });
}

// The slot is gone if the database was closed meanwhile.
Worker* claim_slot(Oid database) {
    for (Worker& worker : board->workers) {
        if (worker.database == nullptr || worker.database->oid != database || worker.process != nullptr) continue;
        worker.process = MyProc;
        return &worker;
    }
    return nullptr;
}

void connect(Oid database) {
    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
    pg::use_background_settings();
    task_timer = RegisterTimeout(USER_TIMEOUT, [] { cancel_task(timed_out); });

    // A refresh that a crash takes back is simply done again.
    SetConfigOption("synchronous_commit", "off", PGC_SUSET, PGC_S_OVERRIDE);

    // A worker gives up a wait long before anyone checks for a deadlock.
    SetConfigOption("lock_timeout", format("{}", std::clamp(DeadlockTimeout / 4, 1, 250)), PGC_SUSET, PGC_S_OVERRIDE);
}

void become_idle() {
    with_board([] { self->busy_since = pg::kNever; });
    pgstat_report_activity(STATE_IDLE, nullptr);
    pgstat_report_stat(false);
}

bool take_work(TimestampTz now) {
    Database& database = *self->database;
    if (!owes_round && !database.has_work(now)) return false;
    if (database.rung.exchange(false)) database.last_rung = now;
    database.due = pg::kNever;
    return owes_round = true;
}

// The longer a check takes, the more changes go by before the next: it costs about a microsecond for each.
void check_backlogs() {
    Database& database = *self->database;
    if (database.logged < database.backlog_check) return;
    database.logged = 0;
    const TimestampTz start = GetCurrentTimestamp();
    cap_backlogs();
    database.backlog_check = std::max(kMinBacklogCheck, GetCurrentTimestamp() - start);
}

// Returns whether the database has any views.
bool run_round() {
    const bool has_failures_left = !record_manual_failures();
    Round round = refresh_views(with_board([] { return self->database->last_rung; }));
    if (has_failures_left) round.due = 0;
    check_backlogs();
    with_board([&] {
        self->database->due = std::min(self->database->due, round.due);
        owes_round = self->dismissed;  // which may have cut the round short
    });
    return round.has_views;
}

class Housekeeper {
public:
    void work_if_due() {
        if (GetCurrentTimestamp() >= next_vacuum_) work(GetCurrentTimestamp() >= next_analysis_);
    }

    // Takes at most a twentieth of the time, even when an old snapshot keeps it from achieving anything.
    void work(bool analyze) {
        const TimestampTz start = GetCurrentTimestamp();
        pgstat_report_stat(true);
        tidy_tables(analyze);
        const TimestampTz end = GetCurrentTimestamp();
        next_vacuum_ = std::max(seconds_after(end, kBetweenVacuums), end + 20 * (end - start));
        if (analyze) next_analysis_ = seconds_after(end, kBetweenAnalyses);
    }

private:
    TimestampTz next_vacuum_ = seconds_after(GetCurrentTimestamp(), kBetweenVacuums);
    TimestampTz next_analysis_ = next_vacuum_;
};

// Takes the next round off the board. Returns false if it is time to leave instead.
bool await_work(TimestampTz not_before) {
    const TimestampTz leave_at = seconds_after(GetCurrentTimestamp(), kLinger);
    for (follow_settings(); !is_dismissed(); follow_settings()) {
        const TimestampTz now = GetCurrentTimestamp();
        if (now < not_before) {
            pg::sleep_until(not_before);
            continue;
        }
        if (with_board([&] { return take_work(now); })) return true;
        if (now >= leave_at) break;
        pg::sleep_until(std::min(leave_at, with_board([] { return self->database->due; })));
    }
    return false;
}

void serve() {
    Housekeeper housekeeper;
    bool has_views = true;
    TimestampTz not_before = 0;
    while (has_views && await_work(not_before)) {
        with_scratch_memory([&] {
            has_views = run_round();
            not_before = seconds_after(GetCurrentTimestamp(), kPause);
            housekeeper.work_if_due();
        });
        become_idle();
    }
    if (has_views && !is_dismissed()) housekeeper.work(true);
}

void run_worker(Oid database) {
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, die);
    pqsignal(SIGUSR2, [](int) { cancel_task(was_interrupted); });
    self = with_board([&] { return claim_slot(database); });
    if (self == nullptr) return;
    on_shmem_exit(release_slot, 0);
    BackgroundWorkerUnblockSignals();
    connect(database);
    serve();
}

bool is_yield(const ErrorData& error) {
    return (was_interrupted && error.sqlerrcode == ERRCODE_QUERY_CANCELED) ||
           error.sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE || error.sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
}

}  // namespace

TaskResult run_task(Fn<void()> work) {
    const bool dismissed = with_board([] {
        self->busy_since = GetCurrentTimestamp();
        return self->dismissed;
    });
    if (dismissed) return {TaskResult::Kind::Yielded, nullptr};

    was_interrupted = false;
    timed_out = false;
    ErrorData* error = pg::try_transaction([&] {
        in_task = true;
        if (settings.refresh_timeout > 0) enable_timeout_after(task_timer, std::ceil(settings.refresh_timeout * 1000));
        work();
    });
    in_task = false;
    disable_timeout(task_timer, false);
    QueryCancelPending = false;

    if (error == nullptr) return {TaskResult::Kind::Done, nullptr};
    if (timed_out && error->sqlerrcode == ERRCODE_QUERY_CANCELED) {
        error->message = format("canceled after helios.refresh_timeout ({:g} s)", settings.refresh_timeout);
    }
    return {!timed_out && is_yield(*error) ? TaskResult::Kind::Yielded : TaskResult::Kind::Failed, error};
}

void report_task(const char* action, Oid relation) {
    pgstat_report_activity(STATE_RUNNING, format("{} {}", action, pg::relation_name(relation)));
}

void report_other_tasks(bool waiting) {
    with_board([&] { self->has_other_tasks = waiting; });
}

}  // namespace helios::schedule

extern "C" PGDLLEXPORT void helios_worker_main(Datum database) {
    helios::pg::barrier([&] { helios::schedule::run_worker(DatumGetObjectId(database)); });
}
