#include "helios/rewrite/constraints.hpp"

#include "helios/pg/blocks.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
}

namespace helios::rewrite {
namespace {

// Constraints do not span inheritance children, and nothing enforces those of a foreign table.
bool enforces_constraints(const RangeTblEntry* table) {
    if (table->rtekind != RTE_RELATION) return false;
    if (table->relkind == RELKIND_PARTITIONED_TABLE) return table->inh;
    return table->relkind == RELKIND_RELATION && !(table->inh && has_subclass(table->relid));
}

template <typename Work>
auto with_table(Oid relid, Work work) {
    Relation table = table_open(relid, NoLock);
    auto result = work(table);
    table_close(table, NoLock);
    return result;
}

Columns key_of_index(Relation table, HeapTuple tuple) {
    const auto* index = reinterpret_cast<Form_pg_index>(GETSTRUCT(tuple));
    if (!index->indisunique || !index->indimmediate || !index->indisvalid || index->indisexclusion ||
        !heap_attisnull(tuple, Anum_pg_index_indpred, nullptr)) {
        return {};
    }
    const auto oids = [&](AttrNumber field) {
        bool is_null = false;
        return reinterpret_cast<oidvector*>(SysCacheGetAttr(INDEXRELID, tuple, field, &is_null))->values;
    };
    Columns key;
    for (int i = 0; i < index->indnkeyatts; i++) {
        const AttrNumber attnum = index->indkey.values[i];
        if (attnum <= 0) return {};
        const auto* column = TupleDescAttr(RelationGetDescr(table), attnum - 1);
        const Oid family = lookup_type_cache(column->atttypid, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
        if (get_opclass_family(oids(Anum_pg_index_indclass)[i]) != family ||
            oids(Anum_pg_index_indcollation)[i] != column->attcollation) {
            return {};
        }
        key.push(attnum);
    }
    return key;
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

Vec<Columns> unique_keys(const RangeTblEntry* table) {
    if (!enforces_constraints(table)) return {};
    return with_table(table->relid, [](Relation relation) {
        Vec<Columns> keys;
        const List* indexes = RelationGetIndexList(relation);
        for (int i = 0; i < list_length(indexes); i++) {
            HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, i)));
            if (tuple == nullptr) continue;
            if (Columns key = key_of_index(relation, tuple); !key.empty()) keys.push(key);
            ReleaseSysCache(tuple);
        }
        return keys;
    });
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
        ForeignKey& found = keys.push({});
        found.from.append(std::span(key->conkey, key->nkeys));
        found.to.append(std::span(key->confkey, key->nkeys));
    }
    return keys;
}

Expr* column_of(const RangeTblEntry* table, int index, AttrNumber attnum) {
    pg::Type type{};
    get_atttypetypmodcoll(table->relid, attnum, &type.oid, &type.typmod, &type.collation);
    return pg::column_of(index, attnum, type);
}

}  // namespace helios::rewrite
