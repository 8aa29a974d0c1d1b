// The whole list of views is loaded at once, and reloaded after any change to it.
#include "helios/catalog/view.hpp"

namespace helios::catalog {
namespace {

constexpr std::array kOwnTables = {"views", "states", "invalidations", "change_log", "history"};
constexpr int kAttnumBits = 16;

enum ViewColumn : uint8_t { kView, kDefinition, kStores, kCaptured, kRelations, kSignature, kOptions };

struct RelationEntry {
    int64 key;
    View* as_view;
    const View* as_internal;
    Vec<const View*> readers;
    std::array<Source*, 2> sources;
};

struct Cache {
    MemoryContext memory = nullptr;
    bool valid = false;
    bool installed = false;
    uint64 generation = 0;
    std::array<Oid, kOwnTables.size()> tables{};
    Vec<const View*> views;
    HTAB* relations = nullptr;
};

Cache cache;
void (*invalidation_listener)(const View&) = nullptr;

void on_relation_change(Datum /*unused*/, Oid relid) {
    if (cache.installed && OidIsValid(relid) && relid != cache.tables[0]) return;
    cache.valid = false;
    cache.generation++;
}

RelationEntry* entry_for(Oid relid, HASHACTION action) {
    if (cache.relations == nullptr) return nullptr;
    const int64 key = relid;
    bool found = false;
    auto* entry = static_cast<RelationEntry*>(hash_search(cache.relations, &key, action, &found));
    if (entry != nullptr && !found) new (entry) RelationEntry{key, nullptr, nullptr, {}, {}};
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

void index_view(View* view) {
    cache.views.push(view);
    entry_for(view->oid, HASH_ENTER)->as_view = view;
    entry_for(view->definition, HASH_ENTER)->as_internal = view;
    for (const Oid store : view->stores) entry_for(store, HASH_ENTER)->as_internal = view;
    for (const Oid relation : view->relations) entry_for(relation, HASH_ENTER)->readers.push(view);
    for (const SourceUse& use : view->sources) {
        Source*& source = entry_for(use.id.relid, HASH_ENTER)->sources[use.id.inherit ? 1 : 0];
        if (source == nullptr) source = make<Source>(Source{use.id, {}, {}, false});
        for (const AttrNumber column : use.columns) source->columns.push_unique(column);
        std::ranges::sort(source->columns);
        source->views.push(view);
        source->logged |= !view->is_immediate();
    }
}

void scan_all(OwnTable which, pg::Table::Visitor visit) {
    Relation table = table_open(cache.tables[static_cast<int>(which)], AccessShareLock);
    const pg::Table rows(RelationGetRelid(table), NoLock);
    rows.scan(nullptr, std::span<ScanKeyData>(), visit);
    rows.close();
    table_close(table, AccessShareLock);
}

Invalidation invalidation_from(Row row) {
    return {{DatumGetUInt64(row.values[1]), DatumGetCommandId(row.values[2])}, TextDatumGetCString(row.values[3])};
}

void load_views() {
    HASHCTL control{};
    control.keysize = sizeof(int64);
    control.entrysize = sizeof(RelationEntry);
    control.hcxt = cache.memory;
    cache.relations = hash_create("helios relations", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

    scan_all(OwnTable::Views, [](Row row, ItemPointer) {
        const Datum* values = row.values;
        index_view(make<View>(View{DatumGetObjectId(values[kView]),
                                   DatumGetObjectId(values[kDefinition]),
                                   pg::from_array<Oid>(values[kStores]),
                                   decode_sources(pg::from_array<int64>(values[kCaptured])),
                                   pg::from_array<Oid>(values[kRelations]),
                                   DatumGetUInt64(values[kSignature]),
                                   parse_options(TextDatumGetCString(values[kOptions])),
                                   {},
                                   cache.memory}));
    });
    scan_all(OwnTable::Invalidations, [](Row row, ItemPointer) {
        const RelationEntry* entry = entry_for(DatumGetObjectId(row.values[0]), HASH_FIND);
        if (entry == nullptr || entry->as_view == nullptr) return;
        entry->as_view->invalidations.push(invalidation_from(row));
    });
}

bool find_own_tables() {
    const Oid schema = get_namespace_oid(pg::kStoreSchema, true);
    if (!OidIsValid(schema) || !OidIsValid(get_extension_oid("helios_mv", true))) return false;
    for (size_t i = 0; i < kOwnTables.size(); i++) cache.tables[i] = get_relname_relid(kOwnTables[i], schema);
    return std::ranges::find(cache.tables, InvalidOid) == cache.tables.end();
}

void reload() {
    static bool watching = false;
    if (!std::exchange(watching, true)) CacheRegisterRelcacheCallback(on_relation_change, 0);
    if (cache.memory != nullptr) MemoryContextSetParent(cache.memory, TopTransactionContext);
    const uint64 generation = cache.generation + 1;
    cache = {};
    cache.generation = generation;
    if (find_own_tables()) {
        cache.memory = new_context("helios views", CacheMemoryContext);
        cache.installed = true;
        in_context(cache.memory, load_views);
    }
    cache.valid = cache.generation == generation;
}

const Cache& current() {
    while (!cache.valid) reload();
    return cache;
}

const RelationEntry* look_up(Oid relid) {
    current();
    return entry_for(relid, HASH_FIND);
}

void announce_change() {
    CacheInvalidateRelcacheByRelid(oid_of(OwnTable::Views));
    CommandCounterIncrement();
}

void remove_rows(OwnTable which, Oid view) {
    const pg::Table table = open(which, RowExclusiveLock);
    table.remove_all(view);
    table.close();
}

}  // namespace

bool is_installed() { return current().installed; }

Oid oid_of(OwnTable table) {
    if (!is_installed()) {
        pg::fail(ERRCODE_UNDEFINED_OBJECT, "extension \"helios_mv\" is not installed in this database",
                 "Run CREATE EXTENSION helios_mv.");
    }
    return cache.tables[static_cast<int>(table)];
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

uint64 generation() { return current().generation; }

// Cached plans that read the view or its tables may be worth rewriting now, or no longer right.
void save_view(const View& view) {
    remove_rows(OwnTable::Views, view.oid);
    const pg::Table views = open(OwnTable::Views, RowExclusiveLock);
    views.insert({ObjectIdGetDatum(view.oid), ObjectIdGetDatum(view.definition), pg::to_array(view.stores),
                  pg::to_array(encode_sources(view.sources)), pg::to_array(view.relations),
                  UInt64GetDatum(view.signature), CStringGetTextDatum(print(view.options))});
    views.close();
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

void invalidate(const View& view, const char* reason) {
    const Moment now = this_moment();
    const pg::Table table = open(OwnTable::Invalidations, RowExclusiveLock);
    table.insert({ObjectIdGetDatum(view.oid), UInt64GetDatum(now.transaction), Int64GetDatum(now.command),
                  CStringGetTextDatum(reason)});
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
