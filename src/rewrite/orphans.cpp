// Rule: a key that holds under one snapshot holds under every later one, until a transaction bypasses it. So one
// reader searches the tables for orphans, and all backends share that proof while capture marks no new bypass.
// A search reads both tables, and is put off until the rewrites that wait for it would have saved as much.
// It is left to a statement that costs nearly as much itself.
#include "helios/rewrite/orphans.hpp"

#include "helios/capture/bypasses.hpp"
#include "helios/capture/triggers.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/shared_cache.hpp"
#include "helios/refresh/freshness.hpp"
#include "helios/rewrite/constraints.hpp"
#include "helios/rewrite/join.hpp"
#include "helios/rewrite/premises.hpp"
#include "helios/rewrite/settings.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
}

namespace helios::rewrite {
namespace {

// A search costs this many times cpu_tuple_cost for each row. Tables of up to kFreeRows are searched at once.
constexpr double kTuplesPerRow = 3;
constexpr double kFreeRows = 100000;

// A statement searches for at most this many times its own cost, or through this many rows.
constexpr double kMostSearchPerCost = 4;
constexpr double kNegligibleRows = 10000;

// Where a snapshot stands in the order of commits.
struct Position {
    uint64 horizon;
    int running;

    // A snapshot does not list its own transaction.
    static Position of(const catalog::Frontier& seen) {
        const uint64 own = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
        return {seen.horizon, seen.running.size() + (own != 0 && own < seen.horizon ? 1 : 0)};
    }

    bool is_before(Position other) const {
        return horizon < other.horizon || (horizon == other.horizon && running > other.running);
    }
};

struct Subject {
    Oid database;
    Oid constraint;
    bool operator==(const Subject&) const = default;
};

// What is known of a key since it was last bypassed.
struct Knowledge {
    uint64 stamp;

