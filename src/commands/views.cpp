#include "helios/commands/views.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/pg/compat.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/refresh/structure.hpp"
#include "helios/schedule/schedule.hpp"

namespace helios::commands {
namespace {

using catalog::View;

[[noreturn]] void refuse_definition(const char* message, const char* hint) {
    pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, message, hint);
}

Vec<const char*> column_names(const Query* query) {
    Vec<const char*> names;
    for (const auto* target : each<TargetEntry>(query->targetList)) {
        if (!target->resjunk) names.push(target->resname);
    }
    return names;
}

void check_name(RangeVar* name) {
    const Oid schema = RangeVarGetAndCheckCreationNamespace(name, NoLock, nullptr);
    if (name->relpersistence == RELPERSISTENCE_TEMP) {
        refuse_definition("a helios view cannot be temporary", "Create it in an ordinary schema.");
    }
    if (OidIsValid(get_relname_relid(name->relname, schema))) {
        pg::fail(ERRCODE_DUPLICATE_TABLE, format("relation \"{}\" already exists", name->relname),
                 "Choose another name, or drop the relation first.");
    }
    name->schemaname = get_namespace_name(schema);
}

void check_column_names(const Vec<const char*>& names) {
    for (int i = 0; i < names.size(); i++) {
        if (std::none_of(names.begin(), names.begin() + i,
                         [&](const char* other) { return strcmp(other, names[i]) == 0; }))
            continue;
        pg::fail(ERRCODE_DUPLICATE_COLUMN, format("column \"{}\" specified more than once", names[i]),
                 "Give each column its own name with AS.");
    }
}

void check_method(const catalog::Options& options, const delta::Program& program) {
    if (options.method != catalog::Method::Incremental || program.is_incremental()) return;
    pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "the query cannot be maintained incrementally",
             "Leave out method => 'incremental' to have it recomputed.", join(program.obstacles, "\n"));
}

void tell_what_matters(const char* name, const catalog::Options& options, const delta::Program& program) {
    if (options.method == catalog::Method::Full) return;
    if (!program.is_incremental()) {
        const bool never_fresh = !program.fully_captured && options.real_time;
        ereport(NOTICE, errmsg("view \"%s\" is recomputed at each refresh", name),
                errdetail("%s", join(program.obstacles, "\n")),
                never_fresh
                    ? errhint("Reading it runs its query each time. Use real_time => false to read the stored rows.")
                    : 0);
    } else if (const Vec<const char*> indexes = missing_indexes(program); !indexes.empty()) {
        ereport(NOTICE, errmsg("upkeep of view \"%s\" may scan whole tables", name),
                errhint("%s", join(indexes, "\n")));
    }
}

// pg_dump writes the label, which is how options survive a restore.
void save(const View& view) {
    const ObjectAddress address{RelationRelationId, view.oid, 0};
    SetSecurityLabel(&address, kLabelProvider, catalog::print(view.options));
    catalog::save_view(view);
}

Oid only_internal_relation(Oid reader, char kind) {
    const Vec<Oid> read = pg::relations_read_by(reader);
    if (read.size() == 1 && get_rel_relkind(read[0]) == kind &&
        get_rel_namespace(read[0]) == get_namespace_oid(pg::kStoreSchema, false) &&
        pg::relation_owner(read[0]) == pg::relation_owner(reader) && catalog::owner_of(read[0]) == nullptr) {
        return read[0];
    }
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, "only a view from a dump can be given this label",
             "Create views with helios.create_view().");
}

}  // namespace

void require_owner(Oid view) {
    if (!pg::owns_relation(view, GetUserId())) aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_VIEW, get_rel_name(view));
}

void require_maintainer(Oid view) {
    if (!pg::may_maintain(view, GetUserId())) require_owner(view);
}

Query* parse_definition(const char* text) {
    ErrorContextCallback context{error_context_stack,
                                 [](void* source) {
                                     const int position = geterrposition();
                                     if (position == 0) return;
                                     errposition(0);
                                     internalerrposition(position);
                                     internalerrquery(static_cast<char*>(source));
                                 },
                                 const_cast<char*>(text)};
    error_context_stack = &context;
    const List* statements = pg_parse_query(text);
    const auto* select =
        list_length(statements) == 1 ? AS(SelectStmt, linitial_node(RawStmt, statements)->stmt) : nullptr;
    if (select == nullptr) {
        pg::fail(ERRCODE_INVALID_OBJECT_DEFINITION, "a view's query must be exactly one SELECT",
                 "Pass a single SELECT, VALUES or TABLE statement.");
    }
    Query* query = parse_analyze_fixedparams(linitial_node(RawStmt, statements), text, nullptr, 0, nullptr);
    error_context_stack = context.previous;
    check_definition(query);
    return query;
}

