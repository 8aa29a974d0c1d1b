// Each table of a source has a row trigger and a TRUNCATE trigger, whose argument names the source.
// They are internal, so pg_dump leaves them out, and they fire under every replication role.
#include "helios/capture/triggers.hpp"

#include "helios/capture/bypasses.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/remote.hpp"
#include "helios/pg/settings.hpp"

namespace helios::capture {
namespace {

struct InstalledTrigger {
    Oid oid;
    catalog::SourceId source;
    const char* name;
    bool enabled;
};

bool is_ours(Oid function, bool is_internal) {
    return is_internal && function >= FirstNormalObjectId && strcmp(get_func_name(function), "capture") == 0 &&
           get_func_namespace(function) == get_namespace_oid(pg::kStoreSchema, true);
}

const FormData_pg_trigger* find_trigger(Oid trigger) {
    Relation triggers = table_open(TriggerRelationId, AccessShareLock);
    HeapTuple tuple = get_catalog_object_by_oid(triggers, Anum_pg_trigger_oid, trigger);
    table_close(triggers, AccessShareLock);
    return HeapTupleIsValid(tuple) ? reinterpret_cast<Form_pg_trigger>(GETSTRUCT(tuple)) : nullptr;
}

Vec<InstalledTrigger> installed_triggers(Oid relid) {
    Vec<InstalledTrigger> found;
    Relation table = table_open(relid, AccessShareLock);
    const TriggerDesc* all = CopyTriggerDesc(table->trigdesc);
    table_close(table, NoLock);
    for (const Trigger& trigger : all ? std::span(all->triggers, all->numtriggers) : std::span<Trigger>()) {
        if (!is_ours(trigger.tgfoid, trigger.tgisinternal)) continue;
        found.push({trigger.tgoid, source_of(trigger), trigger.tgname, trigger.tgenabled == TRIGGER_FIRES_ALWAYS});
    }
    return found;
}

void create_trigger(Oid table, catalog::SourceId source, int16 events, Expr* condition = nullptr) {
    CreateTrigStmt* statement = makeNode(CreateTrigStmt);
    statement->trigname = pstrdup("helios_capture");
    statement->args = lappend(NIL, makeString(format("{}", source.encoded())));
    statement->row = events != TRIGGER_TYPE_TRUNCATE;
    statement->timing = TRIGGER_TYPE_AFTER;
    statement->events = events;
    CreateTriggerFiringOn(statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid,
                          pg::support_function("capture"), InvalidOid, as_node(condition), true, false,
                          TRIGGER_FIRES_ALWAYS);
    CommandCounterIncrement();
}

// Where no view needs the rows, a condition notes each insertion, which saves queueing and fetching it.
void create_triggers(Oid table, catalog::SourceId source) {
    mark_bypass(source.relid);  // nothing has watched the writes so far
    create_trigger(table, source, TRIGGER_TYPE_TRUNCATE);
    if (catalog::find_source(source)->keeps_rows)
        return create_trigger(table, source, TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE);
    create_trigger(table, source, TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE);
    create_trigger(table, source, TRIGGER_TYPE_INSERT,
                   pg::call(pg::support_function("needs_new_row"),
                            {pg::null_const({INTERNALOID}), pg::int8_const(source.encoded()), pg::int8_const(table)}));
}

void drop_trigger(Oid table, const InstalledTrigger& trigger) {
    LockRelationOid(table, AccessExclusiveLock);
    const ObjectAddress address{TriggerRelationId, trigger.oid, 0};
    performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

Obstacle obstacle_in(Oid table) {
    const char kind = get_rel_relkind(table);
    const auto unseen = [&](const char* what) {
        return Obstacle{format("changes to {} {} cannot be seen", what, pg::relation_name(table)), true};
    };
    if (kind == RELKIND_FOREIGN_TABLE) return unseen("foreign table");
    if (const catalog::View* view = catalog::owner_of(table)) {
        if (view->options.is_plainly_stored()) return {};
        return {format("changes to view {} cannot be followed in its {} storage", pg::relation_name(view->oid),
                       catalog::name_of(view->options.storage))};
    }
    if (kind == RELKIND_MATVIEW) return unseen("materialized view");
    if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) || table < FirstNormalObjectId) {
        return {format("changes to {} cannot be seen", pg::relation_name(table))};
    }
    if (get_rel_persistence(table) != RELPERSISTENCE_PERMANENT)
        return {format("table {} is emptied by a crash", pg::relation_name(table)), true};
    return pg::is_distributed(table) ? unseen("distributed table") : Obstacle{};
}

bool takes_triggers(Oid table) {
    return get_rel_relkind(table) == RELKIND_RELATION && obstacle_in(table).reason == nullptr;
}

void reconcile_table(Oid table) {
    Vec<catalog::SourceId> wanted{{table, false}};
    for (const Oid ancestor : with_ancestors(table)) wanted.push({ancestor, true});
    wanted.erase_if(
        [&](catalog::SourceId source) { return catalog::find_source(source) == nullptr || !takes_triggers(table); });

    Vec<catalog::SourceId> served;
    for (const InstalledTrigger& trigger : installed_triggers(table)) {
        served.push(trigger.source);
        if (!wanted.contains(trigger.source)) {
            drop_trigger(table, trigger);
        } else if (!trigger.enabled) {
            pg::as_role(BOOTSTRAP_SUPERUSERID, 0, [&] { pg::enable_trigger_always(table, trigger.name); });
        }
    }
    for (const catalog::SourceId source : wanted) {
        if (!served.contains(source)) create_triggers(table, source);
    }
    CommandCounterIncrement();
}

// Returns the source whose writers took too long, with none of the locks kept.
const catalog::SourceUse* try_locking(const catalog::SourceUse& first, const Vec<catalog::SourceUse>& sources,
                                      LOCKMODE mode) {
    const catalog::SourceUse* awaited = &first;
    ErrorData* error = pg::attempt([&] {
        tables_of(first.id, mode);
        pg::with_settings({{"lock_timeout", format("{}", std::max(DeadlockTimeout / 4 / sources.size(), 1))}}, [&] {
            for (const catalog::SourceUse& source : sources) tables_of((awaited = &source)->id, mode);
        });
    });
    if (error == nullptr) return nullptr;
    if (awaited == &first || error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) ReThrowError(error);
    return awaited;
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

Vec<Oid> with_ancestors(Oid table) {
    Vec<Oid> line{table};
    Relation inherits = table_open(InheritsRelationId, AccessShareLock);
    for (int i = 0; i < line.size(); i++) {
        ScanKeyData key =
            pg::scan_key(Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(line[i]));
        SysScanDesc scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, nullptr, 1, &key);
        while (HeapTuple tuple = systable_getnext(scan))
            line.push_unique(reinterpret_cast<Form_pg_inherits>(GETSTRUCT(tuple))->inhparent);
        systable_endscan(scan);
    }
    table_close(inherits, AccessShareLock);
    return line;
}

Obstacle obstacle_to_capture(catalog::SourceId source) {
    Obstacle found;
    for (const Oid table : tables_of(source, AccessShareLock)) {
        const Obstacle obstacle = obstacle_in(table);
        if (obstacle.reason != nullptr && !obstacle.takes_declarations) return obstacle;
        if (found.reason == nullptr) found = obstacle;
    }
    return found;
}

bool needs_triggers(catalog::SourceId source) {
    return obstacle_to_capture(source).reason == nullptr ||
           std::ranges::any_of(tables_of(source, NoLock), takes_triggers);
}

bool is_detaching(const Vec<Oid>& tables) {
    bool found = false;
    for (const Oid table : tables) {
        if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
            find_inheritance_children_extended(table, false, NoLock, &found, nullptr);
    }
    return found;
}

// Holding one table while waiting long for another could deadlock with a writer, who might be the one to fail.
void lock_out_writers(const Vec<catalog::SourceUse>& sources, LOCKMODE mode) {
    const catalog::SourceUse* first = sources.empty() ? nullptr : sources.begin();
    while (first != nullptr) first = try_locking(*first, sources, mode);
}

void reconcile_triggers(const Vec<Oid>& tables) {
    for (const Oid table : tables) {
        if (get_rel_relkind(table) == RELKIND_RELATION) reconcile_table(table);
    }
}

catalog::SourceId source_of(const Trigger& trigger) {
    return catalog::SourceId::decode(pg_strtoint64(trigger.tgargs[0]));
}

Oid table_of_trigger(Oid trigger) {
    const FormData_pg_trigger* form = find_trigger(trigger);
    return form != nullptr ? form->tgrelid : InvalidOid;
}

Oid table_captured_by(Oid trigger) {
    const FormData_pg_trigger* form = find_trigger(trigger);
    return form != nullptr && is_ours(form->tgfoid, form->tgisinternal) ? form->tgrelid : InvalidOid;
}

}  // namespace helios::capture
