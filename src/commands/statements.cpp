// The statements that create, refresh, drop and copy a view, and the way to the others.
#include "helios/commands/statements.hpp"

#include "helios/catalog/state.hpp"
#include "helios/commands/ddl.hpp"
#include "helios/commands/refusals.hpp"
#include "helios/commands/views.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/schedule/schedule.hpp"

extern "C" {
#include "commands/createas.h"
#include "commands/event_trigger.h"
}

namespace helios::commands {
namespace {

using catalog::View;

// Tools that quote every name write "helios.refresh".
const char* our_option_name(const DefElem* option) {
    constexpr std::string_view kPrefix = "helios.";
    const char* name = option->defnamespace ? format("{}.{}", option->defnamespace, option->defname) : option->defname;
    return std::string_view(name).starts_with(kPrefix) ? name + kPrefix.size() : nullptr;
}

bool is_our_option(const DefElem* option) { return our_option_name(option) != nullptr; }

Query* with_column_names(const Query* query, const List* names) {
    if (list_length(names) > column_names(query).size())
        pg::fail(ERRCODE_SYNTAX_ERROR, "too many column names were specified", nullptr);
    Query* named = copy(query);
    for (int i = 0; i < list_length(names); i++)
        list_nth_node(TargetEntry, named->targetList, i)->resname = strVal(list_nth(names, i));
    return named;
}

// Clients and SPI expect the tag of the built-in statement.
void report_rows(const View& view, QueryCompletion* completion) {
    CommandCounterIncrement();
    pg::with_latest_snapshot([&] {
        SetQueryCompletion(completion, CMDTAG_SELECT, catalog::latest_state(view.oid).populated ? count_rows(view) : 0);
    });
}

bool create(const CreateTableAsStmt* statement, bool is_top_level, QueryCompletion* completion) {
    const IntoClause* into = statement->into;
    if (statement->objtype != OBJECT_MATVIEW || !has_our_option(into->options)) return false;
    if (into->accessMethod != nullptr && strcmp(into->accessMethod, "heap") != 0) {
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "a helios view cannot have a table access method",
                 "Choose its storage with the option helios.storage.");
    }
    as_ddl(as_node(statement), [&] {
        if (statement->if_not_exists && CreateTableAsRelExists(copy(statement))) return InvalidOid;
        Vec<catalog::Option> options;
        List* parameters = take_options(into->options, false, options);
        if (into->skipData) options.push({"with_data", "false"});
        Query* query = with_column_names(castNode(Query, statement->query), into->colNames);
        check_definition(query);
        const Oid view = create_view(copy(into->rel), query, options, {parameters, into->tableSpaceName},
                                     !IsInTransactionBlock(is_top_level));
        if (completion != nullptr && !into->skipData) report_rows(catalog::get_view(view), completion);
        return view;
    });
    return true;
}

// A restore ends with a REFRESH of each store. That of the storage, or its anchor, fills them all and drops old runs.
bool refresh_own(const RefreshMatViewStmt* statement) {
    const Oid relid = relation_named(statement->relation);
    const View* view = catalog::find_view(relid) ? catalog::find_view(relid) : catalog::owner_of(relid);
    const char* schema = statement->relation->schemaname;
    if (view == nullptr) return !OidIsValid(relid) && schema != nullptr && strcmp(schema, pg::kStoreSchema) == 0;
    as_ddl(as_node(statement), [&] {
        require_maintainer(view->oid);
        if (statement->skipData) {
            pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "a helios view cannot be emptied with WITH NO DATA",
                     "Drop it, and create it WITH NO DATA.");
        }
        if (relid != view->oid && relid != view->storage() && relid != storage::anchor_of(view->storage()))
            return relid;
        const bool is_first = view->signature == 0;
        schedule::run_manual_refresh(view->oid, [&] { refresh::run(view->oid, catalog::Method::Auto, "manual"); });
        if (is_first) schedule::view_changed(view->oid);
        return relid;
    });
    return true;
}

