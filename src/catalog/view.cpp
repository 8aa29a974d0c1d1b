// The whole list of views is loaded at once, and again after any change to it. A view that is the same as before
// is kept, with its program.
#include "helios/catalog/view.hpp"

#include "helios/pg/watch.hpp"

namespace helios::catalog {
namespace {

constexpr std::array kOwnTables = {"views",   "states", "invalidations", "change_log",
                                   "history", "runs",   "witnesses",     "bypasses"};
constexpr int kAttnumBits = 16;

enum ViewColumn : uint8_t { kView, kDefinition, kStores, kCaptured, kRelations, kSignature, kOptions };

struct RelationEntry {
    int64 key;
    const View* as_view;
    uint64 fingerprint;  // of the view's row and invalidations
    Vec<Invalidation> invalidations;
    const View* as_internal;
    Vec<const View*> readers;
    std::array<Source*, 2> sources;
};

// All invalid where the extension is not installed.
using OwnTables = std::array<Oid, kOwnTables.size()>;

struct Listing {
    MemoryContext memory = nullptr;
    Vec<const View*> views;
    HTAB* relations = nullptr;
};

OwnTables tables{};
bool tables_are_known = false;
Listing cache;
bool cache_is_valid = false;
uint64 changes = 0;
void (*invalidation_listener)(const View&) = nullptr;

// A change to the list is announced as one to its table, and so is the extension's end.
void on_relation_change(Datum /*unused*/, Oid relid) {
    if (OidIsValid(tables[0]) && OidIsValid(relid) && relid != tables[0]) return;
    tables_are_known = cache_is_valid = false;
    changes++;
}

OwnTables find_own_tables() {
    OwnTables found{};
    const Oid schema = get_namespace_oid(pg::kStoreSchema, true);
    if (!OidIsValid(schema) || !OidIsValid(get_extension_oid("helios_mv", true))) return found;
    for (size_t i = 0; i < kOwnTables.size(); i++) found[i] = get_relname_relid(kOwnTables[i], schema);
    return std::ranges::find(found, InvalidOid) == found.end() ? found : OwnTables{};
}

RelationEntry* entry_in(const Listing& listing, Oid relid, HASHACTION action) {
    if (listing.relations == nullptr) return nullptr;
    const int64 key = relid;
    bool found = false;
    auto* entry = static_cast<RelationEntry*>(hash_search(listing.relations, &key, action, &found));
    if (entry != nullptr && !found) new (entry) RelationEntry{key, nullptr, 0, {}, nullptr, {}, {}};
    return entry;
}

// Each element is a source and one of its columns; column 0 only says that the source is there.
Vec<int64> encode_sources(const Vec<SourceUse>& sources) {
    Vec<int64> codes;
    for (const SourceUse& source : sources) {
        codes.push(source.id.encoded() << kAttnumBits);
        for (const AttrNumber column : source.columns) codes.push(source.id.encoded() << kAttnumBits | column);
    }
    return codes;
}

Vec<SourceUse> decode_sources(const Vec<int64>& codes) {
    Vec<SourceUse> sources;
    for (const int64 code : codes) {
        const auto column = static_cast<AttrNumber>(code % (1 << kAttnumBits));
        if (column == 0) sources.push({SourceId::decode(code >> kAttnumBits), {}});
        if (column != 0) sources.back().columns.push(column);
    }
    return sources;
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

Invalidation invalidation_from(Row row) {
    return {{DatumGetUInt64(row.values[1]), DatumGetCommandId(row.values[2])},
            TextDatumGetCString(row.values[3]),
            DatumGetObjectId(row.values[4]),
            DatumGetObjectId(row.values[5])};
}

const View* view_from(const Datum* values, const Vec<Invalidation>& invalidations) {
    MemoryContext memory = AllocSetContextCreateInternal(CurrentMemoryContext, "helios view", ALLOCSET_SMALL_SIZES);
    return in_context(memory, [&] {
        auto* view = make<View>(View{DatumGetObjectId(values[kView]),
                                     DatumGetObjectId(values[kDefinition]),
                                     pg::from_array<Oid>(values[kStores]),
                                     decode_sources(pg::from_array<int64>(values[kCaptured])),
                                     pg::from_array<Oid>(values[kRelations]),
                                     DatumGetUInt64(values[kSignature]),
                                     parse_options(TextDatumGetCString(values[kOptions])),
                                     {},
                                     memory});
        for (const Invalidation& event : invalidations) view->invalidations.push(event).reason = pstrdup(event.reason);
        return view;
    });
}

Listing load_views() {
    Listing listing{CurrentMemoryContext, {}, nullptr};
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
        index_view(listing, is_same ? before->as_view : view_from(row.values, entry.invalidations));
    });
    return listing;
}

// What callers may still point to lasts until the transaction ends.
void reload() {
    const uint64 seen = ++changes;
    Listing loaded =
        is_installed() ? in_context(new_context("helios views", TopTransactionContext), load_views) : Listing{};
    for (const View* view : loaded.views) MemoryContextSetParent(view->memory, loaded.memory);
    if (loaded.memory != nullptr) MemoryContextSetParent(loaded.memory, CacheMemoryContext);
    if (cache.memory != nullptr) MemoryContextSetParent(cache.memory, TopTransactionContext);
    cache = std::move(loaded);
    cache_is_valid = changes == seen;
}

const Listing& current() {
    while (!cache_is_valid) reload();
    return cache;
}

const RelationEntry* look_up(Oid relid) { return entry_in(current(), relid, HASH_FIND); }

void announce_change() {
    CacheInvalidateRelcacheByRelid(oid_of(OwnTable::Views));
    CommandCounterIncrement();
}

// pg_dump then restores every store before the view, and drops them after it.
void depend_on_stores(const View& view) {
    const ObjectAddress self{RelationRelationId, view.oid, 0};
    deleteDependencyRecordsForClass(RelationRelationId, view.oid, RelationRelationId, DEPENDENCY_NORMAL);
    for (const Oid store : view.stores) {
        const ObjectAddress address{RelationRelationId, store, 0};
        recordDependencyOn(&self, &address, DEPENDENCY_NORMAL);
    }
}

void remove_rows(OwnTable which, Oid view) {
    const pg::Table table = open(which, RowExclusiveLock);
    table.remove_all(view);
    table.close();
}

}  // namespace

