#include "helios/pg/shared.hpp"

namespace helios::pg {
namespace {

struct Reservation {
    const char* name;
    size_t (*size)();
    void (*attach)(void*, bool);
};

Vec<Reservation> reservations;
shmem_request_hook_type next_request = nullptr;
shmem_startup_hook_type next_startup = nullptr;

void request_all() {
    if (next_request != nullptr) next_request();
    for (const Reservation& reservation : reservations) RequestAddinShmemSpace(reservation.size());
}

void attach_all() {
    if (next_startup != nullptr) next_startup();
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    for (const Reservation& reservation : reservations) {
        bool found = false;
        void* memory = ShmemInitStruct(reservation.name, reservation.size(), &found);
        if (!found) memset(memory, 0, reservation.size());
        reservation.attach(memory, !found);
    }
    LWLockRelease(AddinShmemInitLock);
}

}  // namespace

void reserve_shared(const char* name, size_t (*size)(), void (*attach)(void*, bool)) {
    if (reservations.empty()) {
        next_request = std::exchange(shmem_request_hook, request_all);
        next_startup = std::exchange(shmem_startup_hook, attach_all);
    }
    in_context(TopMemoryContext, [&] { reservations.push({name, size, attach}); });
}

}  // namespace helios::pg
