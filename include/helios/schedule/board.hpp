// The shared memory through which writers, the launcher and the workers tell each other of work.
#pragma once

#include <atomic>

#include "helios/pg/process.hpp"
#include "helios/schedule/settings.hpp"

namespace helios::schedule {

inline constexpr int64 kMinBacklogCheck = 10000;

// An entry lasts as long as its database, so a process may keep a pointer to its own database's.
struct Database {
    Oid oid = InvalidOid;

    // Writers use these without the lock.
    std::atomic<bool> rung = false;  // something has committed since a worker last began a round
    std::atomic<int64> logged = 0;   // changes since backlogs were last checked
    std::atomic<int64> backlog_check = kMinBacklogCheck;

    TimestampTz due = pg::kNever;  // when a round is needed even if nothing commits
    TimestampTz last_rung = 0;     // as a worker noticed it
    TimestampTz last_served = 0;   // when it was last given a worker
    TimestampTz resting_until = 0;
    TimestampTz reopened_at = 0;
    int closures = 0;           // statements that need it free of workers
    TimestampTz loaded_at = 0;  // when a restore was last seen at work

    bool has_work(TimestampTz now) const { return rung || due <= now; }
};

struct Worker {
    Database* database = nullptr;  // null in a free slot
    PGPROC* process = nullptr;     // null until it has started
    TimestampTz launched_at = 0;
    TimestampTz busy_since = pg::kNever;  // on its present task
    bool has_other_tasks = false;
    bool dismissed = false;
};

// A refresh that failed in a user's transaction, and so could not record that itself.
struct Failure {
    Oid database = InvalidOid;  // invalid in a free slot
    Oid view = InvalidOid;
    TimestampTz started_at = 0;
    std::array<char, 1024> message{};
};

struct Board {
    static constexpr int kMaxDatabases = 10000;

    LWLock* lock = nullptr;
    Latch* launcher = nullptr;
    std::array<Worker, kMaxWorkers> workers;
    std::array<Failure, 64> failures;
    std::array<int, 256> loaders{};  // the latest processes to take part in a restore
    int database_count = 0;
    std::array<Database, kMaxDatabases> database_slots;

    std::span<Database> databases() { return {database_slots.data(), static_cast<size_t>(database_count)}; }

    // Adds the entry if it is missing. Null if there is no room.
    Database* entry_for(Oid database);
    void wake_launcher() const;
};

extern Board* board;
void request_board();

// Everything on the board that is not atomic is read and written through this. `work` must not raise errors.
template <typename Work>
auto with_board(Work work) {
    LWLockAcquire(board->lock, LW_EXCLUSIVE);
    if constexpr (std::is_void_v<decltype(work())>) {
        work();
        LWLockRelease(board->lock);
    } else {
        auto result = work();
        LWLockRelease(board->lock);
        return result;
    }
}

// Board::entry_for(), for a caller that does not hold the lock.
inline Database* entry_for(Oid database) {
    return with_board([&] { return board->entry_for(database); });
}

// Asks for a round in the database. It is one read of shared memory when that has been asked for already.
void ring(Database& database);

// Makes the worker roll back what it is doing, without counting that as a failure. The caller holds the lock.
void interrupt(const Worker& worker);

}  // namespace helios::schedule