    // An earlier transaction may have deleted a referenced row while a bypass gave it a child that it could not see.
    uint64 first_innocent;
    Cost credit;
    std::optional<Position> proved_at = {};
};

using Proofs = pg::SharedCache<Subject, Knowledge, 256>;

Cost cost_of_search(double rows) { return rows * kTuplesPerRow * cpu_tuple_cost; }

capture::BypassStamp stamp_of(const FormData_pg_constraint& key, Snapshot snapshot) {
    const capture::BypassStamp child = capture::bypass_stamp(key.conrelid, snapshot);
    const capture::BypassStamp parent = capture::bypass_stamp(key.confrelid, snapshot);
    return {hash_combine64(child.value, parent.value), child.has_own_mark || parent.has_own_mark};
}

Knowledge knowledge_of(Oid constraint, capture::BypassStamp stamp) {
    const std::optional<Knowledge> known = Proofs::find({MyDatabaseId, constraint});
    if (known && known->stamp == stamp.value) return *known;
    return {stamp.value, U64FromFullTransactionId(ReadNextFullTransactionId()),
            stamp.has_own_mark ? 0 : cost_of_search(kFreeRows)};
}

bool is_affordable(Cost search, const Knowledge& known, Stakes stakes) {
    const Cost most = std::max(kMostSearchPerCost * stakes.original, cost_of_search(kNegligibleRows));
    return is_forced() || search <= std::min(known.credit, most);
}

// An update that moves a row to another partition also deletes it.
bool may_cancel_action(Oid relid, const FormData_pg_constraint& key) {
    const auto acts = [](char action) {
        return action != FKCONSTR_ACTION_NOACTION && action != FKCONSTR_ACTION_RESTRICT;
    };
    const bool deletes = key.confdeltype == FKCONSTR_ACTION_CASCADE;
    const bool updates = acts(key.confupdtype) || (acts(key.confdeltype) && !deletes);
    if (!deletes && !updates) return false;
    Relation table = table_open(relid, NoLock);
    const TriggerDesc* triggers = table->trigdesc;
    const bool may =
        table->rd_rules != nullptr ||
        (triggers != nullptr && (triggers->trig_delete_before_row || (updates && triggers->trig_update_before_row)));
    table_close(table, NoLock);
    return may;
}

int add_table(Query* query, Oid relid) {
    const char kind = get_rel_relkind(relid);
    return pg::add_trusted_table(query, relid, kind, kind == RELKIND_PARTITIONED_TABLE);
}

// SELECT FROM child LEFT JOIN parent ON <the key> WHERE <the child's columns are not NULL> AND <the parent's are>
Query* orphans_of(HeapTuple constraint) {
    int width = 0;
    std::array<AttrNumber, INDEX_MAX_KEYS> from{};
    std::array<AttrNumber, INDEX_MAX_KEYS> to{};
    std::array<Oid, INDEX_MAX_KEYS> equalities{};
    DeconstructFkConstraintRow(constraint, &width, from.data(), to.data(), equalities.data(), nullptr, nullptr, nullptr,
                               nullptr);

    const auto* key = reinterpret_cast<Form_pg_constraint>(GETSTRUCT(constraint));
    Query* query = pg::empty_select();
    Join child{.tables = {add_table(query, key->conrelid)}};
    Join parent{.tables = {add_table(query, key->confrelid)}};
    const auto column = [&](const Join& side, AttrNumber attnum) {
        return column_of(rt_fetch(side.tables[0], query->rtable), side.tables[0], attnum);
    };
    for (int i = 0; i < width; i++) {
        Oid left = InvalidOid;
        Oid right = InvalidOid;
        op_input_types(equalities[i], &left, &right);
        Expr* referenced = column(parent, to[i]);
        parent.quals.push(pg::compare(equalities[i], pg::cast(referenced, left),
                                      pg::cast(column(child, from[i]), right), pg::type_of(referenced).collation));
        child.quals.push(pg::null_test(column(child, from[i]), IS_NOT_NULL));
    }
    child.quals.push(pg::null_test(column(parent, to[0]), IS_NULL));
    child.optional.push(&parent);
    finish_query(query, child);
    return query;
}

bool may_share_proof(const FormData_pg_constraint& key, const Knowledge& known, Snapshot snapshot) {
    const catalog::Frontier seen = catalog::Frontier::seen_by(snapshot);
    const auto is_innocent = [&](uint64 transaction) { return transaction >= known.first_innocent; };
    const auto may_cancel = [&](Oid table) { return may_cancel_action(table, key); };
    return !TransactionIdIsValid(GetTopTransactionIdIfAny()) && is_innocent(seen.horizon) &&
           std::ranges::all_of(seen.running, is_innocent) && stamp_of(key, snapshot).value == known.stamp &&
           std::ranges::none_of(capture::tables_of({key.conrelid, true}, NoLock), may_cancel);
}

}  // namespace

const char* why_key_may_not_hold(Oid constraint, Snapshot snapshot, Stakes stakes) {
    HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));
    if (!HeapTupleIsValid(tuple)) return "a foreign key has been dropped";
    const FormData_pg_constraint& key = *reinterpret_cast<Form_pg_constraint>(GETSTRUCT(tuple));
    const Position position = Position::of(catalog::Frontier::seen_by(snapshot));
    const capture::BypassStamp stamp = stamp_of(key, nullptr);
    Knowledge known = knowledge_of(constraint, stamp);
    if (known.proved_at && !position.is_before(*known.proved_at)) return nullptr;

    Vec<Oid> tables = capture::tables_of({key.conrelid, true}, NoLock);
    tables.append(capture::tables_of({key.confrelid, true}, NoLock));
    const Cost cost = cost_of_search(refresh::estimated_rows(tables));
    known.credit += std::max(stakes.saving, 0.0);
    const bool searches = is_affordable(cost, known, stakes) && std::ranges::all_of(tables, pg::try_lock_with_indexes);
    if (searches) known.credit = std::max(known.credit - cost, 0.0);
    // Those who come during the search do not repeat it. But a transaction that has bypassed the key can do so again
    // under the same stamp, so only after its end can anyone tell who is innocent.
    if (!stamp.has_own_mark) Proofs::put({MyDatabaseId, constraint}, known);
    if (!searches) return format("foreign key {} has yet to be verified", NameStr(key.conname));
    const char* broken = format("rows were written past foreign key {}", NameStr(key.conname));
    if (const char* reason = run_probe({orphans_of(tuple)}, snapshot, broken)) return reason;
    if (may_share_proof(key, known, snapshot)) {
        known.proved_at = position;
        Proofs::put({MyDatabaseId, constraint}, known);
    }
    return nullptr;
}

void install_key_proofs() { Proofs::reserve("helios_mv foreign keys"); }

}  // namespace helios::rewrite
