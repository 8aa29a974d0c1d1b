// A hash table with a list in order of use. Any change to a view, or DDL on a relation that an entry depends on,
// empties it.
#include "helios/rewrite/cache.hpp"

#include "helios/catalog/view.hpp"
#include "helios/pg/statement.hpp"
#include "helios/pg/watch.hpp"
#include "helios/rewrite/settings.hpp"

namespace helios::rewrite {
namespace {

constexpr Size kMostBytes = Size{64} * 1024 * 1024;

struct Entry {
    uint64 hash;
    dlist_node recency;
    MemoryContext memory;
    Size bytes;
    TimestampTz created_at;
    Query* statement;
    Finding* finding;
};

struct Cache {
    MemoryContext memory = nullptr;
    HTAB* entries = nullptr;
    HTAB* relations = nullptr;
    dlist_head by_recency{};
    Size bytes = 0;
    uint64 epoch = 0;
};

Cache cache;
uint64 catalog_changes = 0;

// DDL on a relation that is not yet known to matter. A search that it overlaps may have relied on that relation.
uint64 other_changes = 0;

void watch_catalogs() {
    static bool watching = false;
    if (std::exchange(watching, true)) return;
    pg::watch_relations([](Datum, Oid relid) {
        const bool matters =
            !OidIsValid(relid) || (cache.relations && hash_search(cache.relations, &relid, HASH_FIND, nullptr));
        (matters ? catalog_changes : other_changes)++;
    });
    for (const int catalog : {PROCOID, TYPEOID, OPEROID, AMOPOPID, CONSTROID, AUTHOID, AUTHMEMROLEMEM}) {
        CacheRegisterSyscacheCallback(catalog, [](Datum, int, uint32) { catalog_changes++; }, 0);
    }
}

HTAB* make_table(Size key_size, Size entry_size) {
    HASHCTL control{};
    control.keysize = key_size;
    control.entrysize = entry_size;
    control.hcxt = cache.memory;
    return hash_create("helios rewrite cache", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

void discard_if_invalid() {
    watch_catalogs();
    const uint64 epoch = catalog::generation() + catalog_changes;
    if (cache.entries != nullptr && cache.epoch == epoch) return;
    if (cache.memory != nullptr) MemoryContextDelete(cache.memory);
    cache = {};
    cache.memory = new_context("helios rewrite cache", CacheMemoryContext);
    cache.epoch = epoch;
    dlist_init(&cache.by_recency);
    cache.relations = make_table(sizeof(Oid), sizeof(Oid));
    cache.entries = make_table(sizeof(uint64), sizeof(Entry));
}

Entry* find(uint64 hash) { return static_cast<Entry*>(hash_search(cache.entries, &hash, HASH_FIND, nullptr)); }

void evict(Entry* entry) {
    dlist_delete(&entry->recency);
    MemoryContextDelete(entry->memory);
    cache.bytes -= entry->bytes;
    hash_search(cache.entries, &entry->hash, HASH_REMOVE, nullptr);
}

// The server's dlist_container() does not compile as C++.
void trim() {
    while (hash_get_num_entries(cache.entries) > settings.cache_limit || cache.bytes > kMostBytes) {
        evict(reinterpret_cast<Entry*>(reinterpret_cast<char*>(dlist_tail_node(&cache.by_recency)) -
                                       offsetof(Entry, recency)));
    }
}

Finding copy_of(const Finding& finding) {
    Finding result = finding;
    if (result.rewrite) {
        result.rewrite->query = copy(result.rewrite->query);
        for (Expr*& condition : result.rewrite->premises.preconditions) condition = copy(condition);
        for (Query*& probe : result.rewrite->premises.probes) probe = copy(probe);
        result.rewrite->plan = nullptr;
    }
    return result;
}

}  // namespace

CacheKey CacheKey::of(const Query* statement, int cursor_options) {
    const std::array<int64, 9> context = {GetUserId(),
                                          reinterpret_cast<intptr_t>(session_timezone),
                                          cursor_options,
                                          settings.policy,
                                          settings.min_cost_savings_percent,
                                          settings.max_views_to_consider,
                                          settings.max_rewrite_views,
                                          settings.partial_matching,
                                          settings.view_composition};
    const uint32 context_hash = hash_bytes(reinterpret_cast<const unsigned char*>(context.data()), sizeof(context));
    // The length of its text is no part of a statement.
    Query* bare = make<Query>(*statement);
    bare->stmt_len = 0;
    return {bare, uint64{context_hash} << 32 | pg::hash_tree(statement)};
}

uint64 cache_epoch() {
    discard_if_invalid();
    return cache.epoch + other_changes;
}

std::optional<Finding> recall(const CacheKey& key) {
    discard_if_invalid();
    trim();
    Entry* entry = find(key.hash);
    if (entry == nullptr || !equal(entry->statement, key.statement)) return std::nullopt;
    if (GetCurrentStatementStartTimestamp() - entry->created_at >= settings.cache_timeout * USECS_PER_SEC)
        return std::nullopt;
    dlist_move_head(&cache.by_recency, &entry->recency);
    return copy_of(*entry->finding);
}

void remember(const CacheKey& key, const Finding& finding, uint64 epoch) {
    if (cache_epoch() != epoch) return;
    if (Entry* old = find(key.hash)) evict(old);
    if (finding.is_transient) return;
    for (const Oid relid : finding.relations) hash_search(cache.relations, &relid, HASH_ENTER, nullptr);

    Entry fresh{key.hash,
                {},
                AllocSetContextCreate(CurrentMemoryContext, "helios rewrite", ALLOCSET_SMALL_SIZES),
                0,
                GetCurrentStatementStartTimestamp(),
                nullptr,
                nullptr};
    in_context(fresh.memory, [&] {
        fresh.statement = copy(key.statement);
        fresh.finding = make<Finding>(copy_of(finding));
    });
    fresh.bytes = MemoryContextMemAllocated(fresh.memory, false);
    auto* entry = static_cast<Entry*>(hash_search(cache.entries, &key.hash, HASH_ENTER, nullptr));
    *entry = fresh;
    MemoryContextSetParent(entry->memory, cache.memory);
    dlist_push_head(&cache.by_recency, &entry->recency);
    cache.bytes += entry->bytes;
    trim();
}

}  // namespace helios::rewrite
