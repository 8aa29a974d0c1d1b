// What each change to the catalogs means for views.
#include "helios/capture/bypasses.hpp"
#include "helios/capture/triggers.hpp"
#include "helios/catalog/state.hpp"
#include "helios/commands/ddl.hpp"
#include "helios/commands/mentions.hpp"
#include "helios/commands/refusals.hpp"
#include "helios/commands/views.hpp"
#include "helios/schedule/schedule.hpp"

namespace helios::commands {
namespace {

using catalog::View;

bool exists(Oid relid) { return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)); }

// All are tested before any is invalidated, which would have the list of views read again.
void invalidate_where(std::span<const View* const> views, const char* reason, Fn<bool(const View&)> test) {
    Vec<const View*> affected;
    for (const View* view : views) {
        if (view->signature != 0 && test(*view)) affected.push(view);
    }
    for (const View* view : affected) catalog::invalidate(*view, reason);
}

std::span<const View* const> readers_of_family(Oid table) {
    Vec<const View*> readers;
    for (const Oid member : capture::with_ancestors(table)) {
        for (const View* view : catalog::views_reading(member)) readers.push_unique(view);
    }
    return {readers.begin(), readers.end()};
}

void follow_owner(const View& view) {
    const Oid owner = pg::relation_owner(view.oid);
    for (const Oid part : view.parts()) {
        if (pg::relation_owner(part) == owner) continue;
        pg::as_role(BOOTSTRAP_SUPERUSERID, 0, [&] { ATExecChangeOwner(part, owner, false, AccessExclusiveLock); });
        CommandCounterIncrement();
    }
    schedule::view_changed(view.oid);
}

bool needs_installing(const View& view) {
    const delta::Program* program = delta::try_program_of(view);
    return program == nullptr || program->signature != view.signature;
}

void on_relation_altered(Oid relid) {
    if (const View* view = catalog::find_view(relid)) follow_owner(*view);
    if (catalog::owner_of(relid) != nullptr) return;
    invalidate_where(readers_of_family(relid), format("{} was altered", pg::relation_name(relid)), &needs_installing);
}

bool has_no_pages(Oid relid) {
    Relation table = table_open(relid, NoLock);
    const bool empty = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || RelationGetNumberOfBlocks(table) == 0;
    table_close(table, NoLock);
    return empty;
}

// An empty partition's keys may have had rows: in itself, in one that has been dropped, or in the default partition.
bool must_hear_of_keys(const View& view, Oid parent, bool came) {
    const catalog::Frontier frontier = catalog::latest_state(view.oid).frontier;
    const auto is_pending = [&](const catalog::Invalidation& event) { return !frontier.covers(event.moment); };
    return std::ranges::any_of(catalog::read_invalidations(view.oid), is_pending) ||
           (view.options.method == catalog::Method::Partition &&
            (!came || OidIsValid(get_default_partition_oid(parent))));
}

// A child that holds no row only needs its triggers put right.
void on_family_changed(Oid parent, Oid child) {
    check_family(parent, child);
    Vec<const catalog::Source*> sources;
    for (const Oid ancestor : capture::with_ancestors(parent)) {
        if (const catalog::Source* source = catalog::find_source({ancestor, true})) sources.push(source);
    }
    bool is_empty = false;
    if (!sources.empty() && exists(child)) {
        const Vec<Oid> moved = capture::tables_of({child, true}, AccessShareLock);
        capture::reconcile_triggers(moved);
        is_empty =
            capture::obstacle_to_capture({child, true}).reason == nullptr && std::ranges::all_of(moved, has_no_pages);
    }
    const bool came = capture::with_ancestors(child).contains(parent);
    const char* reason = format("a partition or child of {} came or went", pg::relation_name(parent));
    // A child that went may be what kept a view from capturing the family.
    invalidate_where(readers_of_family(parent), reason, [&](const View& view) {
        const auto serves_it = [&](const catalog::Source* source) { return source->views.contains(&view); };
        return std::ranges::none_of(sources, serves_it) && needs_installing(view);
    });
    for (const catalog::Source* source : sources) {
        for (const View* view : source->views) {
            if (!is_empty || must_hear_of_keys(*view, parent, came))
                catalog::invalidate(*view, reason, source->id.relid, came ? child : parent);
        }
    }
}

// A new expression for a generated column changes its values, and fires no trigger. Only a stored one is captured.
void on_default_set(Oid table, AttrNumber column) {
    const char* name = get_attname(table, column, true);
    if (name == nullptr || get_attgenerated(table, column) == '\0') return;
    const auto has_column = [&](const catalog::SourceUse& source) {
        return source.columns.contains(get_attnum(source.id.relid, name));
    };
    invalidate_where(readers_of_family(table), format("generated column \"{}\" was redefined", name),
                     [&](const View& view) {
                         return get_attgenerated(table, column) != ATTRIBUTE_GENERATED_STORED ||
                                std::ranges::any_of(view.sources, has_column);
                     });
}

