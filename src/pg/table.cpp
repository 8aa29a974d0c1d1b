#include "helios/pg/table.hpp"

namespace helios::pg {

Table::Table(Oid relid, LOCKMODE mode) : relation_(table_open(relid, mode)) {}

void Table::insert(std::initializer_list<Datum> values) const {
    const Row row = Row::allocate(static_cast<int>(values.size()));
    std::copy(values.begin(), values.end(), row.values);
    insert(row);
}

void Table::insert(Row row) const {
    HeapTuple tuple = heap_form_tuple(RelationGetDescr(relation_), row.values, row.nulls);
    CatalogTupleInsert(relation_, tuple);
    heap_freetuple(tuple);
}

void Table::update(ItemPointer tid, Row row) const {
    CatalogTupleUpdate(relation_, tid, heap_form_tuple(RelationGetDescr(relation_), row.values, row.nulls));
}

void Table::remove(ItemPointer tid) const { CatalogTupleDelete(relation_, tid); }

void Table::scan(Snapshot snapshot, std::span<ScanKeyData> keys, Visitor visit) const {
    const Oid index = keys.empty() ? InvalidOid : linitial_oid(RelationGetIndexList(relation_));
    const Row row = Row::allocate(RelationGetNumberOfAttributes(relation_));
    SysScanDesc scan =
        systable_beginscan(relation_, index, OidIsValid(index), snapshot, static_cast<int>(keys.size()), keys.data());
    while (HeapTuple tuple = systable_getnext(scan)) {
        CHECK_FOR_INTERRUPTS();
        heap_deform_tuple(tuple, RelationGetDescr(relation_), row.values, row.nulls);
        ItemPointerData tid = tuple->t_self;
        visit(row, &tid);
    }
    systable_endscan(scan);
}

void Table::scan(Snapshot snapshot, Oid first_column, Visitor visit) const {
    std::array key{scan_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(first_column))};
    scan(snapshot, key, visit);
}

void Table::remove_all(Oid first_column) const {
    with_latest_snapshot([&] { scan(GetActiveSnapshot(), first_column, [&](Row, ItemPointer tid) { remove(tid); }); });
}

void Table::close() const { table_close(relation_, NoLock); }

ScanKeyData scan_key(AttrNumber column, StrategyNumber strategy, RegProcedure procedure, Datum value) {
    ScanKeyData key;
    ScanKeyInit(&key, column, strategy, procedure, value);
    return key;
}

void with_latest_snapshot(Fn<void()> work) {
    PushActiveSnapshot(GetLatestSnapshot());
    work();
    PopActiveSnapshot();
}

Oid relation_owner(Oid relid) {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
    if (!HeapTupleIsValid(tuple)) return InvalidOid;
    const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->relowner;
    ReleaseSysCache(tuple);
    return owner;
}

const char* relation_name(Oid relid) {
    return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
}

}  // namespace helios::pg
