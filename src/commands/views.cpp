#include "helios/commands/views.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/commands/ddl.hpp"
#include "helios/commands/messages.hpp"
#include "helios/pg/compat.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/refresh/structure.hpp"
#include "helios/schedule/schedule.hpp"
#include "helios/storage/backends.hpp"

namespace helios::commands {
namespace {

using catalog::View;

void check_name(RangeVar* name) {
    const Oid schema = RangeVarGetAndCheckCreationNamespace(name, NoLock, nullptr);
    name->schemaname = get_namespace_name(schema);
    if (name->relpersistence != RELPERSISTENCE_PERMANENT) {
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "a helios view cannot be temporary or unlogged",
                 "Create it as a permanent view, in an ordinary schema.");
    }
    if (strcmp(name->schemaname, pg::kStoreSchema) == 0) {
        pg::fail(ERRCODE_RESERVED_NAME, format("schema \"{}\" is reserved for what is behind views", pg::kStoreSchema),
                 "Create the view in an ordinary schema.");
    }
    if (OidIsValid(get_relname_relid(name->relname, schema))) {
        pg::fail(ERRCODE_DUPLICATE_TABLE, format("relation \"{}\" already exists", name->relname),
                 "Choose another name, or drop the relation first.");
    }
}

bool take_with_data(Vec<catalog::Option>& options) {
    bool with_data = true;
    options.erase_if([&](const catalog::Option& option) {
        if (pg_strcasecmp(option.name, "with_data") != 0) return false;
        with_data &= DatumGetBool(DirectFunctionCall1(boolin, CStringGetDatum(option.value)));
        return true;
    });
    return with_data;
}

catalog::Options checked_options(const catalog::Options& options, const Vec<catalog::Option>& changes) {
    const catalog::Options changed = catalog::with_changes(options, changes);
    schedule::validate(changed);
    if (changed.has_run()) storage::require_access_method(changed.access_method);
    return changed;
}

// All of a view but the relation that users name, which is to select `public_query`.
struct Parts {
    View view;
    Query* public_query;
};

Parts make_parts(const char* name, Query* query, const catalog::Options& options, Oid owner) {
    const delta::Program* program = nullptr;
    pg::as_role(owner, owner == GetUserId() ? 0 : SECURITY_RESTRICTED_OPERATION,
                [&] { program = analyze_definition(query, catalog::with_extracts(options, std::nullopt)); });
    check_method(options, *program);
    refresh::require_trigger_privileges(*program);
    const Oid definition =
        storage::create_internal_view(internal_name(name, "query"), query, column_names(query), owner);
    const Vec<Oid> stores = refresh::provide_stores(*program, definition, {});
    tell_what_matters(name, options, *program);
    const catalog::Options kept = catalog::with_extracts(options, program->extracts.value_or(Vec<uint64>{}));
    return {{InvalidOid, definition, stores, {}, program->survey.relations, 0, kept, {}},
            refresh::public_query(*program, stores.back())};
}

bool is_populated(Oid relid) {
    Relation relation = table_open(relid, AccessShareLock);
    const bool populated = RelationIsPopulated(relation);
    table_close(relation, NoLock);
    return populated;
}

// Users' indexes are quicker to build once the rows are there.
void start(Oid view, bool with_data, const char* trigger, const storage::Tuning& tuning) {
    react_to_ddl();
    storage::tune_columns(tuning, catalog::get_view(view).storage());
    if (with_data) {
        refresh::run(view, catalog::Method::Full, trigger);
    } else {
        View unfilled = catalog::get_view(view);
        unfilled.options = catalog::with_filling(unfilled.options, catalog::Filling::Withheld);
        catalog::save_view(unfilled);
    }
    storage::add_indexes(tuning, view, catalog::get_view(view).storage());
    schedule::view_changed(view);
}

void drop_parts(const View& view) {
    storage::forget(view.storage());
    for (const Oid store : view.stores) pg::drop_relation(store, DROP_CASCADE);
    pg::drop_relation(view.definition, DROP_CASCADE);
}

void require_materialized_view(Oid relid) {
    if (get_rel_relkind(relid) == RELKIND_MATVIEW &&
        get_rel_namespace(relid) != get_namespace_oid(pg::kStoreSchema, false))
        return;
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("\"{}\" is not a built-in materialized view", pg::relation_name(relid)),
             catalog::find_view(relid) ? "It is a helios view already." : "Those are listed in pg_matviews.");
}

void replace_query(Oid oid, const catalog::Options& options, Query* query) {
    const View old = catalog::get_view(oid);
    require_unused(old, "ALTER");
    const bool with_data = storage::is_populated(old);
    const int old_outputs = pg::column_names_of(oid).size();
    Parts parts = make_parts(get_rel_name(oid), query, options, pg::relation_owner(oid));
    parts.view.oid = oid;
    refuse_cycle(oid, parts.view.definition);
    storage::place(parts.view.stores, storage::placement_of(old.storage()));
    pg::redefine_view(oid, parts.public_query);
    const storage::Tuning tuning = storage::tuning_to_carry(old.storage(), old_outputs, oid);
    catalog::save_view(parts.view);
    catalog::invalidate(parts.view, "its definition changed");
    drop_parts(old);
    follow_names(oid);
    start(oid, with_data, "alter", tuning);
    refresh::release_sources(old.sources);
}

