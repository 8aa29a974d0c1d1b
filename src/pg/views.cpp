#include "helios/pg/views.hpp"

#include "helios/pg/settings.hpp"

extern "C" {
#include "catalog/heap.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/storage.h"
#include "commands/comment.h"
#include "commands/event_trigger.h"
#include "rewrite/rewriteSupport.h"
}

namespace helios::pg {
namespace {

void update_catalog_row(Oid catalog, HeapTuple tuple) {
    Relation rows = table_open(catalog, RowExclusiveLock);
    CatalogTupleUpdate(rows, &tuple->t_self, tuple);
    table_close(rows, RowExclusiveLock);
    CommandCounterIncrement();
}

HeapTuple with_column(Oid catalog, HeapTuple tuple, int column, Datum value) {
    Relation rows = table_open(catalog, AccessShareLock);
    bool is_null = value == 0;
    HeapTuple changed = heap_modify_tuple_by_cols(tuple, RelationGetDescr(rows), 1, &column, &value, &is_null);
    table_close(rows, AccessShareLock);
    return changed;
}

Form_pg_class class_form(HeapTuple tuple) { return reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple)); }

// Parsing can run functions, so it is done with the rights of whoever wrote the query.
void as_author(Oid view, Fn<void()> work) {
    as_role(relation_owner(view), SECURITY_RESTRICTED_OPERATION,
            [&] { with_settings({kSafeSearchPath, {"extra_float_digits", "3"}}, work); });
}

const char* text_of(Oid view) {
    Datum definition = 0;
    as_author(view, [&] { definition = DirectFunctionCall1(pg_get_viewdef, ObjectIdGetDatum(view)); });
    return TextDatumGetCString(definition);
}

Query* parse_for(Oid view, const char* text) {
    Query* query = nullptr;
    as_author(view, [&] {
        query = parse_analyze_fixedparams(linitial_node(RawStmt, pg_parse_query(text)), text, nullptr, 0, nullptr);
    });
    return query;
}

bool begins_with_columns_of(const List* columns, Relation view) {
    const int count = RelationGetNumberOfAttributes(view);
    for (int i = 0; i < std::min(count, list_length(columns)); i++) {
        const auto* old = TupleDescAttr(RelationGetDescr(view), i);
        const ColumnDef* column = list_nth_node(ColumnDef, columns, i);
        if (strcmp(NameStr(old->attname), column->colname) != 0 ||
            Type{old->atttypid, old->atttypmod, old->attcollation} !=
                Type{column->typeName->typeOid, column->typeName->typemod, column->collOid})
            return false;
    }
    return count <= list_length(columns);
}

void add_columns(Oid view, const List* columns) {
    List* alterations = NIL;
    for (auto* column : each<ColumnDef>(columns))
        alterations = lappend(alterations, alteration(AT_AddColumnToView, nullptr, column));
    alter_relation(view, alterations);
}

[[noreturn]] void refuse_for(Oid view, const ObjectAddress& dependent, const char* detail) {
    fail(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
         format("cannot change the columns of view {} because {} depends on them", relation_name(view),
                getObjectDescription(&dependent, false)),
         "Keep the columns that it needs, or drop it first.", detail);
}

void each_dependency_on(Oid relid, Fn<void(const FormData_pg_depend&)> visit) {
    std::array keys{
        scan_key(Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId)),
        scan_key(Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid))};
    Relation dependencies = table_open(DependRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(dependencies, DependReferenceIndexId, true, nullptr, keys.size(), keys.data());
    while (HeapTuple tuple = systable_getnext(scan)) visit(*reinterpret_cast<Form_pg_depend>(GETSTRUCT(tuple)));
    systable_endscan(scan);
    table_close(dependencies, AccessShareLock);
}

// Only a view's query can be parsed again, to find its columns in their new places.
void require_only_views_depend_on(Relation view) {
    const Oid relid = RelationGetRelid(view);
    each_dependency_on(relid, [&](const FormData_pg_depend& link) {
        const bool is_view_query =
            link.classid == RewriteRelationId &&
            get_rewrite_oid(relation_of_rule(link.objid), ViewSelectRuleName, true) == link.objid;
        if (link.deptype == DEPENDENCY_NORMAL && !is_view_query)
            refuse_for(relid, {link.classid, link.objid, 0}, nullptr);
    });
    find_composite_type_dependencies(view->rd_rel->reltype, view, nullptr);
}

