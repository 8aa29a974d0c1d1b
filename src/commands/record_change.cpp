// Changes that a loader declares, to a table whose changes cannot be captured.
#include "helios/capture/transaction.hpp"
#include "helios/capture/triggers.hpp"
#include "helios/commands/views.hpp"

namespace helios::commands {
namespace {

// It takes the same privilege to declare a change as to make it.
void require_privilege(Oid table, bool has_old, bool has_new) {
    const AclMode needed = has_old && has_new ? ACL_UPDATE : has_old ? ACL_DELETE : ACL_INSERT;
    const AclResult result = pg_class_aclcheck(table, GetUserId(), needed);
    if (result != ACLCHECK_OK) aclcheck_error(result, get_relkind_objtype(get_rel_relkind(table)), get_rel_name(table));
}

// The rows of a partitioned table may be declared if none of them is captured, or they would count twice.
void require_uncaptured(Oid table) {
    const catalog::SourceId whole{table, get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE};
    if (capture::obstacle_to_capture(whole).takes_declarations && !capture::needs_triggers(whole)) return;
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("changes to {} cannot be declared", pg::relation_name(table)),
             "Name a foreign table, an unlogged table or a built-in materialized view. Changes to ordinary tables "
             "are captured as they are made.");
}

std::optional<Row> row_argument(FunctionCallInfo fcinfo, int number, Relation table) {
    if (PG_ARGISNULL(number)) return std::nullopt;
    const char* mismatch =
        format("the row does not have the columns of {}", pg::relation_name(RelationGetRelid(table)));
    if (!type_is_rowtype(get_fn_expr_argtype(fcinfo->flinfo, number)))
        pg::fail(ERRCODE_DATATYPE_MISMATCH, mismatch, "Pass a whole row, cast to the table's type.");
    HeapTupleHeader header = PG_GETARG_HEAPTUPLEHEADER(number);
    TupleDesc given = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
    HeapTupleData tuple{HeapTupleHeaderGetDatumLength(header), {}, InvalidOid, header};
    TupleConversionMap* map = convert_tuples_by_position(given, RelationGetDescr(table), mismatch);
    const Row row = Row::allocate(RelationGetNumberOfAttributes(table));
    heap_deform_tuple(map ? execute_attr_map_tuple(&tuple, map) : &tuple, RelationGetDescr(table), row.values,
                      row.nulls);
    return row;
}

void record_change(Relation table, const std::optional<Row>& before, const std::optional<Row>& after) {
    const Oid relid = RelationGetRelid(table);
    Vec<catalog::SourceId> sources{{relid, false}};
    for (const Oid ancestor : capture::with_ancestors(relid)) sources.push({ancestor, true});
    for (const catalog::SourceId id : sources) {
        if (const catalog::Source* source = catalog::find_source(id))
            capture::Recorder(*source, table).record(before ? &*before : nullptr, after ? &*after : nullptr);
    }
}

}  // namespace
}  // namespace helios::commands

HELIOS_FUNCTION(helios_record_change) {
    using namespace helios;  // NOLINT(google-build-using-namespace)
    PreventCommandIfReadOnly("helios.record_change()");
    if (PG_ARGISNULL(0) || (PG_ARGISNULL(1) && PG_ARGISNULL(2))) {
        pg::fail(ERRCODE_NULL_VALUE_NOT_ALLOWED, "a change needs a table, and an old row, a new row or both",
                 "Pass NULL as the old row of an insertion, or as the new row of a deletion.");
    }
    commands::require_privilege(PG_GETARG_OID(0), !PG_ARGISNULL(1), !PG_ARGISNULL(2));
    Relation table = table_open(PG_GETARG_OID(0), RowExclusiveLock);
    commands::require_uncaptured(RelationGetRelid(table));
    commands::record_change(table, commands::row_argument(fcinfo, 1, table), commands::row_argument(fcinfo, 2, table));
    table_close(table, NoLock);
    PG_RETURN_VOID();
}
