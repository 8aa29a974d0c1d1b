#include "helios/rewrite/stats.hpp"

#include "helios/catalog/view.hpp"

namespace helios::rewrite {
namespace {

constexpr const char* kName = "helios_mv rewrite counters";
constexpr int kCapacity = 16384;
constexpr int kCounters = static_cast<int>(Counter::CostSaved) + 1;

// Costs are counted in hundredths, so that they too can be added atomically.
constexpr double kCostScale = 100;
constexpr double kLargestCost = 1e12;

// A database's totals have no view.
struct Key {
    Oid database;
    Oid view;
};

struct Entry {
    Key key;
    std::array<pg_atomic_uint64, kCounters> counters;

    pg_atomic_uint64* operator[](Counter counter) { return &counters[static_cast<int>(counter)]; }
};

HTAB* entries = nullptr;
LWLock* lock = nullptr;
shmem_request_hook_type next_request = nullptr;
shmem_startup_hook_type next_startup = nullptr;

void request_memory() {
    if (next_request != nullptr) next_request();
    RequestAddinShmemSpace(hash_estimate_size(kCapacity, sizeof(Entry)));
    RequestNamedLWLockTranche(kName, 1);
}

void attach_memory() {
    if (next_startup != nullptr) next_startup();
    HASHCTL control{};
    control.keysize = sizeof(Key);
    control.entrysize = sizeof(Entry);
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    entries = ShmemInitHash(kName, kCapacity, kCapacity, &control, HASH_ELEM | HASH_BLOBS);
    lock = &GetNamedLWLockTranche(kName)->lock;
    LWLockRelease(AddinShmemInitLock);
}

// `test` may read the catalogs, so it runs without the lock.
void remove_entries(Fn<bool(Key)> test) {
    Vec<Key> keys;
    HASH_SEQ_STATUS scan;
    LWLockAcquire(lock, LW_SHARED);
    hash_seq_init(&scan, entries);
    while (const auto* entry = static_cast<Entry*>(hash_seq_search(&scan))) keys.push(entry->key);
    LWLockRelease(lock);

    keys.erase_if([&](Key key) { return !test(key); });
    LWLockAcquire(lock, LW_EXCLUSIVE);
    for (const Key& key : keys) hash_search(entries, &key, HASH_REMOVE, nullptr);
    LWLockRelease(lock);
}

bool is_dropped(Key key) {
    if (key.database != MyDatabaseId) return !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(key.database));
    return OidIsValid(key.view) && catalog::find_view(key.view) == nullptr;
}

bool visit_entry(Oid view, Fn<void(Entry&)> visit) {
    const Key key{MyDatabaseId, view};
    LWLockAcquire(lock, LW_SHARED);
    auto* entry = static_cast<Entry*>(hash_search(entries, &key, HASH_FIND, nullptr));
    if (entry != nullptr) visit(*entry);
    LWLockRelease(lock);
    return entry != nullptr;
}

bool add_entry(Oid view) {
    const Key key{MyDatabaseId, view};
    LWLockAcquire(lock, LW_EXCLUSIVE);
    const bool has_room = hash_get_num_entries(entries) < kCapacity;
    bool found = false;
    auto* entry = static_cast<Entry*>(hash_search(entries, &key, has_room ? HASH_ENTER : HASH_FIND, &found));
    if (entry != nullptr && !found) {
        for (pg_atomic_uint64& counter : entry->counters) pg_atomic_init_u64(&counter, 0);
    }
    LWLockRelease(lock);
    return entry != nullptr;
}

// A full table drops what no longer exists; a view that still finds no room goes uncounted.
void add(Oid view, Counter counter, int64 amount) {
    const auto increase = [&](Entry& entry) { pg_atomic_fetch_add_u64(entry[counter], amount); };
    if (visit_entry(view, increase)) return;
    if (add_entry(view)) {
        visit_entry(view, increase);
    } else {
        remove_entries([](Key key) { return is_dropped(key); });
    }
}

int64 read(Oid view, Counter counter) {
    uint64 value = 0;
    visit_entry(view, [&](Entry& entry) { value = pg_atomic_read_u64(entry[counter]); });
    return static_cast<int64>(value);
}

Datum count_of(Oid view, Counter counter) { return Int64GetDatum(read(view, counter)); }

Datum cost_saved_by(Oid view) { return Float8GetDatum(read(view, Counter::CostSaved) / kCostScale); }

Datum result_row(FunctionCallInfo fcinfo, const Vec<Datum>& values) {
    TupleDesc description = nullptr;
    get_call_result_type(fcinfo, nullptr, &description);
    return HeapTupleGetDatum(heap_form_tuple(description, values.begin(), make_array<bool>(values.size())));
}

}  // namespace

void count(Counter counter) { add(InvalidOid, counter, 1); }

void count_mention(Oid view) { add(view, Counter::Mentions, 1); }

void count_use(const Vec<Oid>& views, Cost cost_saved) {
    const auto saved = static_cast<int64>(std::clamp(cost_saved, 0.0, kLargestCost) * kCostScale);
    add(InvalidOid, Counter::CostSaved, saved);
    for (const Oid view : views) {
        add(view, Counter::Uses, 1);
        add(view, Counter::CostSaved, saved / views.size());
    }
}

void install_stats() {
    next_request = std::exchange(shmem_request_hook, request_memory);
    next_startup = std::exchange(shmem_startup_hook, attach_memory);
}

HELIOS_FUNCTION(helios_view_hits) {
    const Oid view = PG_GETARG_OID(0);
    return result_row(fcinfo, {count_of(view, Counter::Uses), cost_saved_by(view), count_of(view, Counter::Mentions)});
}

HELIOS_FUNCTION(helios_rewrite_counters) {
    return result_row(fcinfo, {count_of(InvalidOid, Counter::Queries), count_of(InvalidOid, Counter::Rewrites),
                               count_of(InvalidOid, Counter::NoMatch), cost_saved_by(InvalidOid),
                               count_of(InvalidOid, Counter::CacheHits), count_of(InvalidOid, Counter::CacheMisses)});
}

HELIOS_FUNCTION(helios_reset_rewrite_stats) {
    remove_entries([](Key key) { return key.database == MyDatabaseId; });
    PG_RETURN_VOID();
}

}  // namespace helios::rewrite