// The server would see that a view's hidden definition is not in the list, so readers go first, one by one.
bool drop_views(const DropStmt* statement, PassOn pass_on) {
    struct Target {
        List* name;
        Oid relid;
        int readers;
    };
    Vec<Target> targets;
    for (List* name : each<List>(statement->objects)) {
        const Oid relid = relation_named(as_name(name));
        if (!OidIsValid(relid) || std::ranges::count(targets, relid, &Target::relid) == 0)
            targets.push({name, relid, 0});
    }
    if (std::ranges::none_of(targets, catalog::find_view, &Target::relid)) return false;
    for (Target& target : targets) target.readers = pg::views_built_on(target.relid).size();
    std::ranges::sort(targets, {}, &Target::readers);
    for (const Target& target : targets) {
        DropStmt* single = copy(statement);
        single->objects = lappend(NIL, target.name);
        if (catalog::find_view(target.relid) != nullptr) single->removeType = OBJECT_VIEW;
        pass_on(as_node(single));
        react_to_ddl();
        CommandCounterIncrement();
    }
    return true;
}

ResTarget* column_target(const void* field) {
    ColumnRef* column = makeNode(ColumnRef);
    column->fields = lappend(NIL, as_node(field));
    column->location = -1;
    ResTarget* target = makeNode(ResTarget);
    target->val = as_node(column);
    target->location = -1;
    return target;
}

// COPY reads a materialized view by name, but an ordinary view only through a query.
bool copy_out(const CopyStmt* statement, PassOn pass_on) {
    if (statement->is_from || view_named(statement->relation) == nullptr) return false;
    SelectStmt* select = makeNode(SelectStmt);
    select->fromClause = lappend(NIL, pg::name_of(relation_named(statement->relation)));
    for (const auto* column : each<String>(statement->attlist))
        select->targetList = lappend(select->targetList, column_target(copy(column)));
    if (select->targetList == NIL) select->targetList = lappend(NIL, column_target(makeNode(A_Star)));
    CopyStmt* through_query = copy(statement);
    through_query->query = as_node(select);
    through_query->relation = nullptr;
    through_query->attlist = NIL;
    pass_on(as_node(through_query));
    return true;
}

}  // namespace

void as_ddl(const Node* statement, Fn<Oid()> work) {
    const char* command = CreateCommandName(as_node(statement));
    PreventCommandIfReadOnly(command);
    PreventCommandIfParallelMode(command);
    const bool has_triggers = EventTriggerBeginCompleteQuery();
    pg::finally(
        [&] {
            EventTriggerDDLCommandStart(as_node(statement));
            const Oid view = work();
            if (OidIsValid(view))
                EventTriggerCollectSimpleCommand({RelationRelationId, view, 0}, InvalidObjectAddress,
                                                 as_node(statement));
            EventTriggerDDLCommandEnd(as_node(statement));
        },
        [&] {
            if (has_triggers) EventTriggerEndCompleteQuery();
        });
}

bool has_our_option(const List* parameters) { return std::ranges::any_of(each<DefElem>(parameters), is_our_option); }

List* take_options(const List* parameters, bool resets, Vec<catalog::Option>& options) {
    List* rest = NIL;
    for (auto* parameter : each<DefElem>(parameters)) {
        if (!is_our_option(parameter)) {
            rest = lappend(rest, parameter);
        } else {
            options.push({our_option_name(parameter), resets           ? nullptr
                                                      : parameter->arg ? defGetString(parameter)
                                                                       : "true"});
        }
    }
    return rest;
}

bool run_view_statement(const Node* statement, const char* text, bool is_top_level, QueryCompletion* completion,
                        PassOn pass_on) {
    if (const auto* creation = AS(CreateTableAsStmt, statement)) return create(creation, is_top_level, completion);
    if (const auto* change = AS(AlterTableStmt, statement); change != nullptr && change->objtype != OBJECT_INDEX)
        return change->objtype != OBJECT_TYPE && run_alteration(change, pass_on);
    refuse_misuse(statement);
    if (catalog::count_views() == 0) return false;
    if (const auto* refresh = AS(RefreshMatViewStmt, statement)) return refresh_own(refresh);
    if (const auto* index = AS(IndexStmt, statement)) return run_index_creation(index, text, pass_on);
    if (const auto* copy = AS(CopyStmt, statement)) return copy_out(copy, pass_on);

    if (const auto* drop = AS(DropStmt, statement); drop != nullptr && drop->removeType != OBJECT_INDEX)
        return (drop->removeType == OBJECT_MATVIEW || drop->removeType == OBJECT_VIEW) && drop_views(drop, pass_on);
    return run_aimed(statement, pass_on);
}

}  // namespace helios::commands
