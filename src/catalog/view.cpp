// The whole list of views is loaded at once, and again after any change to it. A view that is the same as before
// is kept, with its program.
#include "helios/catalog/view.hpp"

#include "helios/catalog/records.hpp"

namespace helios::catalog {
namespace {

struct RelationEntry {
    int64 key;
    const View* as_view;
    uint64 fingerprint;  // of the view's row and invalidations
    Vec<Invalidation> invalidations;
    const View* as_internal;
    Vec<const View*> readers;
    std::array<Source*, 2> sources;
};

struct Listing {
    MemoryContext memory = nullptr;
    Vec<const View*> views;
    HTAB* relations = nullptr;
    std::optional<uint64> generation;  // announcements() before it was loaded
};

Listing cache;

RelationEntry* entry_in(const Listing& listing, Oid relid, HASHACTION action) {
    if (listing.relations == nullptr) return nullptr;
    const int64 key = relid;
    bool found = false;
    auto* entry = static_cast<RelationEntry*>(hash_search(listing.relations, &key, action, &found));
    if (entry != nullptr && !found) new (entry) RelationEntry{key, nullptr, 0, {}, nullptr, {}, {}};
    return entry;
}

void index_view(Listing& listing, const View* view) {
    const auto entry_for = [&](Oid relid) { return entry_in(listing, relid, HASH_ENTER); };
    listing.views.push(view);
    entry_for(view->oid)->as_view = view;
    for (const Oid part : view->parts()) entry_for(part)->as_internal = view;
    for (const Oid relation : view->relations) entry_for(relation)->readers.push(view);
    for (const SourceUse& use : view->sources) {
        Source*& source = entry_for(use.id.relid)->sources[use.id.inherit ? 1 : 0];
        if (source == nullptr) source = make<Source>(Source{use.id, {}, {}, false});
        for (const AttrNumber column : use.columns) source->columns.push_unique(column);
        std::ranges::sort(source->columns);
        source->views.push(view);
        source->logged |= !view->is_immediate();
        source->keeps_rows |= view->options.method != Method::Partition;
    }
}

uint64 fingerprint_of(Row row, TupleDesc description) {
    uint64 hash = 0;
    for (int i = 0; i < description->natts; i++) {
        const auto* value = reinterpret_cast<const unsigned char*>(&row.values[i]);
        int size = sizeof(Datum);
        if (!TupleDescAttr(description, i)->attbyval) {
            const bytea* bytes = DatumGetByteaPP(row.values[i]);
            value = reinterpret_cast<const unsigned char*>(VARDATA_ANY(bytes));
            size = static_cast<int>(VARSIZE_ANY_EXHDR(bytes));
        }
        hash = hash_bytes_extended(value, size, hash);
    }
    return hash;
}

// The first column of each row is a view, whose entry takes in the row's fingerprint.
void scan_all(Listing& listing, OwnTable which, Fn<void(RelationEntry&, Row)> visit) {
    Relation table = table_open(oid_of(which), AccessShareLock);
    const pg::Table rows(RelationGetRelid(table), NoLock);
    rows.scan(nullptr, std::span<ScanKeyData>(), [&](Row row, ItemPointer) {
        RelationEntry* entry = entry_in(listing, DatumGetObjectId(row.values[0]), HASH_ENTER);
        entry->fingerprint += fingerprint_of(row, RelationGetDescr(table));
        visit(*entry, row);
    });
    rows.close();
    table_close(table, AccessShareLock);
}

const View* in_own_context(Row row, const Vec<Invalidation>& invalidations) {
    MemoryContext memory = AllocSetContextCreateInternal(CurrentMemoryContext, "helios view", ALLOCSET_SMALL_SIZES);
    return in_context(memory, [&] {
        auto* view = make<View>(view_from(row));
        view->memory = memory;
        for (const Invalidation& event : invalidations) view->invalidations.push(event).reason = pstrdup(event.reason);
        return view;
    });
}

Listing load_views() {
    Listing listing{CurrentMemoryContext, {}, nullptr, {}};
    HASHCTL control{};
    control.keysize = sizeof(int64);
    control.entrysize = sizeof(RelationEntry);
    control.hcxt = listing.memory;
    listing.relations = hash_create("helios relations", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

    scan_all(listing, OwnTable::Invalidations,
             [](RelationEntry& entry, Row row) { entry.invalidations.push(invalidation_from(row)); });
    scan_all(listing, OwnTable::Views, [&](RelationEntry& entry, Row row) {
        const RelationEntry* before = entry_in(cache, static_cast<Oid>(entry.key), HASH_FIND);
        const bool is_same =
            before != nullptr && before->as_view != nullptr && before->fingerprint == entry.fingerprint;
        index_view(listing, is_same ? before->as_view : in_own_context(row, entry.invalidations));
    });
    return listing;
}

// What callers may still point to lasts until the transaction ends.
void reload() {
    const uint64 seen = announcements();
    Listing loaded =
        is_installed() ? in_context(new_context("helios views", TopTransactionContext), load_views) : Listing{};
    for (const View* view : loaded.views) MemoryContextSetParent(view->memory, loaded.memory);
    if (loaded.memory != nullptr) MemoryContextSetParent(loaded.memory, CacheMemoryContext);
    if (cache.memory != nullptr) MemoryContextSetParent(cache.memory, TopTransactionContext);
    cache = std::move(loaded);
    cache.generation = seen;
}

const Listing& current() {
    while (cache.generation != announcements()) reload();
    return cache;
}

const RelationEntry* look_up(Oid relid) { return entry_in(current(), relid, HASH_FIND); }

}  // namespace

std::span<const View* const> all_views() { return {current().views.begin(), current().views.end()}; }

const View* find_view(Oid view) {
    const RelationEntry* entry = look_up(view);
    return entry ? entry->as_view : nullptr;
}

const View& get_view(Oid view) {
    const View* found = find_view(view);
    if (found == nullptr) {
        pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("\"{}\" is not a helios view", pg::relation_name(view)),
                 "The views of this database are listed in helios.views.");
    }
    return *found;
}

const View* owner_of(Oid internal_relation) {
    const RelationEntry* entry = look_up(internal_relation);
    return entry ? entry->as_internal : nullptr;
}

std::span<const View* const> views_reading(Oid relation) {
    const RelationEntry* entry = look_up(relation);
    if (entry == nullptr) return {};
    return {entry->readers.begin(), entry->readers.end()};
}

const Source* find_source(SourceId id) {
    const RelationEntry* entry = look_up(id.relid);
    return entry ? entry->sources[id.inherit ? 1 : 0] : nullptr;
}

uint64 generation() { return current().generation.value_or(0); }

}  // namespace helios::catalog
