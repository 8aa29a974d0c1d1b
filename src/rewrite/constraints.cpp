#include "helios/rewrite/constraints.hpp"

#include "helios/pg/blocks.hpp"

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

bool has_disabled_check(Oid relid, Oid constraint) {
    return with_table(relid, [&](Relation table) {
        const TriggerDesc* all = table->trigdesc;
        return all != nullptr &&
               std::any_of(all->triggers, all->triggers + all->numtriggers, [&](const Trigger& check) {
                   return check.tgconstraint == constraint && check.tgenabled != TRIGGER_FIRES_ON_ORIGIN &&
                          check.tgenabled != TRIGGER_FIRES_ALWAYS;
               });
    });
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
        if (key->confrelid != to->relid || get_rel_relispartition(to->relid) || !is_always_valid(key->conoid) ||
            has_disabled_check(from->relid, key->conoid) || has_disabled_check(to->relid, key->conoid)) {
            continue;
        }
        ForeignKey found;
        found.from.append(std::span(key->conkey, key->nkeys));
        found.to.append(std::span(key->confkey, key->nkeys));
        // A key with a PERIOD, or under another equality, promises no equal row.
        const auto is_referenced = [&](const Columns& unique) { return std::ranges::is_permutation(unique, found.to); };
        if (std::ranges::any_of(unique_keys(to), is_referenced)) keys.push(found);
    }
    return keys;
}

Expr* column_of(const RangeTblEntry* table, int index, AttrNumber attnum) {
    pg::Type type{};
    get_atttypetypmodcoll(table->relid, attnum, &type.oid, &type.typmod, &type.collation);
    return pg::column_of(index, attnum, type);
}

}  // namespace helios::rewrite
