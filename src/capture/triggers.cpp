// Each table of a source has a row trigger and a TRUNCATE trigger, whose argument names the source.
// They are internal, so pg_dump leaves them out, and they fire under every replication role.
#include "helios/capture/triggers.hpp"

#include "helios/capture/transaction.hpp"
#include "helios/pg/compat.hpp"

namespace helios::capture {
namespace {

struct InstalledTrigger {
    Oid oid;
    Oid table;
    catalog::SourceId source;
    const char* name;
    bool enabled;
};

// The triggers of one table, or of all.
Vec<InstalledTrigger> installed_triggers(Oid table) {
    std::array keys{
        OidIsValid(table)
            ? pg::scan_key(Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table))
            : pg::scan_key(Anum_pg_trigger_tgisinternal, BTEqualStrategyNumber, F_BOOLEQ, BoolGetDatum(true))};
    const Oid function = pg::support_function("capture");
    Vec<InstalledTrigger> found;
    Relation triggers = table_open(TriggerRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(triggers, TriggerRelidNameIndexId, OidIsValid(table), nullptr, 1, keys.data());
    while (HeapTuple tuple = systable_getnext(scan)) {
        const auto* form = reinterpret_cast<Form_pg_trigger>(GETSTRUCT(tuple));
        if (form->tgfoid != function || !form->tgisinternal) continue;
        bool is_null = false;
        const Datum argument = heap_getattr(tuple, Anum_pg_trigger_tgargs, RelationGetDescr(triggers), &is_null);
        found.push({form->oid, form->tgrelid, catalog::SourceId::decode(pg_strtoint64(TextDatumGetCString(argument))),
                    pstrdup(NameStr(form->tgname)), form->tgenabled == TRIGGER_FIRES_ALWAYS});
    }
    systable_endscan(scan);
    table_close(triggers, AccessShareLock);
    return found;
}

void create_triggers(Oid table, catalog::SourceId source) {
    for (const bool for_rows : {true, false}) {
        CreateTrigStmt* statement = makeNode(CreateTrigStmt);
        statement->trigname = pstrdup("helios_capture");
        statement->args = lappend(NIL, makeString(format("{}", source.encoded())));
        statement->row = for_rows;
        statement->timing = TRIGGER_TYPE_AFTER;
        statement->events =
            for_rows ? TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE : TRIGGER_TYPE_TRUNCATE;
        CreateTriggerFiringOn(statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid,
                              pg::support_function("capture"), InvalidOid, nullptr, true, false, TRIGGER_FIRES_ALWAYS);
        CommandCounterIncrement();
    }
}

void drop_trigger(const InstalledTrigger& trigger) {
    LockRelationOid(trigger.table, AccessExclusiveLock);
    if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(trigger.table))) return;
    const ObjectAddress address{TriggerRelationId, trigger.oid, 0};
    performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

const char* obstacle_in(Oid table) {
    const char kind = get_rel_relkind(table);
    const char* name = pg::relation_name(table);
    if (kind == RELKIND_FOREIGN_TABLE) return format("changes to foreign table {} cannot be seen", name);
    if (kind == RELKIND_MATVIEW && catalog::owner_of(table) != nullptr) return nullptr;
    if (kind == RELKIND_MATVIEW) return format("changes to materialized view {} cannot be seen", name);
    if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) || table < FirstNormalObjectId) {
        return format("changes to {} cannot be seen", name);
    }
    if (get_rel_persistence(table) != RELPERSISTENCE_PERMANENT) return format("table {} is emptied by a crash", name);
    return nullptr;
}

void on_truncate(catalog::SourceId id, Relation table) {
    const catalog::Source* source = catalog::find_source(id);
    if (source == nullptr) return;
    const char* reason = format("table {} was truncated", quote_identifier(RelationGetRelationName(table)));
    for (const catalog::View* view : source->views) catalog::invalidate(*view, reason);
}

Row row_in(TupleTableSlot* slot, const Recorder& recorder) {
    slot_getsomeattrs(slot, recorder.width());
    return {slot->tts_values, slot->tts_isnull};
}

