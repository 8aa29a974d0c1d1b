// Plans by query tree. A hash of a few fields finds the candidates and equal() decides.
// Planning inlines functions, so a plan serves only the role and search path that it was made under.
#include "helios/pg/statement.hpp"
#include "helios/pg/watch.hpp"

namespace helios::pg {
namespace {

struct CacheEntry {
    MemoryContext memory;
    uint32 hash;
    int variant;
    Oid role;
    const char* search_path;
    Query* query;
    PlannedStmt* plan;
    bool valid;
};

// Direct-mapped in sets of two, so that the cache's memory is bounded with no bookkeeping.
constexpr int kSlots = 1024;
std::array<CacheEntry, kSlots> entries;
uint64 invalidations = 0;

void invalidate_relation(Datum /*unused*/, Oid relid) {
    invalidations++;
    for (CacheEntry& entry : entries) {
        if (entry.valid && (!OidIsValid(relid) || list_member_oid(entry.plan->relationOids, relid)))
            entry.valid = false;
    }
}

void watch_catalogs() {
    static bool watching = false;
    if (std::exchange(watching, true)) return;
    watch_relations(invalidate_relation);
    for (const int cache : {PROCOID, TYPEOID, OPEROID, AMOPOPID, NAMESPACEOID, AUTHOID, AUTHMEMROLEMEM}) {
        CacheRegisterSyscacheCallback(
            cache, [](Datum unused, int, uint32) { invalidate_relation(unused, InvalidOid); }, 0);
    }
}

void lock_tables(const PlannedStmt* plan) {
    for (const auto* entry : each<RangeTblEntry>(plan->rtable)) {
        if (entry->rtekind == RTE_RELATION) LockRelationOid(entry->relid, entry->rellockmode);
    }
}

// A plan may be running, so the old one's memory goes only when the transaction ends.
PlannedStmt* remember(CacheEntry& slot, const CacheEntry& fresh) {
    if (slot.memory != nullptr) MemoryContextSetParent(slot.memory, TopTransactionContext);
    slot = {};
    MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "helios plan", ALLOCSET_START_SMALL_SIZES);
    in_context(memory, [&] {
        slot = {memory,           fresh.hash, fresh.variant, fresh.role, pstrdup(fresh.search_path), copy(fresh.query),
                copy(fresh.plan), true};
    });
    MemoryContextSetParent(memory, CacheMemoryContext);
    return slot.plan;
}

}  // namespace

uint32 hash_tree(const void* tree) {
    uint32 hash = 0;
    each_node(tree, [&](Node* node) {
        uint32 detail = 0;
        if (const Var* var = AS(Var, node)) {
            detail = var->varno * 131 + var->varattno;
        } else if (const auto* entry = AS(RangeTblEntry, node)) {
            detail = entry->relid + static_cast<uint32>(std::log2(entry->enrtuples + 1));
        } else if (const Const* value = AS(Const, node); value != nullptr && !value->constisnull) {
            detail = datum_image_hash(value->constvalue, value->constbyval, value->constlen);
        }
        hash = hash * 31 + nodeTag(node) + detail * 8191;
    });
    return murmurhash32(hash);
}

PlannedStmt* cached_plan(Query* query, int variant, Fn<PlannedStmt*(Query*)> plan) {
    watch_catalogs();
    const uint32 hash = hash_tree(query) + variant + GetUserId() + string_hash(namespace_search_path, NAMEDATALEN);
    const std::span<CacheEntry> set(&entries[hash % kSlots & ~1U], 2);
    for (const CacheEntry& entry : set) {
        if (!entry.valid || entry.hash != hash || entry.variant != variant || entry.role != GetUserId() ||
            strcmp(entry.search_path, namespace_search_path) != 0 || !equal(entry.query, query))
            continue;
        lock_tables(entry.plan);
        if (entry.valid) return entry.plan;
    }

    const uint64 before = invalidations;
    Query* scratch = copy(query);
    AcquireRewriteLocks(scratch, true, false);
    PlannedStmt* planned = plan(scratch);
    if (before != invalidations || planned->transientPlan || planned->dependsOnRole) return planned;
    CacheEntry& slot = set[0].valid ? set[set[1].valid ? before & 1 : 1] : set[0];
    return remember(slot, {nullptr, hash, variant, GetUserId(), namespace_search_path, query, planned, true});
}

}  // namespace helios::pg
