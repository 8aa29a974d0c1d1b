// The whole list of views is read at once, and again after any change to it, but a view is built only when one of its
// relations is looked up. A view that is the same as before is kept, with its program.
#include "helios/catalog/view.hpp"

#include "helios/catalog/records.hpp"

namespace helios::catalog {
namespace {

struct Record {
    StoredView stored;

    const View* view = nullptr;
};

// What a relation is to the views.
struct Roles {
    const View* as_view = nullptr;
    const View* as_internal = nullptr;
    Vec<const View*> readers;
    std::array<Source*, 2> sources{};
};

struct RelationEntry {
    int64 key;
    Record* own = nullptr;
    Vec<Record*> mentions = {};
    const Roles* roles = nullptr;

    // Of a view, gathered while the list is read.
    uint64 fingerprint = 0;  // of its row and invalidations
    Vec<Invalidation> invalidations = {};
};

struct Listing {
    MemoryContext memory = nullptr;
    Vec<Record*> records;
    Vec<const View*> views;  // empty until all are asked for
    HTAB* relations = nullptr;
    std::optional<uint64> generation;  // announcements() before it was loaded
};

Listing cache;

RelationEntry* entry_in(const Listing& listing, Oid relid, HASHACTION action) {
    if (listing.relations == nullptr) return nullptr;
    const int64 key = relid;
    bool found = false;
    auto* entry = static_cast<RelationEntry*>(hash_search(listing.relations, &key, action, &found));
    if (entry != nullptr && !found) new (entry) RelationEntry{key};
    return entry;
}

void add_record(Listing& listing, Record* record) {
    const View& outline = listing.records.push(record)->stored.outline;
    const auto mention = [&](Oid relid) {
        Vec<Record*>& mentions = entry_in(listing, relid, HASH_ENTER)->mentions;
        if (mentions.empty() || mentions.back() != record) mentions.push(record);
    };
    mention(outline.oid);
    std::ranges::for_each(outline.parts(), mention);
    std::ranges::for_each(outline.relations, mention);
    for (const SourceUse& use : outline.sources) mention(use.id.relid);
}

const View* view_of(Record& record) {
    if (record.view != nullptr) return record.view;
    MemoryContext memory = AllocSetContextCreateInternal(CurrentMemoryContext, "helios view", ALLOCSET_SMALL_SIZES);
    record.view = in_context(memory, [&] {
        auto* view = make<View>(record.stored.outline);
        view->options = parse_options(record.stored.options);
        view->memory = memory;
        for (Invalidation& event : view->invalidations) event.reason = pstrdup(event.reason);
        return view;
    });
    MemoryContextSetParent(memory, cache.memory);
    return record.view;
}

void add_reader(Source*& source, const SourceUse& use, const View* view) {
    if (source == nullptr) source = make<Source>(Source{use.id, {}, {}, false});
    for (const AttrNumber column : use.columns) source->columns.push_unique(column);
    std::ranges::sort(source->columns);
    source->views.push(view);
    source->logged |= !view->is_immediate();
    source->keeps_rows |= view->options.method != Method::Partition;
}

const Roles* roles_of(Oid relid, const Vec<Record*>& mentions) {
    auto* roles = make<Roles>();
    for (Record* record : mentions) {
        const View* view = view_of(*record);
        if (view->oid == relid) roles->as_view = view;
        if (view->definition == relid || view->stores.contains(relid)) roles->as_internal = view;
        if (view->relations.contains(relid)) roles->readers.push(view);
        for (const SourceUse& use : view->sources) {
            if (use.id.relid == relid) add_reader(roles->sources[use.id.inherit ? 1 : 0], use, view);
        }
    }
    return roles;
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

Listing load_views() {
    Listing listing{CurrentMemoryContext, {}, {}, nullptr, {}};
    HASHCTL control{};
    control.keysize = sizeof(int64);
    control.entrysize = sizeof(RelationEntry);
    control.hcxt = listing.memory;
    listing.relations = hash_create("helios relations", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

    scan_all(listing, OwnTable::Invalidations,
             [](RelationEntry& entry, Row row) { entry.invalidations.push(invalidation_from(row)); });
    scan_all(listing, OwnTable::Views, [&](RelationEntry& entry, Row row) {
        entry.own = make<Record>(stored_view_from(row));
        entry.own->stored.outline.invalidations = entry.invalidations;
        const RelationEntry* before = entry_in(cache, static_cast<Oid>(entry.key), HASH_FIND);
        if (before != nullptr && before->own != nullptr && before->fingerprint == entry.fingerprint)
            entry.own->view = before->own->view;
        add_record(listing, entry.own);
    });
    return listing;
}

// What callers may still point to lasts until the transaction ends.
void reload() {
    const uint64 seen = announcements();
    Listing loaded =
        is_installed() ? in_context(new_context("helios views", TopTransactionContext), load_views) : Listing{};
    for (const Record* record : loaded.records) {
        if (record->view != nullptr) MemoryContextSetParent(record->view->memory, loaded.memory);
    }
    if (loaded.memory != nullptr) MemoryContextSetParent(loaded.memory, CacheMemoryContext);
    if (cache.memory != nullptr) MemoryContextSetParent(cache.memory, TopTransactionContext);
    cache = std::move(loaded);
    cache.generation = seen;
}

const Listing& current() {
    while (cache.generation != announcements()) reload();
    return cache;
}

const Roles& look_up(Oid relid) {
    static const Roles kNone;
    RelationEntry* entry = entry_in(current(), relid, HASH_FIND);
    if (entry == nullptr) return kNone;
    if (entry->roles == nullptr)
        entry->roles = in_context(cache.memory, [&] { return roles_of(relid, entry->mentions); });
    return *entry->roles;
}

}  // namespace

int count_views() { return current().records.size(); }

std::span<const View* const> all_views() {
    for (int i = current().views.size(); i < cache.records.size(); i++)
        in_context(cache.memory, [&] { cache.views.push(view_of(*cache.records[i])); });
    return {cache.views.begin(), cache.views.end()};
}

const View* find_view(Oid view) { return look_up(view).as_view; }

const View& get_view(Oid view) {
    const View* found = find_view(view);
    if (found == nullptr) {
        pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("\"{}\" is not a helios view", pg::relation_name(view)),
                 "The views of this database are listed in helios.views.");
    }
    return *found;
}

const View* owner_of(Oid internal_relation) { return look_up(internal_relation).as_internal; }

std::span<const View* const> views_reading(Oid relation) {
    const Vec<const View*>& readers = look_up(relation).readers;
    return {readers.begin(), readers.end()};
}

bool has_readers(Oid relation) {
    const RelationEntry* entry = entry_in(current(), relation, HASH_FIND);
    const auto reads_it = [&](const Record* record) { return record->stored.outline.relations.contains(relation); };
    return entry != nullptr && std::ranges::any_of(entry->mentions, reads_it);
}

const Source* find_source(SourceId id) { return look_up(id.relid).sources[id.inherit ? 1 : 0]; }

uint64 generation() { return current().generation.value_or(0); }

}  // namespace helios::catalog