// A statement's call has its own FmgrInfo for each table and trigger.
const Recorder* recorder_for(FmgrInfo* call, const TriggerData* event) {
    if (call->fn_extra == nullptr) {
        const catalog::Source* source =
            catalog::find_source(catalog::SourceId::decode(pg_strtoint64(event->tg_trigger->tgargs[0])));
        if (source != nullptr)
            call->fn_extra = in_context(call->fn_mcxt, [&] { return make<Recorder>(*source, event->tg_relation); });
    }
    return static_cast<Recorder*>(call->fn_extra);
}

void on_row(const Recorder& recorder, const TriggerData* event) {
    const Row first = row_in(event->tg_trigslot, recorder);
    if (TRIGGER_FIRED_BY_INSERT(event->tg_event)) {
        recorder.record(nullptr, &first);
    } else if (TRIGGER_FIRED_BY_DELETE(event->tg_event)) {
        recorder.record(&first, nullptr);
    } else {
        const Row second = row_in(event->tg_newslot, recorder);
        recorder.record(&first, &second);
    }
}

}  // namespace

Vec<Oid> tables_of(catalog::SourceId source, LOCKMODE lock) {
    if (lock != NoLock) LockRelationOid(source.relid, lock);
    if (!source.inherit || !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(source.relid))) return {source.relid};
    const List* family = find_all_inheritors(source.relid, lock, nullptr);
    Vec<Oid> tables;
    for (int i = 0; i < list_length(family); i++) tables.push(list_nth_oid(family, i));
    return tables;
}

const char* obstacle_to_capture(catalog::SourceId source) {
    for (const Oid table : tables_of(source, AccessShareLock)) {
        if (const char* obstacle = obstacle_in(table)) return obstacle;
        if (table != source.relid && get_rel_relispartition(table) && PartitionHasPendingDetach(table)) {
            return format("partition {} is being detached", pg::relation_name(table));
        }
    }
    return nullptr;
}

void reconcile_triggers(catalog::SourceId source) {
    Vec<Oid> wanted = catalog::find_source(source) ? tables_of(source, NoLock) : Vec<Oid>{};
    wanted.erase_if(
        [](Oid table) { return get_rel_relkind(table) != RELKIND_RELATION || obstacle_in(table) != nullptr; });
    Vec<Oid> served;
    for (const InstalledTrigger& trigger : installed_triggers(InvalidOid)) {
        if (trigger.source != source) continue;
        if (!wanted.contains(trigger.table)) {
            drop_trigger(trigger);
            continue;
        }
        served.push(trigger.table);
        if (!trigger.enabled)
            pg::as_role(BOOTSTRAP_SUPERUSERID, 0, [&] { pg::enable_trigger_always(trigger.table, trigger.name); });
    }
    for (const Oid table : wanted) {
        if (!served.contains(table)) create_triggers(table, source);
    }
    CommandCounterIncrement();
}

Vec<catalog::SourceId> sources_fed_by(Oid table) {
    Vec<catalog::SourceId> sources;
    for (const InstalledTrigger& trigger : installed_triggers(table)) sources.push_unique(trigger.source);
    return sources;
}

}  // namespace helios::capture

HELIOS_FUNCTION(helios_capture) {
    using namespace helios;  // NOLINT(google-build-using-namespace)
    const auto* event = reinterpret_cast<TriggerData*>(fcinfo->context);
    if (!CALLED_AS_TRIGGER(fcinfo) || !event->tg_trigger->tgisinternal) {
        pg::fail(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "only helios_mv may install its capture trigger",
                 "Create a view with helios.create_view().");
    }
    if (TRIGGER_FIRED_BY_TRUNCATE(event->tg_event)) {
        capture::on_truncate(catalog::SourceId::decode(pg_strtoint64(event->tg_trigger->tgargs[0])),
                             event->tg_relation);
    } else if (const capture::Recorder* recorder = capture::recorder_for(fcinfo->flinfo, event)) {
        capture::on_row(*recorder, event);
    }
    return PointerGetDatum(nullptr);
}