bool is_installed() {
    static bool watching = false;
    if (!std::exchange(watching, true)) pg::watch_relations(on_relation_change);
    while (!tables_are_known) {
        const uint64 seen = changes;
        tables = find_own_tables();
        tables_are_known = changes == seen;
    }
    return OidIsValid(tables[0]);
}

bool is_own_table(Oid relid) { return is_installed() && std::ranges::find(tables, relid) != tables.end(); }

Oid oid_of(OwnTable table) {
    if (!is_installed()) {
        pg::fail(ERRCODE_UNDEFINED_OBJECT, "extension \"helios_mv\" is not installed in this database",
                 "Run CREATE EXTENSION helios_mv.");
    }
    return tables[static_cast<int>(table)];
}

pg::Table open(OwnTable table, LOCKMODE mode) { return {oid_of(table), mode}; }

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

uint64 generation() {
    current();
    return changes;
}

// Cached plans that read the view or its tables may be worth rewriting now, or no longer right.
void save_view(const View& view) {
    remove_rows(OwnTable::Views, view.oid);
    const pg::Table views = open(OwnTable::Views, RowExclusiveLock);
    views.insert({ObjectIdGetDatum(view.oid), ObjectIdGetDatum(view.definition), pg::to_array(view.stores),
                  pg::to_array(encode_sources(view.sources)), pg::to_array(view.relations),
                  UInt64GetDatum(view.signature), CStringGetTextDatum(print(view.options))});
    views.close();
    const ObjectAddress address{RelationRelationId, view.oid, 0};
    SetSecurityLabel(&address, kLabelProvider, print(view.options));
    depend_on_stores(view);
    CacheInvalidateRelcacheByRelid(view.oid);
    for (const Oid relation : view.relations) {
        if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation))) CacheInvalidateRelcacheByRelid(relation);
    }
    announce_change();
}

void forget_view(Oid view) {
    for (const OwnTable table : {OwnTable::Views, OwnTable::States, OwnTable::Invalidations, OwnTable::History}) {
        remove_rows(table, view);
    }
    announce_change();
}

Moment this_moment() { return {U64FromFullTransactionId(GetTopFullTransactionId()), GetCurrentCommandId(true)}; }

void invalidate(const View& view, const char* reason, Oid partitioned, Oid partition) {
    const Moment now = this_moment();
    const pg::Table table = open(OwnTable::Invalidations, RowExclusiveLock);
    table.insert({ObjectIdGetDatum(view.oid), UInt64GetDatum(now.transaction), Int64GetDatum(now.command),
                  CStringGetTextDatum(reason), ObjectIdGetDatum(partitioned), ObjectIdGetDatum(partition)});
    table.close();
    announce_change();
    if (invalidation_listener != nullptr) invalidation_listener(view);
}

Vec<Invalidation> read_invalidations(Oid view) {
    Vec<Invalidation> found;
    const pg::Table table = open(OwnTable::Invalidations, AccessShareLock);
    table.scan(nullptr, view, [&](Row row, ItemPointer) { found.push(invalidation_from(row)); });
    table.close();
    return found;
}

void trim_invalidations(const View& view, Fn<bool(Moment)> is_recent) {
    const pg::Table table = open(OwnTable::Invalidations, RowExclusiveLock);
    pg::with_latest_snapshot([&] {
        table.scan(GetActiveSnapshot(), view.oid, [&](Row row, ItemPointer tid) {
            if (!is_recent(invalidation_from(row).moment)) table.remove(tid);
        });
    });
    table.close();
    announce_change();
}

void on_invalidation(void (*listener)(const View&)) { invalidation_listener = listener; }

}  // namespace helios::catalog

HELIOS_FUNCTION(helios_revoke_default_privileges) {
    const Oid schema = get_namespace_oid(helios::pg::kStoreSchema, false);
    for (const char* name : helios::catalog::kOwnTables) helios::pg::revoke_all(get_relname_relid(name, schema));
    PG_RETURN_VOID();
}
