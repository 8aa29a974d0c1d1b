// A mark is a row, so it commits with its transaction and reaches standbys. Each new one replaces those that it can.
#include "helios/capture/bypasses.hpp"

#include "helios/capture/triggers.hpp"

namespace helios::capture {
namespace {

enum BypassColumn : uint8_t { kSource, kTransaction };

bool is_source(Oid relid) {
    return catalog::find_source({relid, true}) != nullptr || catalog::find_source({relid, false}) != nullptr;
}

}  // namespace

bool bypasses_foreign_keys(Relation table) {
    const char firing =
        SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA ? TRIGGER_FIRES_ON_REPLICA : TRIGGER_FIRES_ON_ORIGIN;
    const auto is_skipped = [&](const Trigger& trigger) {
        return trigger.tgenabled != firing && trigger.tgenabled != TRIGGER_FIRES_ALWAYS &&
               RI_FKey_trigger_type(trigger.tgfoid) != RI_TRIGGER_NONE;
    };
    const TriggerDesc* all = table->trigdesc;
    return all != nullptr && std::any_of(all->triggers, all->triggers + all->numtriggers, is_skipped);
}

void mark_bypass(Oid source) {
    const uint64 own = catalog::this_moment().transaction;
    const bool may_prune = pg::lock_object(pg::LockKind::Pruning, source, 1, ExclusiveLock, false);
    const pg::Table marks = catalog::open(catalog::OwnTable::Bypasses, RowExclusiveLock);
    bool is_marked = false;
    marks.scan(SnapshotSelf, source, [&](Row row, ItemPointer tid) {
        const bool is_own = DatumGetUInt64(row.values[kTransaction]) == own;
        is_marked |= is_own;
        if (!is_own && may_prune) marks.remove(tid);
    });
    if (!is_marked) marks.insert({ObjectIdGetDatum(source), UInt64GetDatum(own)});
    marks.close();
}

void mark_bypass_of_family(Oid table) {
    for (const Oid member : with_ancestors(table)) {
        if (is_source(member)) mark_bypass(member);
    }
}

uint64 bypass_stamp(Oid source, Snapshot snapshot) {
    uint64 stamp = 0;
    const pg::Table marks = catalog::open(catalog::OwnTable::Bypasses, AccessShareLock);
    marks.scan(snapshot, source, [&](Row row, ItemPointer) {
        stamp +=
            hash_bytes_extended(reinterpret_cast<unsigned char*>(&row.values[kTransaction]), sizeof(Datum), source);
    });
    marks.close();
    return stamp;
}

void forget_bypasses(Oid source) {
    if (is_source(source)) return;
    const pg::Table marks = catalog::open(catalog::OwnTable::Bypasses, RowExclusiveLock);
    marks.scan(SnapshotSelf, source, [&](Row, ItemPointer tid) { marks.remove(tid); });
    marks.close();
}

}  // namespace helios::capture