// The statements of a rule or of a function with a parsed body; null for other objects.
Node* stored_statements(const FormData_pg_depend& link) {
    bool is_null = true;
    Datum tree = 0;
    if (link.classid == ProcedureRelationId) {
        tree = SysCacheGetAttr(PROCOID, SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(link.objid)),
                               Anum_pg_proc_prosqlbody, &is_null);
    } else if (link.classid == RewriteRelationId) {
        Relation rules = table_open(RewriteRelationId, AccessShareLock);
        tree = heap_getattr(get_catalog_object_by_oid(rules, Anum_pg_rewrite_oid, link.objid),
                            Anum_pg_rewrite_ev_action, RelationGetDescr(rules), &is_null);
        table_close(rules, AccessShareLock);
    }
    return is_null ? nullptr : as_node(stringToNode(TextDatumGetCString(tree)));
}

// A view has no system columns, no pages to sample and no statistics.
void require_no_use_of_storage(Oid relid) {
    const auto samples_it = [&](Node* node, int) {
        const auto* entry = AS(RangeTblEntry, node);
        return entry != nullptr && entry->relid == relid && entry->tablesample != nullptr;
    };
    each_dependency_on(relid, [&](const FormData_pg_depend& link) {
        if (link.refobjsubid >= 0 && link.classid != StatisticExtRelationId &&
            !any_node(stored_statements(link), samples_it))
            return;
        const ObjectAddress dependent{link.classid, link.objid, 0};
        fail(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
             format("cannot adopt {} because {} depends on its storage", relation_name(relid),
                    getObjectDescription(&dependent, false)),
             "Drop or change that first.", "A helios view has no system columns, TABLESAMPLE or extended statistics.");
    });
}

struct Belongings {
    const char* column;
    char* comment;
    Acl* privileges;
};

Vec<Belongings> remove_columns(Oid view) {
    Vec<Belongings> all;
    for (const char* name : column_names_of(view)) {
        const auto attnum = static_cast<AttrNumber>(all.size() + 1);
        bool is_null = false;
        const Datum privileges =
            SysCacheGetAttr(ATTNUM, SearchSysCacheCopyAttNum(view, attnum), Anum_pg_attribute_attacl, &is_null);
        all.push({name, GetComment(view, RelationRelationId, attnum), is_null ? nullptr : DatumGetAclP(privileges)});
        const ObjectAddress column{RelationRelationId, view, attnum};
        DeleteComments(view, RelationRelationId, attnum);
        DeleteSecurityLabel(&column);
        deleteSharedDependencyRecordsFor(RelationRelationId, view, attnum);
        RemoveAttrDefault(view, attnum, DROP_RESTRICT, false, true);
    }
    CommandCounterIncrement();
    for (const Oid catalog : {TypeRelationId, CollationRelationId})
        deleteDependencyRecordsForClass(RelationRelationId, view, catalog, DEPENDENCY_NORMAL);
    DeleteAttributeTuples(view);
    HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(view));
    class_form(tuple)->relnatts = 0;
    update_catalog_row(RelationRelationId, tuple);
    return all;
}

void give_back(Oid view, const Belongings& belongings) {
    const AttrNumber attnum = get_attnum(view, belongings.column);
    if (attnum == InvalidAttrNumber) return;
    CreateComments(view, RelationRelationId, attnum, belongings.comment);
    if (belongings.privileges == nullptr) return;
    Oid* grantees = nullptr;
    const int count = aclmembers(belongings.privileges, &grantees);
    updateAclDependencies(RelationRelationId, view, attnum, relation_owner(view), 0, nullptr, count, grantees);
    update_catalog_row(AttributeRelationId,
                       with_column(AttributeRelationId, SearchSysCacheCopyAttNum(view, attnum),
                                   Anum_pg_attribute_attacl, PointerGetDatum(belongings.privileges)));
}

void store_query(Oid view, Query* query) {
    as_role(relation_owner(view), 0, [&] { StoreViewQuery(view, query, true); });
    CommandCounterIncrement();
}

void replace_columns(Oid view, const List* columns, Query* query) {
    Vec<std::pair<Oid, const char*>> readers;
    for (const Oid reader : views_that_read(view)) {
        LockRelationOid(reader, AccessExclusiveLock);
        if (OidIsValid(relation_owner(reader))) readers.push({reader, text_of(reader)});
    }
    const Vec<Belongings> all = remove_columns(view);
    add_columns(view, columns);
    for (const Belongings& belongings : all) give_back(view, belongings);
    store_query(view, query);
    for (const auto& reader : readers) {
        if (const ErrorData* error =
                attempt([&] { store_query(reader.first, parse_for(reader.first, reader.second)); }))
            refuse_for(view, {RelationRelationId, reader.first, 0}, error->message);
    }
}

}  // namespace

