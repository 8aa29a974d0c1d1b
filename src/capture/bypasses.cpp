// A mark is a row, so it commits with its transaction and reaches standbys. Each new one replaces those that it can.
// An old snapshot keeps the replaced ones in the index. To pass over them, marks are ordered by position, the next
// transaction ID when they were made, and each names a floor: whoever sees the mark sees none at a lower position.
#include "helios/capture/bypasses.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/catalog/state.hpp"

namespace helios::capture {
namespace {

enum BypassColumn : uint8_t { kSource, kPosition, kTransaction, kFloor };

// This backend's latest marks, by a hash of the source.
struct OwnMark {
    Oid source;
    uint64 transaction;
    TransactionId subtransaction;
};
std::array<OwnMark, 64> own_marks;

OwnMark& own_mark(Oid source) { return own_marks[source % own_marks.size()]; }

uint64 next_position() { return U64FromFullTransactionId(ReadNextFullTransactionId()); }

ScanKeyData source_is(Oid source) {
    return pg::scan_key(kSource + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(source));
}

// The index lists the newest mark first.
uint64 floor_of(const pg::Table& marks, Oid source, Snapshot snapshot) {
    uint64 floor = 0;
    std::array keys{source_is(source)};
    marks.scan(snapshot, keys, [&](Row row, ItemPointer) { floor = DatumGetUInt64(row.values[kFloor]); }, true);
    return floor;
}

void each_mark(const pg::Table& marks, Oid source, Snapshot snapshot, pg::Table::Visitor visit) {
    const Datum floor = UInt64GetDatum(floor_of(marks, source, snapshot));
    std::array keys{source_is(source), pg::scan_key(kPosition + 1, BTGreaterEqualStrategyNumber, F_INT8GE, floor)};
    marks.scan(snapshot, keys, visit);
}

// Every other transaction that has a mark below this position has ended.
uint64 settled_position(Oid source) {
    const uint64 next = next_position();
    if (!pg::is_locked_by_another(pg::LockKind::Bypassing, source)) return next;
    const catalog::Frontier seen = catalog::Frontier::seen_by(GetLatestSnapshot());
    return seen.running.empty() ? seen.horizon : std::ranges::min(seen.running);
}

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
    OwnMark& last = own_mark(source);
    if (last.source == source && last.transaction == own && TransactionIdIsCurrentTransactionId(last.subtransaction))
        return;

    // This mode does not conflict with itself. The lock comes before the position, for settled_position().
    pg::lock_object(pg::LockKind::Bypassing, source, 0, RowExclusiveLock, true);
    const bool may_prune = pg::lock_object(pg::LockKind::Pruning, source, 1, ExclusiveLock, false);
    const pg::Table marks = catalog::open(catalog::OwnTable::Bypasses, RowExclusiveLock);
    uint64 floor = floor_of(marks, source, SnapshotSelf);
    bool is_marked = false;
    if (may_prune) {
        floor = std::max(floor, settled_position(source));
        each_mark(marks, source, SnapshotSelf, [&](Row row, ItemPointer tid) {
            const bool is_own = DatumGetUInt64(row.values[kTransaction]) == own;
            is_marked |= is_own;
            if (!is_own) marks.remove(tid);
        });
    }
    if (!is_marked)
        marks.insert(
            {ObjectIdGetDatum(source), UInt64GetDatum(next_position()), UInt64GetDatum(own), UInt64GetDatum(floor)});
    marks.close();
    last = {source, own, GetCurrentTransactionId()};
}

void mark_bypass_of_family(Oid table) {
    for (const Oid member : with_ancestors(table)) {
        if (is_source(member)) mark_bypass(member);
    }
}

BypassStamp bypass_stamp(Oid source, Snapshot snapshot) {
    const uint64 own = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
    BypassStamp stamp;
    const pg::Table marks = catalog::open(catalog::OwnTable::Bypasses, AccessShareLock);
    each_mark(marks, source, snapshot, [&](Row row, ItemPointer) {
        const uint64 transaction = DatumGetUInt64(row.values[kTransaction]);
        stamp.value +=
            hash_bytes_extended(reinterpret_cast<const unsigned char*>(&transaction), sizeof(transaction), source);
        stamp.has_own_mark |= transaction == own;
    });
    marks.close();
    return stamp;
}

void forget_bypasses(Oid source) {
    if (is_source(source)) return;
    own_mark(source) = {};
    const pg::Table marks = catalog::open(catalog::OwnTable::Bypasses, RowExclusiveLock);
    marks.scan(SnapshotSelf, source, [&](Row, ItemPointer tid) { marks.remove(tid); });
    marks.close();
}

}  // namespace helios::capture
