#include "helios/schedule/board.hpp"

#include <csignal>

namespace helios::schedule {
namespace {

constexpr const char* kName = "helios_mv workers";

shmem_request_hook_type next_request_hook = nullptr;
shmem_startup_hook_type next_startup_hook = nullptr;

void reserve_board() {
    if (next_request_hook != nullptr) next_request_hook();
    RequestAddinShmemSpace(sizeof(Board));
    RequestNamedLWLockTranche(kName, 1);
}

void attach_board() {
    if (next_startup_hook != nullptr) next_startup_hook();
    bool found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    board = static_cast<Board*>(ShmemInitStruct(kName, sizeof(Board), &found));
    if (!found) {
        new (board) Board;
        board->lock = &GetNamedLWLockTranche(kName)->lock;
    }
    LWLockRelease(AddinShmemInitLock);
}

// A busy worker looks at the board when it has finished, and the launcher watches it meanwhile.
void wake_for(const Database& database) {
    for (const Worker& worker : board->workers) {
        if (worker.database != &database || worker.process == nullptr || worker.busy_since != pg::kNever) continue;
        SetLatch(&worker.process->procLatch);
        return;
    }
    if (std::ranges::count(board->workers, &database, &Worker::database) == 0) board->wake_launcher();
}

}  // namespace

Board* board = nullptr;

void request_board() {
    next_request_hook = std::exchange(shmem_request_hook, reserve_board);
    next_startup_hook = std::exchange(shmem_startup_hook, attach_board);
}

Database* Board::entry_for(Oid database) {
    const std::span<Database> used = databases();
    if (const auto found = std::ranges::find(used, database, &Database::oid); found != used.end()) return &*found;

    const auto index = std::ranges::find(used, InvalidOid, &Database::oid) - used.begin();
    if (index == kMaxDatabases) return nullptr;
    if (index == database_count) database_count++;
    return new (&database_slots[index]) Database{.oid = database};
}

void Board::wake_launcher() const {
    if (launcher != nullptr) SetLatch(launcher);
}

void ring(Database& database) {
    // The caller's commit must be visible to a worker that clears the flag after this read.
    pg_memory_barrier();
    if (database.rung || database.rung.exchange(true)) return;
    with_board([&] { wake_for(database); });
}

void interrupt(const Worker& worker) {
    if (worker.process != nullptr) kill(worker.process->pid, SIGUSR2);
}

}  // namespace helios::schedule
