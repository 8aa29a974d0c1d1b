// Noticing changes to the catalogs that capture cannot see as rows, and acting on them when the statement ends.
#include "helios/capture/triggers.hpp"
#include "helios/commands/views.hpp"
#include "helios/schedule/schedule.hpp"

namespace helios::commands {
namespace {

using catalog::View;

enum class Event : uint8_t {
    ViewDropped,
    RelationAltered,
    ValuesRewritten,
    FamilyChanged,
    RuleCreated,
    TriggerAltered,
    FunctionChanged,
    NamesChanged
};

struct Note {
    Event event;
    Oid object;
    Oid child;  // of a FamilyChanged; InvalidOid if it was dropped
    bool operator==(const Note&) const = default;
};

Vec<Note> notes;
object_access_hook_type next_object_access = nullptr;

void note(Event event, Oid object, Oid child = InvalidOid) {
    in_context(TopTransactionContext, [&] { notes.push({event, object, child}); });
}

Vec<Oid> parents_of(Oid table) {
    Vec<Oid> parents;
    std::array key{pg::scan_key(Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table))};
    Relation inherits = table_open(InheritsRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, nullptr, 1, key.data());
    while (HeapTuple tuple = systable_getnext(scan))
        parents.push(reinterpret_cast<Form_pg_inherits>(GETSTRUCT(tuple))->inhparent);
    systable_endscan(scan);
    table_close(inherits, AccessShareLock);
    return parents;
}

Vec<Oid> with_ancestors(Oid table) {
    Vec<Oid> line{table};
    for (int i = 0; i < line.size(); i++) {
        for (const Oid parent : parents_of(line[i])) line.push_unique(parent);
    }
    return line;
}

void note_drop(Oid relid) {
    if (catalog::find_view(relid) != nullptr) note(Event::ViewDropped, relid);
    for (const Oid ancestor : with_ancestors(relid)) {
        if (ancestor != relid) note(Event::FamilyChanged, ancestor);
    }
}

void on_object_access(ObjectAccessType access, Oid catalog_oid, Oid object, int column, void* argument) {
    if (next_object_access != nullptr) next_object_access(access, catalog_oid, object, column, argument);
    const bool created = access == OAT_POST_CREATE;
    const bool altered = access == OAT_POST_ALTER;
    if (access == OAT_DROP && catalog_oid == RelationRelationId && column == 0 && !catalog::all_views().empty())
        note_drop(object);
    if (!created && !altered) return;
    if (catalog_oid == RelationRelationId && (altered || column != 0)) note(Event::RelationAltered, object);
    if (catalog_oid == AttrDefaultRelationId && created) note(Event::ValuesRewritten, object, column);
    if (catalog_oid == InheritsRelationId)
        note(Event::FamilyChanged, static_cast<ObjectAccessPostAlter*>(argument)->auxiliary_id, object);
    if (catalog_oid == RewriteRelationId && created) note(Event::RuleCreated, object);
    if (catalog_oid == TriggerRelationId && altered) note(Event::TriggerAltered, InvalidOid);
    if (catalog_oid == ProcedureRelationId) note(Event::FunctionChanged, object);
}

Vec<const View*> readers_of_family(Oid table) {
    Vec<const View*> readers;
    for (const Oid member : with_ancestors(table)) {
        for (const View* view : catalog::views_reading(member)) readers.push_unique(view);
    }
    return readers;
}

void invalidate_where(std::span<const View* const> views, const char* reason,
                      Fn<bool(const View&, const delta::Program&)> test) {
    for (const View* view : views) {
        if (view->signature == 0) continue;
        const delta::Program* program = delta::try_program_of(*view);
        if (program == nullptr || test(*view, *program)) catalog::invalidate(*view, reason);
    }
}

void follow_owner(const View& view) {
    const Oid owner = pg::relation_owner(view.oid);
    Vec<Oid> internal = view.stores;
    internal.push(view.definition);
    for (const Oid relid : internal) {
        if (pg::relation_owner(relid) == owner) continue;
        pg::as_role(BOOTSTRAP_SUPERUSERID, 0, [&] { ATExecChangeOwner(relid, owner, false, AccessExclusiveLock); });
        CommandCounterIncrement();
    }
    schedule::view_changed(view.oid);
}

void on_relation_altered(Oid relid) {
    if (const View* view = catalog::find_view(relid)) follow_owner(*view);
    if (catalog::owner_of(relid) != nullptr) return;
    const Vec<const View*> readers = readers_of_family(relid);
    if (readers.empty()) return;
    invalidate_where({readers.begin(), readers.end()}, format("{} was altered", pg::relation_name(relid)),
                     [](const View& view, const delta::Program& program) {
                         return program.signature != view.signature || program.survey.prints_values;
                     });
}

bool is_empty(Oid table) {
    return std::ranges::all_of(capture::tables_of({table, true}, AccessShareLock), [](Oid member) {
        Relation relation = table_open(member, NoLock);
        const char kind = relation->rd_rel->relkind;
        const bool empty =
            kind == RELKIND_PARTITIONED_TABLE || (kind == RELKIND_RELATION && RelationGetNumberOfBlocks(relation) == 0);
        table_close(relation, NoLock);
        return empty;
    });
}

// A new, empty partition only needs its triggers.
void on_family_changed(Oid parent, Oid child) {
    const bool is_there = SearchSysCacheExists1(RELOID, ObjectIdGetDatum(child));
    for (const Oid ancestor : with_ancestors(parent)) {
        const catalog::Source* source = catalog::find_source({ancestor, true});
        if (source == nullptr) continue;
        const bool harmless = is_there && parents_of(child).contains(parent) && is_empty(child);
        const char* reason = format("a partition or child of {} came or went", pg::relation_name(ancestor));
        for (const View* view : source->views) {
            if (!harmless) catalog::invalidate(*view, reason);
        }
        capture::reconcile_triggers(source->id);
    }
}

void on_rule_created(Oid rule) {
    const Oid relid = pg::relation_of_rule(rule);
    if (get_rel_relkind(relid) != RELKIND_VIEW) return;
    const char* reason = format("view {} was replaced", pg::relation_name(relid));
    invalidate_where(catalog::views_reading(relid), reason, [](const View&, const delta::Program&) { return true; });
}

// What one function calls in turn is unknown, but an immutable one may call only others like it.
void on_function_changed(Oid function) {
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(tuple)) return;
    const bool is_new = (tuple->t_data->t_infomask & HEAP_UPDATED) == 0;
    ReleaseSysCache(tuple);
    if (is_new) return;
    const bool is_immutable = func_volatile(function) == PROVOLATILE_IMMUTABLE;
    invalidate_where(catalog::all_views(), format("function {}() was changed", get_func_name(function)),
                     [&](const View&, const delta::Program& program) {
                         return program.survey.functions.contains(function) ||
                                (is_immutable && !program.calls_only_builtins());
                     });
}

