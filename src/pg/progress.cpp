#include "helios/pg/progress.hpp"

#include "helios/pg/shared.hpp"

namespace helios::pg {
namespace {

// One for each backend, which alone writes it. The pid of an idle one is 0.
struct Slot {
    slock_t lock;
    Progress progress;
    pg_atomic_uint64 rows_done;
};

Slot* slots = nullptr;
Slot* active = nullptr;

size_t memory_size() { return mul_size(MaxBackends, sizeof(Slot)); }

void attach_memory(void* memory, bool is_new) {
    slots = static_cast<Slot*>(memory);
    for (int i = 0; is_new && i < MaxBackends; i++) {
        SpinLockInit(&slots[i].lock);
        slots[i].progress = {};
        pg_atomic_init_u64(&slots[i].rows_done, 0);
    }
}

void publish(const Progress& progress) {
    SpinLockAcquire(&active->lock);
    active->progress = progress;
    SpinLockRelease(&active->lock);
}

void withdraw() {
    if (active != nullptr) publish({});
    active = nullptr;
}

NameData as_name(const char* text) {
    NameData name;
    namestrcpy(&name, text ? text : "");
    return name;
}

}  // namespace

// A refresh that a function starts within another counts as part of that one.
void with_progress(Oid view, const char* trigger, const char* phase, Fn<void()> work) {
    if (active != nullptr) return work();
    static bool withdraws_at_exit = false;
    if (!std::exchange(withdraws_at_exit, true)) before_shmem_exit([](int, Datum) { withdraw(); }, 0);

    const Progress progress{.pid = MyProcPid,
                            .database = MyDatabaseId,
                            .user = GetUserId(),
                            .view = view,
                            .schema = as_name(get_namespace_name(get_rel_namespace(view))),
                            .name = as_name(get_rel_name(view)),
                            .trigger = as_name(trigger),
                            .phase = as_name(phase),
                            .started_at = GetCurrentTimestamp(),
                            .rows_done = 0};
    active = &slots[MyProc - ProcGlobal->allProcs];
    pg_atomic_write_u64(&active->rows_done, 0);
    publish(progress);
    finally(work, [] { withdraw(); });
}

void report_phase(const char* phase) {
    if (active == nullptr) return;
    Progress progress = active->progress;
    progress.phase = as_name(phase);
    publish(progress);
}

void report_row() {
    if (active != nullptr) pg_atomic_write_u64(&active->rows_done, pg_atomic_read_u64(&active->rows_done) + 1);
}

Vec<Progress> running_refreshes() {
    Vec<Progress> running;
    for (Slot& slot : std::span(slots, MaxBackends)) {
        SpinLockAcquire(&slot.lock);
        Progress progress = slot.progress;
        SpinLockRelease(&slot.lock);
        progress.rows_done = static_cast<int64>(pg_atomic_read_u64(&slot.rows_done));
        if (progress.pid != 0 && progress.database == MyDatabaseId) running.push(progress);
    }
    return running;
}

void request_progress_memory() { reserve_shared("helios_mv progress", memory_size, attach_memory); }

}  // namespace helios::pg
