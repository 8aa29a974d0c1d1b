#include "helios/pg/keys.hpp"

namespace helios::pg {
namespace {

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

}  // namespace

bool enforces_constraints(const RangeTblEntry* table) {
    if (table->rtekind != RTE_RELATION) return false;
    if (table->relkind == RELKIND_PARTITIONED_TABLE) return table->inh;
    return table->relkind == RELKIND_RELATION && !(table->inh && has_subclass(table->relid));
}

Vec<Columns> unique_keys(const RangeTblEntry* table, TransactionId since) {
    Vec<Columns> keys;
    if (!enforces_constraints(table)) return keys;
    Relation relation = table_open(table->relid, NoLock);
    const List* indexes = RelationGetIndexList(relation);
    for (int i = 0; i < list_length(indexes); i++) {
        HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, i)));
        if (tuple == nullptr) continue;
        const bool is_old =
            !TransactionIdIsValid(since) || TransactionIdPrecedes(HeapTupleHeaderGetXmin(tuple->t_data), since);
        if (Columns key = key_of_index(relation, tuple); is_old && !key.empty()) keys.push(key);
        ReleaseSysCache(tuple);
    }
    table_close(relation, NoLock);
    return keys;
}

}  // namespace helios::pg