List* column_definitions(const Query* query) {
    List* columns = NIL;
    for (const auto* target : each<TargetEntry>(query->targetList)) {
        if (target->resjunk) continue;
        const Type type = type_of(target->expr);
        if (type_is_collatable(type.oid) && !OidIsValid(type.collation)) {
            fail(ERRCODE_INDETERMINATE_COLLATION,
                 format("could not determine which collation to use for view column \"{}\"", target->resname),
                 "Use the COLLATE clause to set the collation explicitly.");
        }
        columns = lappend(columns, makeColumnDef(target->resname, type.oid, type.typmod, type.collation));
    }
    return columns;
}

Vec<const char*> column_names_of(Oid relid) {
    Vec<const char*> names;
    Relation relation = relation_open(relid, AccessShareLock);
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
        names.push(pstrdup(NameStr(TupleDescAttr(RelationGetDescr(relation), i)->attname)));
    relation_close(relation, NoLock);
    return names;
}

RangeVar* name_of(Oid relid) {
    return makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1);
}

bool existed_for(Oid relid, Snapshot snapshot) {
    ScanKeyData key = scan_key(Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
    Relation relations = table_open(RelationRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(relations, ClassOidIndexId, true, snapshot, 1, &key);
    const bool found = HeapTupleIsValid(systable_getnext(scan));
    systable_endscan(scan);
    table_close(relations, AccessShareLock);
    return found;
}

AlterTableCmd* alteration(AlterTableType type, const char* name, void* definition) {
    AlterTableCmd* command = makeNode(AlterTableCmd);
    command->subtype = type;
    command->name = const_cast<char*>(name);
    command->def = as_node(definition);
    return command;
}

void alter_relation(Oid relid, List* alterations) {
    if (alterations == NIL) return;
    AlterTableStmt* statement = makeNode(AlterTableStmt);
    statement->relation = name_of(relid);
    statement->objtype = get_relkind_objtype(get_rel_relkind(relid));
    statement->cmds = alterations;
    EventTriggerAlterTableStart(as_node(statement));
    AlterTableInternal(relid, alterations, false);
    EventTriggerAlterTableEnd();
    CommandCounterIncrement();
}

Vec<Oid> views_built_on(Oid relid) {
    Vec<Oid> views = views_that_read(relid);
    for (int i = 0; i < views.size(); i++) {
        for (const Oid reader : views_that_read(views[i])) views.push_unique(reader);
    }
    return views;
}

Query* reparse_view(Oid view) { return parse_for(view, text_of(view)); }

void redefine_view(Oid view, Query* query) {
    const List* columns = column_definitions(query);
    Relation relation = relation_open(view, AccessExclusiveLock);
    CheckTableNotInUse(relation, "ALTER VIEW");
    const int count = RelationGetNumberOfAttributes(relation);
    const bool only_adds = begins_with_columns_of(columns, relation);
    if (!only_adds) require_only_views_depend_on(relation);
    relation_close(relation, NoLock);
    if (!only_adds) return replace_columns(view, columns, query);
    add_columns(view, list_copy_tail(columns, count));
    store_query(view, query);
}

// Stored queries that read it need no change: the rewriter looks up each relation's kind anew.
void turn_into_view(Oid materialized_view) {
    const Oid relid = materialized_view;
    require_no_use_of_storage(relid);
    Relation relation = table_open(relid, AccessExclusiveLock);
    CheckTableNotInUse(relation, "ALTER MATERIALIZED VIEW");
    const List* indexes = RelationGetIndexList(relation);
    const Oid toast = relation->rd_rel->reltoastrelid;
    table_close(relation, NoLock);
    for (int i = 0; i < list_length(indexes); i++) drop_relation(list_nth_oid(indexes, i), DROP_RESTRICT);
    if (OidIsValid(toast)) {
        deleteDependencyRecordsFor(RelationRelationId, toast, false);
        CommandCounterIncrement();
        drop_relation(toast, DROP_RESTRICT);
    }

    relation = table_open(relid, NoLock);
    RelationDropStorage(relation);
    pgstat_drop_relation(relation);
    table_close(relation, NoLock);
    DeleteSystemAttributeTuples(relid);
    RemoveStatistics(relid, 0);
    deleteDependencyRecordsForClass(RelationRelationId, relid, AccessMethodRelationId, DEPENDENCY_NORMAL);

    HeapTuple tuple = with_column(RelationRelationId, SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid)),
                                  Anum_pg_class_reloptions, 0);
    Form_pg_class form = class_form(tuple);
    form->relkind = RELKIND_VIEW;
    form->relam = form->relfilenode = form->reltablespace = form->reltoastrelid = InvalidOid;
    form->relpages = form->relallvisible = 0;
    form->reltuples = -1;
    form->relhasindex = false;
    form->relispopulated = true;
    form->relreplident = REPLICA_IDENTITY_NOTHING;
    form->relfrozenxid = form->relminmxid = InvalidTransactionId;
    update_catalog_row(RelationRelationId, tuple);
}

}  // namespace helios::pg
