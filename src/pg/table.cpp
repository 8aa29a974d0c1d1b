#include "helios/pg/table.hpp"

#include "helios/pg/compat.hpp"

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

void Table::scan(Snapshot snapshot, std::span<ScanKeyData> keys, Visitor visit, bool only_first) const {
    const Oid index = keys.empty() ? InvalidOid : linitial_oid(RelationGetIndexList(relation_));
    const Row row = Row::allocate(RelationGetNumberOfAttributes(relation_));
    SysScanDesc scan =
        systable_beginscan(relation_, index, OidIsValid(index), snapshot, static_cast<int>(keys.size()), keys.data());
    while (HeapTuple tuple = systable_getnext(scan)) {
        CHECK_FOR_INTERRUPTS();
        heap_deform_tuple(tuple, RelationGetDescr(relation_), row.values, row.nulls);
        ItemPointerData tid = tuple->t_self;
        visit(row, &tid);
        if (only_first) break;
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

bool try_lock(Oid relid) { return ConditionalLockRelationOid(relid, AccessShareLock); }

bool try_lock_with_indexes(Oid relid) {
    if (!try_lock(relid)) return false;
    Relation relation = try_relation_open(relid, NoLock);
    if (relation == nullptr) return true;
    const List* indexes = RelationGetIndexList(relation);
    relation_close(relation, NoLock);
    for (int i = 0; i < list_length(indexes); i++) {
        if (!try_lock(list_nth_oid(indexes, i))) return false;
    }
    return true;
}

bool lock_object(LockKind kind, Oid object, uint32 part, LOCKMODE mode, bool wait) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, object, part, static_cast<uint16>(kind));
    if (LockAcquire(&tag, mode, false, !wait) == LOCKACQUIRE_NOT_AVAIL) return false;
    AcceptInvalidationMessages();
    return true;
}

bool is_locked_by_another(LockKind kind, Oid object) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, object, 0, static_cast<uint16>(kind));
    int holders = 0;
    GetLockConflicts(&tag, ShareLock, &holders);
    return holders > 0;
}

bool holds_object_lock(LockKind kind, Oid object, LOCKMODE mode) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, object, 0, static_cast<uint16>(kind));
    return holds_lock(&tag, mode);
}

void set_text(Row row, int column, const char* text) {
    row.values[column] = text ? CStringGetTextDatum(text) : 0;
    row.nulls[column] = text == nullptr;
}

void as_role(Oid role, int restrictions, Fn<void()> work) {
    Oid user = InvalidOid;
    int context = 0;
    GetUserIdAndSecContext(&user, &context);
    SetUserIdAndSecContext(role, context | restrictions | SECURITY_LOCAL_USERID_CHANGE);
    work();
    SetUserIdAndSecContext(user, context);
}

Vec<Oid> views_that_read(Oid relid) {
    std::array keys{
        scan_key(Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId)),
        scan_key(Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid))};
    Vec<Oid> views;
    Relation dependencies = table_open(DependRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(dependencies, DependReferenceIndexId, true, nullptr, keys.size(), keys.data());
    while (HeapTuple tuple = systable_getnext(scan)) {
        const auto* dependency = reinterpret_cast<Form_pg_depend>(GETSTRUCT(tuple));
        if (dependency->classid == RewriteRelationId) views.push_unique(relation_of_rule(dependency->objid));
    }
    systable_endscan(scan);
    table_close(dependencies, AccessShareLock);
    views.erase_if([&](Oid view) { return view == relid; });
    return views;
}

Oid relation_of_rule(Oid rule) {
    Relation rules = table_open(RewriteRelationId, AccessShareLock);
    HeapTuple tuple = get_catalog_object_by_oid(rules, Anum_pg_rewrite_oid, rule);
    table_close(rules, AccessShareLock);
    return HeapTupleIsValid(tuple) ? reinterpret_cast<Form_pg_rewrite>(GETSTRUCT(tuple))->ev_class : InvalidOid;
}

Vec<Oid> relations_read_by(Oid view) {
    Vec<Oid> relations;
    Relation relation = table_open(view, AccessShareLock);
    each_node(relation->rd_rules->rules[0]->actions, [&](Node* node) {
        const auto* entry = AS(RangeTblEntry, node);
        if (entry != nullptr && entry->rtekind == RTE_RELATION && entry->relid != view)
            relations.push_unique(entry->relid);
    });
    table_close(relation, NoLock);
    return relations;
}

void drop_relation(Oid relid, DropBehavior behavior) {
    const ObjectAddress address{RelationRelationId, relid, 0};
    LockRelationOid(relid, AccessExclusiveLock);
    if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid))) performDeletion(&address, behavior, 0);
    CommandCounterIncrement();
}

void revoke_all(Oid relid) {
    HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
    bool is_default = false;
    const Datum privileges = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &is_default);
    if (is_default) return;
    Oid* grantees = nullptr;
    const int count = aclmembers(DatumGetAclP(privileges), &grantees);
    updateAclDependencies(RelationRelationId, relid, 0, relation_owner(relid), count, grantees, 0, nullptr);

    Relation classes = table_open(RelationRelationId, RowExclusiveLock);
    int column = Anum_pg_class_relacl;
    Datum none = 0;
    bool is_null = true;
    CatalogTupleUpdate(classes, &tuple->t_self,
                       heap_modify_tuple_by_cols(tuple, RelationGetDescr(classes), 1, &column, &none, &is_null));
    table_close(classes, RowExclusiveLock);
    CommandCounterIncrement();
}

Oid relation_owner(Oid relid) {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
    if (!HeapTupleIsValid(tuple)) return InvalidOid;
    const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->relowner;
    ReleaseSysCache(tuple);
    return owner;
}

double estimated_rows_in(Relation table) {
    BlockNumber pages = 0;
    double rows = 0;
    double all_visible = 0;
    estimate_rel_size(table, nullptr, &pages, &rows, &all_visible);
    return pages > 0 ? rows * RelationGetNumberOfBlocks(table) / pages : 0;
}

bool is_open_to(Oid relid, Oid role) {
    return pg_class_aclcheck(relid, role, ACL_SELECT) == ACLCHECK_OK &&
           check_enable_rls(relid, role, true) != RLS_ENABLED;
}

const char* relation_name(Oid relid) {
    return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
}

}  // namespace helios::pg
