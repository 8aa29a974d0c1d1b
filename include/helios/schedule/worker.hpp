// The processes: one launcher for the server, and workers that come and go in each database.
#pragma once

#include "helios/schedule/board.hpp"

namespace helios::schedule {

void register_launcher();

// Wakes workers after commits, and keeps them out of the way of statements on whole databases.
void install_hooks();

// Asks for a round in this database once the transaction commits.
void ring_at_commit();

// Keeps workers out until reopen_databases(), as the transaction ends. The statement itself waits for a straggler.
void close_database(const char* name, bool to_copy = false);
void reopen_databases();

// Tells workers that this session may be about to fill the views that await their rows.
void note_loading();

// The rest is for use inside a worker.

struct TaskResult {
    enum class Kind : uint8_t { Done, Yielded, Failed };

    Kind kind;
    ErrorData* error;
};

// Runs `work` in a transaction that gives way to DDL and is cancelled after helios.refresh_timeout.
TaskResult run_task(Fn<void()> work);

// Says in pg_stat_activity what the present task is.
void report_task(const char* action, Oid relation);

struct Round {
    TimestampTz due = pg::kNever;  // when the next is needed even if nothing commits
    bool has_views = false;
};

// Refreshes each view that needs it. `last_commit` is roughly when one last asked for a round.
Round refresh_views(TimestampTz last_commit);

// Says whether other views wait behind the present task, so that the launcher can send help.
void report_other_tasks(bool waiting);

// Returns the error that kept the failure from being recorded, or null.
const ErrorData* record_failure(Oid oid, const char* trigger, TimestampTz started_at, const char* message);

// Records the failures that users' sessions have left on the board. Returns false if one has to wait for its view.
bool record_manual_failures();

// Whether a restore, or a statement that fills a new view, is under way in this database.
bool is_being_loaded();

// Drops the backlogs that have outgrown a recomputation.
void cap_backlogs();

// Vacuums the extension's tables and the stores that have churned, and analyzes them too if `analyze` is set.
void tidy_tables(bool analyze);

}  // namespace helios::schedule
