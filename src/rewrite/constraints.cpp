#include "helios/rewrite/constraints.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/catalog/state.hpp"
#include "helios/pg/blocks.hpp"
#include "helios/pg/compat.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
}

namespace helios::rewrite {
namespace {

using pg::enforces_constraints;

template <typename Work>
auto with_table(Oid relid, Work work) {
    Relation table = table_open(relid, NoLock);
    auto result = work(table);
    table_close(table, NoLock);
    return result;
}

bool is_always_valid(Oid constraint) {
    HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
    if (tuple == nullptr) return false;
    const auto* form = reinterpret_cast<Form_pg_constraint>(GETSTRUCT(tuple));
    const bool valid = form->convalidated && !form->condeferrable;
    ReleaseSysCache(tuple);
    return valid;
}

// Whether a column, index or constraint was added or changed by a transaction that the snapshot does not see, or by
// this one in `first_command` or later.
bool was_altered_after(Oid relid, Snapshot snapshot, CommandId first_command) {
    struct Catalog {
        Oid table;
        Oid index;
        AttrNumber relation;
    };
    constexpr std::array kCatalogs = {
        Catalog{AttributeRelationId, AttributeRelidNumIndexId, Anum_pg_attribute_attrelid},
        Catalog{IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid},
        Catalog{ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid}};
    bool is_newer = false;
    for (const Catalog& catalog : kCatalogs) {
        ScanKeyData key = pg::scan_key(catalog.relation, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
        Relation rows = table_open(catalog.table, AccessShareLock);
        SysScanDesc scan = systable_beginscan(rows, catalog.index, true, nullptr, 1, &key);
        while (HeapTuple tuple = systable_getnext(scan)) {
            const TransactionId author = HeapTupleHeaderGetXmin(tuple->t_data);
            is_newer |= TransactionIdIsCurrentTransactionId(author)
                            ? HeapTupleHeaderGetCmin(tuple->t_data) >= first_command
                            : XidInMVCCSnapshot(author, snapshot);
        }
        systable_endscan(scan);
        table_close(rows, AccessShareLock);
    }
    return is_newer;
}

}  // namespace

bool is_never_null(const RangeTblEntry* table, AttrNumber attnum) {
    if (attnum <= 0 || !enforces_constraints(table)) return false;
    return with_table(table->relid, [&](Relation relation) { return pg::is_declared_not_null(relation, attnum); });
}

Vec<ForeignKey> foreign_keys(const RangeTblEntry* from, const RangeTblEntry* to) {
    Vec<ForeignKey> keys;
    if (!enforces_constraints(from) || !enforces_constraints(to)) return keys;
    const List* declared = with_table(from->relid, [](Relation table) { return copy(RelationGetFKeyList(table)); });
    for (const auto* key : each<ForeignKeyCacheInfo>(declared)) {
        // A key to a partitioned table is listed once more for each partition, though it may point at any of them.
        if (key->confrelid != to->relid || get_rel_relispartition(to->relid) || !is_always_valid(key->conoid)) continue;
        ForeignKey found{key->conoid, {}, {}};
        found.from.append(std::span(key->conkey, key->nkeys));
        found.to.append(std::span(key->confkey, key->nkeys));
        // A key with a PERIOD, or under another equality, promises no equal row.
        const auto is_referenced = [&](const Columns& unique) { return std::ranges::is_permutation(unique, found.to); };
        if (std::ranges::any_of(unique_keys(to), is_referenced)) keys.push(found);
    }
    return keys;
}

// Constraints are checked against the latest rows. An older snapshot also sees the rows that were deleted to make way
// for a new constraint, or for this transaction's own writes. At any isolation level a snapshot can be older than the
// plan: a stable function and EXECUTE plan under their statement's.
bool may_break_constraints(const Vec<Oid>& tables, Snapshot snapshot) {
    const bool has_written = TransactionIdIsValid(GetTopTransactionIdIfAny());
    const bool misses_commits = catalog::Frontier::seen_by(GetLatestSnapshot()).is_ahead_of(snapshot);
    const bool misses_commands = has_written && snapshot->curcid < GetCurrentCommandId(false);
    if (!misses_commits && !misses_commands) return false;

    // Only a transaction's snapshot shows its own work without the commits that this work relied on.
    const bool doubts_own_work = has_written && misses_commits && IsolationUsesXactSnapshot();
    return std::ranges::any_of(tables, [&](Oid table) {
        return was_altered_after(table, snapshot, doubts_own_work ? FirstCommandId : snapshot->curcid) ||
               (doubts_own_work &&
                std::ranges::any_of(capture::tables_of({table, true}, NoLock), pg::holds_write_lock));
    });
}

Expr* column_of(const RangeTblEntry* table, int index, AttrNumber attnum) {
    pg::Type type{};
    get_atttypetypmodcoll(table->relid, attnum, &type.oid, &type.typmod, &type.collation);
    return pg::column_of(index, attnum, type);
}

}  // namespace helios::rewrite
