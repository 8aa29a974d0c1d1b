#include "helios/storage/tuning.hpp"

#include "helios/catalog/view.hpp"
#include "helios/pg/compat.hpp"
#include "helios/storage/layout.hpp"

extern "C" {
#include "access/toast_compression.h"
#include "commands/comment.h"
#include "commands/tablespace.h"
#include "parser/scansup.h"
}

namespace helios::storage {
namespace {

Oid store_schema() { return get_namespace_oid(pg::kStoreSchema, false); }

List* parameters_of(Oid relid) {
    bool is_null = false;
    const Datum parameters = SysCacheGetAttr(RELOID, SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid)),
                                             Anum_pg_class_reloptions, &is_null);
    return is_null ? NIL : untransformRelOptions(parameters);
}

const char* with_schema(const char* name, Oid schema) {
    char* qualified = format("{}.{}", get_namespace_name(schema), name);
    truncate_identifier(qualified, static_cast<int>(strlen(qualified)), false);
    return qualified;
}

// The storage also holds the groups that HAVING leaves out. The view's own condition hides them.
Expr* visibility_test(Oid view) {
    Relation relation = table_open(view, AccessShareLock);
    Var* test = copy(AS(Var, get_view_query(relation)->jointree->quals));
    table_close(relation, NoLock);
    return test ? as_expr(makeVar(1, test->varattno, BOOLOID, -1, InvalidOid, 0)) : nullptr;
}

const char* default_name(const IndexStmt* statement, Oid view) {
    Vec<const char*> columns;
    for (const auto* element :
         each<IndexElem>(list_concat_copy(statement->indexParams, statement->indexIncludingParams)))
        columns.push(element->indexcolname ? element->indexcolname : element->name ? element->name : "expr");
    return ChooseRelationName(get_rel_name(view), join(columns, "_"), "idx", store_schema(), false);
}

AttrNumber counterpart(Oid from, AttrNumber attnum, Oid view) {
    const AttrNumber found = get_attnum(view, get_attname(from, attnum, false));
    return found != InvalidAttrNumber && get_atttype(view, found) == get_atttype(from, attnum) ? found
                                                                                               : InvalidAttrNumber;
}

const char* name_of_storage(char storage) {
    if (storage == TYPSTORAGE_PLAIN) return "plain";
    if (storage == TYPSTORAGE_EXTERNAL) return "external";
    return storage == TYPSTORAGE_MAIN ? "main" : "extended";
}

// The commands that give a new column the settings of this one.
List* settings_of(Oid relid, AttrNumber attnum) {
    HeapTuple tuple = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(attnum));
    const auto* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
    List* settings = NIL;
    const auto set = [&](AlterTableType what, void* value) {
        settings = lappend(settings, pg::alteration(what, NameStr(column->attname), value));
    };
    bool is_null = false;
    const int target = DatumGetInt16(SysCacheGetAttr(ATTNUM, tuple, Anum_pg_attribute_attstattarget, &is_null));
    if (!is_null && target >= 0) set(AT_SetStatistics, makeInteger(target));
    for (auto* option : each<DefElem>(untransformRelOptions(get_attoptions(relid, attnum)))) {
        if (std::string_view(option->defname).starts_with("n_distinct")) set(AT_SetOptions, lappend(NIL, option));
    }
    if (column->attstorage != get_typstorage(column->atttypid))
        set(AT_SetStorage, makeString(pstrdup(name_of_storage(column->attstorage))));
    if (CompressionMethodIsValid(column->attcompression))
        set(AT_SetCompression, makeString(pstrdup(GetCompressionMethodName(column->attcompression))));
    return settings;
}

bool has_all_columns(Relation index, const AttrMap* columns) {
    const auto is_lost = [&](int attnum) { return attnum > 0 && columns->attnums[attnum - 1] == InvalidAttrNumber; };
    return std::ranges::none_of(std::span(index->rd_index->indkey.values, index->rd_index->indnatts), is_lost) &&
           !pg::any_node(list_concat(RelationGetIndexExpressions(index), RelationGetIndexPredicate(index)),
                         [&](Node* node, int) { return IsA(node, Var) && is_lost(castNode(Var, node)->varattno); });
}

IndexStmt* clone_index(Relation index, const AttrMap* columns) {
    IndexStmt* statement = generateClonedIndexStmt(nullptr, index, columns, nullptr);
    statement->idxname = pstrdup(RelationGetRelationName(index));
    statement->idxcomment = GetComment(RelationGetRelid(index), RelationRelationId, 0);
    Exprs conditions;
    for (Expr* condition : each<Expr>(make_ands_implicit(as_expr(statement->whereClause)))) {
        if (!IsA(condition, Var) || castNode(Var, condition)->varattno != MaxAttrNumber) conditions.push(condition);
    }
    statement->whereClause = conditions.empty() ? nullptr : as_node(pg::conjunction(conditions));
    return statement;
}

}  // namespace

Placement placement_of(Oid relid) {
    const Oid tablespace = get_rel_tablespace(relid);
    return {parameters_of(relid), get_tablespace_name(OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace)};
}

void place(const Vec<Oid>& stores, const Placement& placement) {
    for (const Oid store : stores) {
        List* alterations = NIL;
        if (placement.tablespace != nullptr)
            alterations = lappend(alterations, pg::alteration(AT_SetTableSpace, placement.tablespace));
        if (placement.parameters != NIL && store == stores.back())
            alterations = lappend(alterations, pg::alteration(AT_SetRelOptions, nullptr, placement.parameters));
        pg::alter_relation(store, alterations);
    }
}