// Whether changes are logged, and how the view is read, are settled with readers and writers locked out.
void replace_options(const View& altered) {
    const View& old = catalog::get_view(altered.oid);
    check_method(altered.options, delta::program_of(old));
    const bool changes_reading = altered.options.real_time != old.options.real_time;
    const bool changes_capture = altered.is_immediate() != old.is_immediate() && old.signature != 0;
    if (changes_capture) {
        capture::lock_out_writers(old.sources);
        refresh::hand_over(old.oid);
    }
    View view = catalog::get_view(old.oid);
    view.options = altered.options;
    if (changes_reading) LockRelationOid(view.oid, AccessExclusiveLock);
    catalog::save_view(view);
    if (changes_reading) {
        const char* reason = format("view {} was altered", pg::relation_name(view.oid));
        for (const View* reader : catalog::views_reading(view.oid)) catalog::invalidate(*reader, reason);
    }
    if (changes_capture) refresh::release_sources(view.sources);
    schedule::view_changed(view.oid);
}

bool needs_other_stores(const View& altered, const catalog::Options& before) {
    const auto changes = [&](catalog::Method method) {
        return (altered.options.method == method) != (before.method == method);
    };
    const bool has_same_run = !before.has_run() || (altered.options.has_run() &&
                                                    strcmp(altered.options.access_method, before.access_method) == 0);
    // Upkeep in several stages would make an immediate view's writers wait for each other.
    if (altered.is_immediate() && before.has_extracts()) return true;
    return altered.options.storage != before.storage || !has_same_run || changes(catalog::Method::Partition) ||
           (changes(catalog::Method::Full) && !delta::program_of(catalog::get_view(altered.oid)).fully_captured);
}

}  // namespace

void require_owner(Oid view) {
    if (!pg::owns_relation(view, GetUserId())) aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_MATVIEW, get_rel_name(view));
}

void require_maintainer(Oid view) {
    if (!pg::may_maintain(view, GetUserId())) require_owner(view);
}

void require_unused(const View& view, const char* command) {
    for (const Oid store : view.stores) {
        Relation relation = try_table_open(store, AccessShareLock);
        if (relation == nullptr) continue;
        with_user_names([&] { CheckTableNotInUse(relation, command); });
        table_close(relation, AccessShareLock);
    }
}

Oid create_view(RangeVar* name, Query* query, Vec<catalog::Option> given, const storage::Placement& placement,
                bool may_commit) {
    catalog::oid_of(catalog::OwnTable::Views);
    const bool with_data = take_with_data(given);
    const catalog::Options options = checked_options(catalog::default_options(), given);
    check_name(name);
    Parts parts = make_parts(name->relname, query, options, GetUserId());
    storage::place(parts.view.stores, placement);
    parts.view.oid = storage::create_view(name, parts.public_query, column_names(query));
    catalog::save_view(parts.view);
    const Oid oid = parts.view.oid;
    start(oid, with_data && !may_commit, "create", {});
    if (with_data && may_commit) fill_after_commit(oid);
    return oid;
}

void adopt_view(Oid oid, const Vec<catalog::Option>& given) {
    require_materialized_view(oid);
    require_owner(oid);
    LockRelationOid(oid, AccessExclusiveLock);
    require_materialized_view(oid);
    const catalog::Options options = checked_options(catalog::default_options(), given);
    const bool with_data = is_populated(oid);
    Parts parts = make_parts(get_rel_name(oid), pg::reparse_view(oid), options, pg::relation_owner(oid));
    parts.view.oid = oid;
    storage::place(parts.view.stores, storage::placement_of(oid));
    const storage::Tuning tuning = storage::tuning_to_carry(oid, pg::column_names_of(oid).size(), oid);
    storage::reset_columns(tuning, oid);
    pg::turn_into_view(oid);
    storage::replace_view(oid, parts.public_query);
    catalog::save_view(parts.view);
    start(oid, with_data, "create", tuning);
}

void alter_view(Oid oid, const Vec<catalog::Option>& given, Query* query) {
    require_owner(catalog::get_view(oid).oid);
    // The writers of an immediate view lock it after their tables, so this must too.
    if (const View& view = catalog::get_view(oid); view.is_immediate()) capture::lock_out_writers(view.sources);
    if (query != nullptr) LockRelationOid(oid, AccessExclusiveLock);
    pg::lock_object(pg::LockKind::Refresh, oid, 0, AccessExclusiveLock, true);  // to which a worker yields
    refresh::lock_view(oid, true);
    View view = catalog::get_view(oid);
    const catalog::Options before = std::exchange(view.options, checked_options(view.options, given));
    if (query == nullptr && needs_other_stores(view, before)) {
        LockRelationOid(oid, AccessExclusiveLock);
        query = pg::reparse_view(view.definition);
    }
    query ? replace_query(oid, view.options, query) : replace_options(view);
}

void drop_view(Oid view, bool cascade) {
    require_owner(catalog::get_view(view).oid);
    with_user_names([&] { pg::drop_relation(view, cascade ? DROP_CASCADE : DROP_RESTRICT); });
    react_to_ddl();
}

void drop_remains(const View& view) {
    catalog::forget_view(view.oid);
    refresh::release_sources(view.sources, view.is_immediate());               // whose writers use its stores
    catalog::trim_invalidations(view, [](catalog::Moment) { return false; });  // by writers that gave way meanwhile
    drop_parts(view);
    schedule::view_dropped(view.oid, view.options);
}

}  // namespace helios::commands