// The server protects the columns that a view names, but not those inside a value.
void on_types_changed(const Vec<Oid>& types) {
    if (types.empty()) return;
    invalidate_where(catalog::all_views(), "a type that it uses was altered", [&](const View& view) {
        return any_query_of(view, [&](const Query* query) { return mentions_type(query, types); });
    });
}

bool is_user_defined(Oid function) { return function >= FirstNormalObjectId; }

// Only a view that turns an enum's values into text, or might, can tell that a label has changed.
void on_type_altered(Oid type) {
    if (type != REGCONFIGOID && !type_is_enum(type)) return;
    const auto is_searching = [](std::string_view setting) { return setting == "default_text_search_config"; };
    const auto reads_labels = [](const Query* query) {
        const ir::Survey survey = ir::survey(query);
        return survey.prints_values || std::ranges::any_of(survey.functions, is_user_defined);
    };
    invalidate_where(catalog::all_views(), "a type or text search configuration was altered", [&](const View& view) {
        if (any_query_of(view, [&](const Query* query) { return mentions_type(query, {type}); }))
            return type == REGCONFIGOID || any_query_of(view, reads_labels);
        return type == REGCONFIGOID && any_query_of(view, [&](const Query* query) {
                   return std::ranges::any_of(ir::survey(query).settings, is_searching);
               });
    });
}

void on_rule_created(Oid rule) {
    const Oid relid = pg::relation_of_rule(rule);
    capture::mark_bypass_of_family(relid);
    if (get_rel_relkind(relid) != RELKIND_VIEW || catalog::views_reading(relid).empty()) return;
    refuse_cycle(relid, relid);
    invalidate_where(catalog::views_reading(relid), format("view {} was replaced", pg::relation_name(relid)),
                     [](const View&) { return true; });
}

// What one function calls in turn is unknown, but an immutable one may call only others like it.
void on_function_changed(Oid function) {
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(tuple)) return;
    const bool is_new = (tuple->t_data->t_infomask & HEAP_UPDATED) == 0;
    ReleaseSysCache(tuple);
    if (is_new) return;

    LockDatabaseObject(ProcedureRelationId, function, 0, AccessExclusiveLock);  // waits for views in the making
    const bool is_immutable = func_volatile(function) == PROVOLATILE_IMMUTABLE;
    const auto may_call = [&](const Query* query) {
        const Vec<Oid> called = ir::survey(query).functions;
        return called.contains(function) || (is_immutable && std::ranges::any_of(called, is_user_defined));
    };
    invalidate_where(catalog::all_views(), format("function {}() was changed", get_func_name(function)),
                     [&](const View& view) { return any_query_of(view, may_call); });
}

void on_trigger_dropped(Oid table) {
    if (!exists(table) || readers_of_family(table).empty()) return;
    pg::fail(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
             format("cannot drop the trigger that captures changes to table {}", pg::relation_name(table)),
             "It goes with the last view of the table; helios.dependencies lists them.");
}

void on_schema_altered(Oid schema) {
    for (const View* view : catalog::all_views()) {
        if (get_rel_namespace(view->oid) == schema) schedule::view_changed(view->oid);
    }
}

void react(const Note& noted, Vec<Oid>& changed_row_types) {
    const auto [event, object, detail] = noted;
    switch (event) {
        case Event::ViewDropped:
            if (const View* view = catalog::find_view(object); view != nullptr && !exists(object)) drop_remains(*view);
            return;
        case Event::ObjectCreated:
            return check_placement(detail, object);
        case Event::TriggerCreated:  // like a rule, it could cancel the action of a foreign key
            return capture::mark_bypass_of_family(capture::table_of_trigger(object));
        case Event::TriggerDropped:
            return on_trigger_dropped(object);
        case Event::TriggerAltered:  // DISABLE TRIGGER ALL reaches internal triggers too, and is undone here
            return capture::reconcile_triggers({capture::table_captured_by(object)});
        case Event::FamilyChanged:
            return on_family_changed(object, detail);
        case Event::RelationAltered:
            return on_relation_altered(object);
        case Event::DefaultSet:
            return on_default_set(object, static_cast<AttrNumber>(detail));
        case Event::ColumnsChanged:
            if (const Oid type = get_rel_type_id(object); OidIsValid(type)) changed_row_types.push(type);
            return;
        case Event::TypeAltered:
            return on_type_altered(object);
        case Event::RuleCreated:
            return on_rule_created(object);
        case Event::FunctionChanged:
            return on_function_changed(object);
        case Event::SchemaAltered:
            return on_schema_altered(object);
    }
}

}  // namespace

void act_on(const Vec<Note>& notes) {
    Vec<Oid> changed_row_types;
    for (const Note& noted : notes) react(noted, changed_row_types);
    on_types_changed(changed_row_types);
}

}  // namespace helios::commands