void aim_at_storage(IndexStmt* statement, Oid view, Oid storage) {
    if (const catalog::View* owner = catalog::owner_of(storage); owner != nullptr && owner->options.has_run()) {
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED,
                 format("a view with {} storage cannot have indexes", catalog::name_of(owner->options.storage)),
                 "Drop the view's indexes, or use heap storage.");
    }
    bool may_fail = statement->unique || statement->whereClause != nullptr;
    for (const auto* element :
         each<IndexElem>(list_concat_copy(statement->indexParams, statement->indexIncludingParams))) {
        may_fail |= element->expr != nullptr;
        if (element->name != nullptr && get_attnum(view, element->name) == InvalidAttrNumber)
            pg::fail(ERRCODE_UNDEFINED_COLUMN, format("column \"{}\" does not exist", element->name), nullptr);
    }
    if (Expr* test = may_fail ? visibility_test(view) : nullptr)
        statement->whereClause = make_and_qual(as_node(test), statement->whereClause);
    statement->idxname =
        const_cast<char*>(statement->idxname ? stored_index_name(statement->idxname, get_rel_namespace(view))
                                             : default_name(statement, view));
    statement->relation = pg::name_of(storage);
}

void tune_columns(const Tuning& tuning, Oid storage) { pg::alter_relation(storage, tuning.column_settings); }

void reset_columns(const Tuning& tuning, Oid from) {
    List* resets = copy(tuning.column_settings);
    for (auto* command : each<AlterTableCmd>(resets)) {
        const Oid type = get_atttype(from, get_attnum(from, command->name));
        if (command->subtype == AT_SetStatistics) command->def = as_node(makeInteger(-1));
        if (command->subtype == AT_SetCompression) command->def = as_node(makeString(pstrdup("default")));
        if (command->subtype == AT_SetStorage)
            command->def = as_node(makeString(pstrdup(name_of_storage(get_typstorage(type)))));
        if (command->subtype != AT_SetOptions) continue;
        command->subtype = AT_ResetOptions;
        linitial_node(DefElem, castNode(List, command->def))->arg = nullptr;
    }
    pg::alter_relation(from, resets);
}

void add_indexes(const Tuning& tuning, Oid view, Oid storage) {
    for (IndexStmt* statement : tuning.indexes) {
        aim_at_storage(statement, view, storage);
        pg::define_index(storage, statement);
        CommandCounterIncrement();
        if (statement != tuning.clustered) continue;
        if (statement->whereClause == nullptr) {
            pg::alter_relation(storage, lappend(NIL, pg::alteration(AT_ClusterOn, statement->idxname)));
        } else {
            ereport(
                NOTICE,
                errmsg("view \"%s\" is no longer clustered on index \"%s\"", get_rel_name(view), statement->idxname),
                errdetail(
                    "The index leaves out the groups that HAVING hides, and a partial index cannot be clustered on."));
        }
    }
}

// The only hidden column that such an index reads is the test of visibility, which is marked to be left out.
Tuning tuning_to_carry(Oid from, int outputs, Oid view) {
    Relation relation = table_open(from, AccessExclusiveLock);
    AttrMap* columns = make_attrmap(RelationGetNumberOfAttributes(relation));
    for (int i = 0; i < columns->maplen; i++)
        columns->attnums[i] = i < outputs ? counterpart(from, static_cast<AttrNumber>(i + 1), view) : MaxAttrNumber;
    const List* indexes = RelationGetIndexList(relation);
    table_close(relation, NoLock);

    Tuning tuning;
    for (int i = 0; i < outputs; i++) {
        if (columns->attnums[i] != InvalidAttrNumber)
            tuning.column_settings =
                list_concat(tuning.column_settings, settings_of(from, static_cast<AttrNumber>(i + 1)));
    }
    for (int i = 0; i < list_length(indexes); i++) {
        if (from != view && is_own_index(list_nth_oid(indexes, i))) continue;
        Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
        if (!has_all_columns(index, columns)) {
            ereport(NOTICE, errmsg("index \"%s\" is dropped, because one of its columns is gone or has another type",
                                   RelationGetRelationName(index)));
        } else if (index->rd_index->indisvalid) {
            tuning.indexes.push(clone_index(index, columns));
            if (index->rd_index->indisclustered) tuning.clustered = tuning.indexes.back();
        }
        index_close(index, NoLock);
    }
    return tuning;
}

Oid find_user_index(const char* name, Oid schema) {
    for (const char* stored : {with_schema(name, schema), name}) {
        const Oid index = get_relname_relid(stored, store_schema());
        const catalog::View* view = catalog::owner_of(IndexGetRelation(index, true));
        if (view != nullptr && get_rel_namespace(view->oid) == schema && !is_own_index(index)) return index;
    }
    return InvalidOid;
}

// Where the name is taken in the view's schema, the result is taken too, and the server says so.
const char* stored_index_name(const char* name, Oid schema) {
    if (is_own_index_name(name)) {
        pg::fail(ERRCODE_RESERVED_NAME, format("index name \"{}\" is reserved for the upkeep of views", name),
                 "Choose a name that does not end like \"helios\" or \"helios2\".");
    }
    if (const Oid index = find_user_index(name, schema)) return get_rel_name(index);
    return OidIsValid(get_relname_relid(name, store_schema())) ? with_schema(name, schema) : name;
}

}  // namespace helios::storage
