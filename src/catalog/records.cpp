// Views and their invalidations as rows.
#include "helios/catalog/records.hpp"

namespace helios::catalog {
namespace {

constexpr int kAttnumBits = 16;

enum ViewColumn : uint8_t { kView, kDefinition, kStores, kCaptured, kRelations, kSignature, kOptions };

void (*invalidation_listener)(const View&) = nullptr;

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

StoredView stored_view_from(Row row) {
    return {{DatumGetObjectId(row.values[kView]),
             DatumGetObjectId(row.values[kDefinition]),
             pg::from_array<Oid>(row.values[kStores]),
             decode_sources(pg::from_array<int64>(row.values[kCaptured])),
             pg::from_array<Oid>(row.values[kRelations]),
             DatumGetUInt64(row.values[kSignature]),
             {},
             {}},
            TextDatumGetCString(row.values[kOptions])};
}

Invalidation invalidation_from(Row row) {
    return {{DatumGetUInt64(row.values[1]), DatumGetCommandId(row.values[2])},
            TextDatumGetCString(row.values[3]),
            DatumGetObjectId(row.values[4]),
            DatumGetObjectId(row.values[5])};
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