// ALTER TABLE ... DISABLE TRIGGER ALL reaches internal triggers too, and is undone here.
void on_trigger_altered() {
    Vec<catalog::SourceId> sources;
    for (const View* view : catalog::all_views()) {
        for (const catalog::SourceUse& source : view->sources) sources.push_unique(source.id);
    }
    for (const catalog::SourceId source : sources) capture::reconcile_triggers(source);
}

void on_default_set(Oid table, AttrNumber column) {
    if (!SearchSysCacheExists2(ATTNUM, ObjectIdGetDatum(table), Int16GetDatum(column)) ||
        get_attgenerated(table, column) == '\0')
        return;
    const Vec<const View*> readers = readers_of_family(table);
    invalidate_where({readers.begin(), readers.end()}, "a generated column was redefined",
                     [](const View&, const delta::Program&) { return true; });
}

void react(const Note& noted) {
    switch (noted.event) {
        case Event::ViewDropped:
            return;
        case Event::RelationAltered:
            return on_relation_altered(noted.object);
        case Event::ValuesRewritten:
            return on_default_set(noted.object, static_cast<AttrNumber>(noted.child));
        case Event::FamilyChanged:
            return on_family_changed(noted.object, noted.child);
        case Event::RuleCreated:
            return on_rule_created(noted.object);
        case Event::TriggerAltered:
            return on_trigger_altered();
        case Event::FunctionChanged:
            return on_function_changed(noted.object);
        case Event::NamesChanged:
            return invalidate_where(
                catalog::all_views(), "a type was altered",
                [](const View&, const delta::Program& program) { return program.survey.prints_values; });
    }
}

}  // namespace

void note_type_change() { note(Event::NamesChanged, InvalidOid); }

// Dropped views go first, so that nothing else looks at them.
void react_to_ddl() {
    while (!notes.empty()) {
        const Vec<Note> taken = std::exchange(notes, {});
        CommandCounterIncrement();
        if (catalog::all_views().empty()) return;
        pg::with_latest_snapshot([&] {
            for (const Note& noted : taken) {
                const View* view = noted.event == Event::ViewDropped ? catalog::find_view(noted.object) : nullptr;
                if (view != nullptr && !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(view->oid))) drop_remains(*view);
            }
            for (const Note* noted = taken.begin(); noted != taken.end(); noted++) {
                if (noted == taken.begin() || *noted != noted[-1]) react(*noted);
            }
        });
    }
}

void install_ddl_hooks() {
    next_object_access = std::exchange(
        object_access_hook, [](ObjectAccessType access, Oid catalog_oid, Oid object, int column, void* argument) {
            pg::barrier([&] { on_object_access(access, catalog_oid, object, column, argument); });
        });
    RegisterXactCallback(
        [](XactEvent event, void*) {
            if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) notes = {};
        },
        nullptr);
}

}  // namespace helios::commands
