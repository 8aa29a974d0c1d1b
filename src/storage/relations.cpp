// Creating the relations and indexes behind a view.
#include "helios/pg/compat.hpp"
#include "helios/pg/views.hpp"
#include "helios/storage/layout.hpp"

extern "C" {
#include "commands/tablespace.h"
}

namespace helios::storage {
namespace {

constexpr const char* kIndexMarker = "helios";
constexpr int kUpdatedFillFactor = 80;

RangeVar* internal_name(const char* name) { return makeRangeVar(pstrdup(pg::kStoreSchema), pstrdup(name), -1); }

Query* with_names(Query* query, const Vec<const char*>& names) {
    Query* named = copy(query);
    for (int i = 0; i < names.size(); i++)
        list_nth_node(TargetEntry, named->targetList, i)->resname = pstrdup(names[i]);
    return named;
}

Oid define_relation(RangeVar* name, Query* query, char kind, Oid owner, List* options = NIL,
                    const char* access_method = "heap", Oid tablespace = InvalidOid) {
    CreateStmt* statement = makeNode(CreateStmt);
    statement->options = options;
    statement->relation = name;
    if (kind != RELKIND_VIEW) statement->accessMethod = pstrdup(access_method);
    if (kind == RELKIND_RELATION) name->relpersistence = RELPERSISTENCE_UNLOGGED;
    if (OidIsValid(tablespace)) statement->tablespacename = get_tablespace_name(tablespace);
    statement->tableElts = pg::column_definitions(query);
    const Oid relid = DefineRelation(statement, kind, owner, nullptr, nullptr).objectId;
    CommandCounterIncrement();
    if (kind != RELKIND_VIEW) NewRelationCreateToastTable(relid, 0);
    if (kind != RELKIND_RELATION) StoreViewQuery(relid, query, false);
    CommandCounterIncrement();
    return relid;
}

Oid define_internal(const char* name, Query* query, char kind, Oid owner, List* options = NIL) {
    const Oid relid = define_relation(internal_name(name), query, kind, owner, options);
    pg::revoke_all(relid);
    return relid;
}

// Gives no rows. It reads these relations so that pg_dump restores them first.
Query* placeholder_query(const Layout& layout, const Vec<Oid>& relations) {
    ParseState* parser = make_parsestate(nullptr);
    for (const Oid relid : relations) {
        Relation relation = table_open(relid, AccessShareLock);
        addNSItemToQuery(parser, addRangeTableEntryForRelation(parser, relation, AccessShareLock, nullptr, true, true),
                         true, true, true);
        table_close(relation, NoLock);
    }
    Query* query = pg::query_from(parser);
    query->jointree->quals = as_node(pg::bool_const(false));
    for (int i = 0; i < layout.types.size(); i++) {
        const auto number = static_cast<AttrNumber>(i + 1);
        query->targetList = lappend(query->targetList, makeTargetEntry(pg::null_const(layout.types[i]), number,
                                                                       pstrdup(layout.names[i]), false));
    }
    return query;
}

const char* name_beside(Oid store, const char* kind) {
    return ChooseRelationName(get_rel_name(store), nullptr, kind, get_rel_namespace(store), false);
}

bool is_index_on(Oid index, const Index& wanted) {
    Relation relation = index_open(index, AccessShareLock);
    bool same = relation->rd_index->indnatts == wanted.columns.size() && relation->rd_index->indisvalid &&
                relation->rd_rel->relam == (wanted.hashed ? HASH_AM_OID : BTREE_AM_OID) &&
                RelationGetIndexPredicate(relation) == NIL;
    for (int i = 0; same && i < wanted.columns.size(); i++)
        same = relation->rd_index->indkey.values[i] == wanted.columns[i].column + 1;
    index_close(relation, NoLock);
    return same;
}

Oid find_index(Relation store, const Index& wanted) {
    const List* indexes = RelationGetIndexList(store);
    for (int i = 0; i < list_length(indexes); i++) {
        if (is_index_on(list_nth_oid(indexes, i), wanted)) return list_nth_oid(indexes, i);
    }
    return InvalidOid;
}

Index key_index(const Layout& layout) {
    Index index;
    for (const int place : layout.prefix) index.columns.push({layout.key[place]});
    index.columns.push({layout.hash_column()});
    return index;
}

void create_index(Oid store, const Layout& layout, const Index& index) {
    IndexStmt* statement = makeNode(IndexStmt);
    statement->relation = internal_name(get_rel_name(store));
    statement->idxname =
        ChooseRelationName(get_rel_name(store), nullptr, kIndexMarker, get_rel_namespace(store), false);
    statement->accessMethod = pstrdup(index.hashed ? "hash" : "btree");
    statement->transformed = true;
    for (const IndexColumn& column : index.columns) {
        IndexElem* element = makeNode(IndexElem);
        element->name = pstrdup(layout.names[column.column]);
        if (column.descending) element->ordering = SORTBY_DESC;
        if (column.nulls_first != column.descending)
            element->nulls_ordering = column.nulls_first ? SORTBY_NULLS_FIRST : SORTBY_NULLS_LAST;
        statement->indexParams = lappend(statement->indexParams, element);
    }
    pg::define_index(store, statement);
    CommandCounterIncrement();
}

}  // namespace

Oid create_store(const char* name, const Layout& layout, Oid definition, Oid owner) {
    DefElem* room = makeDefElem(pstrdup("fillfactor"), as_node(makeInteger(kUpdatedFillFactor)), -1);
    const bool is_unlogged = layout.backend == catalog::Storage::Memory;
    const Oid store =
        define_internal(name, placeholder_query(layout, {definition}), is_unlogged ? RELKIND_RELATION : RELKIND_MATVIEW,
                        owner, layout.is_updated ? lappend(NIL, room) : NIL);
    if (is_unlogged)
        define_internal(name_beside(store, "anchor"), placeholder_query({}, {definition, store}), RELKIND_MATVIEW,
                        owner);
    return store;
}

Oid create_run(Oid storage, const Layout& layout, Oid definition, const char* access_method, bool indexed) {
    const Oid run =
        define_relation(internal_name(name_beside(storage, "run")), placeholder_query(layout, {definition}),
                        RELKIND_MATVIEW, pg::relation_owner(storage), NIL, access_method, get_rel_tablespace(storage));
    pg::revoke_all(run);
    set_populated(run, true);
    if (indexed) create_index(run, layout, {{{layout.hash_column()}}});
    return run;
}

Oid anchor_of(Oid store) {
    for (const Oid reader : get_rel_relkind(store) == RELKIND_RELATION ? pg::views_that_read(store) : Vec<Oid>{}) {
        if (get_rel_relkind(reader) == RELKIND_MATVIEW && get_rel_namespace(reader) == get_rel_namespace(store) &&
            pg::relation_owner(reader) == pg::relation_owner(store))
            return reader;
    }
    return InvalidOid;
}

void set_populated(Oid store, bool populated) {
    Relation relation = table_open(store, RowExclusiveLock);
    if (RelationIsPopulated(relation) != populated) {
        LockRelationOid(store, ShareUpdateExclusiveLock);
        SetMatViewPopulatedState(relation, populated);
    }
    table_close(relation, NoLock);
}

void analyze(Oid store, const Layout& layout, int outputs) {
    VacuumParams parameters{};
    parameters.options = VACOPT_ANALYZE | VACOPT_SKIP_LOCKED;
    parameters.log_min_duration = -1;
    List* columns = NIL;
    for (int i = 0; i < layout.types.size(); i++) {
        if (i < outputs || layout.key.contains(i))
            columns = lappend(columns, makeString(get_attname(store, static_cast<AttrNumber>(i + 1), false)));
    }
    analyze_rel(store, nullptr, &parameters, columns, true, nullptr);
}

bool has_layout(Oid store, const Layout& layout) {
    Relation relation = table_open(store, AccessShareLock);
    bool same =
        RelationGetNumberOfAttributes(relation) == layout.types.size() && relation->rd_rel->relam == HEAP_TABLE_AM_OID;
    for (int i = 0; same && i < layout.types.size(); i++) {
        const auto* column = TupleDescAttr(RelationGetDescr(relation), i);
        same = column->atttypid == layout.types[i].oid && column->attcollation == layout.types[i].collation &&
               strcmp(NameStr(column->attname), layout.names[i]) == 0;
    }
    table_close(relation, NoLock);
    return same;
}

Oid find_key_index(Relation store, const Layout& layout) { return find_index(store, key_index(layout)); }

void create_indexes(Oid store, const Layout& layout) {
    Vec<Index> wanted = layout.other_indexes;
    wanted.push(key_index(layout));
    for (const Index& index : wanted) {
        Relation relation = table_open(store, AccessShareLock);
        const bool exists = OidIsValid(find_index(relation, index));
        table_close(relation, NoLock);
        if (!exists) create_index(store, layout, index);
    }
}

bool is_own_index(Oid index) { return is_own_index_name(get_rel_name(index)); }

bool is_own_index_name(std::string_view name) {
    return name.substr(0, name.find_last_not_of("0123456789") + 1).ends_with(kIndexMarker);
}

Oid create_internal_view(const char* name, Query* query, const Vec<const char*>& column_names, Oid owner) {
    return define_internal(name, with_names(query, column_names), RELKIND_VIEW, owner);
}

Oid create_view(RangeVar* name, Query* query, const Vec<const char*>& column_names) {
    return define_relation(name, with_names(query, column_names), RELKIND_VIEW, InvalidOid);
}

void replace_view(Oid view, Query* query) {
    LockRelationOid(view, AccessExclusiveLock);
    StoreViewQuery(view, with_names(query, pg::column_names_of(view)), true);
    CommandCounterIncrement();
}

}  // namespace helios::storage