void check_definition(Query* query) {
    if (query->commandType != CMD_SELECT)
        refuse_definition("a view's query must not contain SELECT INTO", "Remove the INTO clause.");
    if (query->hasModifyingCTE)
        refuse_definition("a view's query must not modify data",
                          "Remove INSERT, UPDATE, DELETE and MERGE from its WITH clause.");
    if (isQueryUsingTempRelation(query))
        refuse_definition("a view's query must not read temporary tables or views", "Read permanent tables instead.");
    check_column_names(column_names(query));
}

delta::Program* analyze_definition(const Query* query) {
    Query* scratch = copy(query);
    AcquireRewriteLocks(scratch, true, false);
    Query* rewritten = linitial_node(Query, QueryRewrite(scratch));
    pg::may_read(rewritten, true);
    return delta::analyze(rewritten);
}

Oid create_view(RangeVar* name, Query* query, const Vec<catalog::Option>& given, bool with_data) {
    const catalog::Options options = catalog::with_changes(catalog::default_options(), given);
    schedule::validate(options);
    check_name(name);
    const delta::Program& program = *analyze_definition(query);
    check_method(options, program);

    const Vec<const char*> names = column_names(query);
    const char* hidden_name =
        ChooseRelationName(name->relname, nullptr, "query", get_namespace_oid(pg::kStoreSchema, false), false);
    const Oid definition = storage::create_internal_view(hidden_name, query, names, GetUserId());
    const Vec<Oid> stores = refresh::provide_stores(program, definition, {});
    const Oid view = storage::create_view(name, refresh::public_query(program, stores.back()), names);
    save({view, definition, stores, {}, program.survey.relations, 0, options, {}});
    react_to_ddl();
    tell_what_matters(name->relname, options, program);
    if (with_data) refresh::run(view, catalog::Method::Full, "create");
    schedule::view_changed(view);
    return view;
}

// Whether changes are logged, and how the view is read, are settled with readers and writers locked out.
void alter_view(Oid oid, const Vec<catalog::Option>& given) {
    require_owner(catalog::get_view(oid).oid);
    refresh::lock_view(oid, true);
    View view = catalog::get_view(oid);
    const catalog::Options before = std::exchange(view.options, catalog::with_changes(view.options, given));
    schedule::validate(view.options);
    check_method(view.options, delta::program_of(catalog::get_view(oid)));

    const bool changes_capture =
        view.is_immediate() != (before.refresh == catalog::Mode::Immediate) && view.signature != 0;
    if (changes_capture) {
        for (const catalog::SourceUse& source : view.sources) capture::tables_of(source.id, ShareRowExclusiveLock);
        refresh::hand_over(oid);
    }
    const catalog::Options options = view.options;
    view = catalog::get_view(oid);
    view.options = options;
    if (options.real_time != before.real_time) LockRelationOid(oid, AccessExclusiveLock);
    save(view);
    if (options.real_time != before.real_time) {
        const char* reason = format("view {} was altered", pg::relation_name(oid));
        for (const View* reader : catalog::views_reading(oid)) catalog::invalidate(*reader, reason);
    }
    if (changes_capture) refresh::release_sources(view.sources);
    schedule::view_changed(oid);
}

void drop_view(Oid view, bool cascade) {
    require_owner(catalog::get_view(view).oid);
    pg::drop_relation(view, cascade ? DROP_CASCADE : DROP_RESTRICT);
    react_to_ddl();
}

void drop_remains(const View& view) {
    catalog::forget_view(view.oid);
    for (const Oid store : view.stores) pg::drop_relation(store, DROP_CASCADE);
    pg::drop_relation(view.definition, DROP_CASCADE);
    refresh::release_sources(view.sources);
    schedule::view_dropped(view.oid, view.options);
}

void register_restored_view(Oid view, const char* label) {
    if (catalog::find_view(view) != nullptr || label == nullptr || get_rel_relkind(view) != RELKIND_VIEW) {
        pg::fail(ERRCODE_WRONG_OBJECT_TYPE, "this label cannot be set or changed by hand",
                 "Change options with helios.alter_view().");
    }
    const Oid storage = only_internal_relation(view, RELKIND_MATVIEW);
    const Oid definition = only_internal_relation(storage, RELKIND_VIEW);
    Vec<Oid> stores = refresh::stores_of(definition);
    stores.erase_if([&](Oid store) { return store == storage; });
    stores.push(storage);
    catalog::save_view({view, definition, stores, {}, {}, 0, catalog::parse_options(label), {}});
}

}  // namespace helios::commands
