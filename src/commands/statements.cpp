// The standard statements on materialized views and their indexes. Most go on to the server, aimed at the ordinary
// view that users name or at its storage.
#include "helios/catalog/state.hpp"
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
using PassOn = Fn<void(Node*)>;

Oid relation_named(const RangeVar* name) { return name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid; }
const View* view_named(const RangeVar* name) { return catalog::find_view(relation_named(name)); }
RangeVar* as_name(const void* parts) { return makeRangeVarFromNameList(castNode(List, as_node(parts))); }

// As the server does for the statements that it runs itself.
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

// Tools that quote every name write "helios.refresh".
const char* our_option_name(const DefElem* option) {
    constexpr std::string_view kPrefix = "helios.";
    const char* name = option->defnamespace ? format("{}.{}", option->defnamespace, option->defname) : option->defname;
    return std::string_view(name).starts_with(kPrefix) ? name + kPrefix.size() : nullptr;
}

bool is_our_option(const DefElem* option) { return our_option_name(option) != nullptr; }

// Moves our options out of a list of storage parameters, and returns the rest.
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
    if (statement->objtype != OBJECT_MATVIEW || std::ranges::none_of(each<DefElem>(into->options), is_our_option))
        return false;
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

bool is_about_storage(const AlterTableCmd* command) {
    constexpr std::array kTypes = {AT_SetStatistics,  AT_SetOptions,     AT_ResetOptions, AT_SetStorage,
                                   AT_SetCompression, AT_ClusterOn,      AT_DropCluster,  AT_SetTableSpace,
                                   AT_SetRelOptions,  AT_ResetRelOptions};
    return std::ranges::find(kTypes, command->subtype) != kTypes.end();
}

bool is_view_parameter(const DefElem* parameter) {
    const std::string_view name = parameter->defname;
    if (name == "security_invoker") {
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "a materialized view cannot have security_invoker",
                 "Its rows are computed with its owner's rights. Grant SELECT on it instead.");
    }
    return name == "security_barrier" || name == "check_option";
}

// The storage has more columns than the view.
void require_column(Oid view, const char* name) {
    if (get_attnum(view, name) != InvalidAttrNumber) return;
    pg::fail(ERRCODE_UNDEFINED_COLUMN,
             format("column \"{}\" of relation \"{}\" does not exist", name, get_rel_name(view)), nullptr);
}

struct Alterations {
    Vec<catalog::Option> options;
    List* of_view = NIL;
    List* of_storage = NIL;
    List* of_other_stores = NIL;
};

Alterations sort_alterations(const List* commands, Oid view) {
    Alterations sorted;
    for (auto* command : each<AlterTableCmd>(copy(commands))) {
        bool is_for_storage = is_about_storage(command);
        if (command->subtype == AT_SetRelOptions || command->subtype == AT_ResetRelOptions) {
            List* rest =
                take_options(castNode(List, command->def), command->subtype == AT_ResetRelOptions, sorted.options);
            if (rest == NIL) continue;
            command->def = as_node(rest);
            is_for_storage = std::ranges::none_of(each<DefElem>(rest), is_view_parameter);
        }
        if (is_for_storage && command->name != nullptr && command->subtype != AT_ClusterOn &&
            command->subtype != AT_SetTableSpace)
            require_column(view, command->name);
        if (command->subtype == AT_ClusterOn)
            command->name = pstrdup(storage::stored_index_name(command->name, get_rel_namespace(view)));
        if (command->subtype == AT_SetTableSpace) sorted.of_other_stores = lappend(sorted.of_other_stores, command);
        List*& list = is_for_storage ? sorted.of_storage : sorted.of_view;
        list = lappend(list, command);
    }
    return sorted;
}

bool sets_our_option(const AlterTableCmd* command) {
    return command->subtype == AT_SetRelOptions &&
           std::ranges::any_of(each<DefElem>(castNode(List, command->def)), is_our_option);
}

// Giving a built-in materialized view one of our options adopts it.
bool alter(const AlterTableStmt* statement, PassOn pass_on) {
    const Oid oid = relation_named(statement->relation);
    const bool adopts = get_rel_relkind(oid) == RELKIND_MATVIEW &&
                        std::ranges::any_of(each<AlterTableCmd>(statement->cmds), sets_our_option);
    if (!adopts && catalog::find_view(oid) == nullptr) return false;
    require_owner(oid);
    const Alterations sorted = sort_alterations(statement->cmds, oid);
    if (!sorted.options.empty()) {
        as_ddl(as_node(statement), [&] {
            adopts ? adopt_view(oid, sorted.options) : alter_view(oid, sorted.options);
            return oid;
        });
    }
    const auto pass = [&](Oid relid, ObjectType type, List* commands) {
        if (commands == NIL) return;
        AlterTableStmt* part = copy(statement);
        part->relation = pg::name_of(relid);
        part->objtype = type;
        part->cmds = copy(commands);
        pass_on(as_node(part));
        CommandCounterIncrement();
    };
    const View view = catalog::get_view(oid);
    for (const Oid store : view.stores)
        pass(store, get_relkind_objtype(get_rel_relkind(store)),
             store == view.storage() ? sorted.of_storage : sorted.of_other_stores);
    pass(oid, statement->objtype == OBJECT_MATVIEW ? OBJECT_VIEW : statement->objtype, sorted.of_view);
    return true;
}

// Users take a view's indexes to be in its schema, so the two share their names, which the server cannot know.
// Returns false if the statement is to be skipped.
bool claim_index_name(const char* name, Oid schema, bool is_for_view, bool if_not_exists) {
    if (name == nullptr ||
        !OidIsValid(is_for_view ? get_relname_relid(name, schema) : storage::find_user_index(name, schema)))
        return true;
    if (!if_not_exists) pg::fail(ERRCODE_DUPLICATE_TABLE, format("relation \"{}\" already exists", name), nullptr);
    ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE), errmsg("relation \"%s\" already exists, skipping", name));
    return false;
}

void refuse_whole_row(const IndexStmt* statement) {
    List* expressions = lappend(NIL, statement->whereClause);
    for (const auto* element : each<IndexElem>(statement->indexParams))
        expressions = lappend(expressions, element->expr);
    if (!pg::any_node(expressions,
                      [](Node* node, int) { return IsA(node, Var) && castNode(Var, node)->varattno == 0; }))
        return;
    pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "an index on a helios view cannot refer to its whole row",
             "Name the columns.");
}

bool create_index(const IndexStmt* statement, const char* text, PassOn pass_on) {
    const Oid oid = relation_named(statement->relation);
    const bool is_view = catalog::find_view(oid) != nullptr;
    if (is_view) require_owner(oid);
    if (!claim_index_name(statement->idxname, get_rel_namespace(oid), is_view, statement->if_not_exists)) return true;
    if (!is_view) return false;
    LockRelationOid(oid, AccessShareLock);
    IndexStmt* aimed = transformIndexStmt(oid, copy(statement), text);
    refuse_whole_row(aimed);
    storage::aim_at_storage(aimed, oid, catalog::get_view(oid).storage());
    pass_on(as_node(aimed));
    return true;
}

// The index that users mean by a name for which the server would find none.
Oid index_named(const RangeVar* name) {
    if (name == nullptr) return InvalidOid;
    const char kind = get_rel_relkind(relation_named(name));
    if (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX) return InvalidOid;
    const List* schemas =
        name->schemaname ? lappend_oid(NIL, LookupExplicitNamespace(name->schemaname, true)) : fetch_search_path(false);
    for (int i = 0; i < list_length(schemas); i++) {
        const Oid schema = list_nth_oid(schemas, i);
        if (const Oid index = schema ? storage::find_user_index(name->relname, schema) : InvalidOid) return index;
    }
    return InvalidOid;
}

// Changes a copy of a statement so that the server finds what it is about.
class Aim {
public:
    bool changed = false;
    Oid renamed = InvalidOid;

    void at(Node* statement) {
        if (auto* rename = AS(RenameStmt, statement)) at_renamed(rename);
        if (auto* move = AS(AlterObjectSchemaStmt, statement)) at_view(move->objectType, move->relation);
        if (auto* depends = AS(AlterObjectDependsStmt, statement)) at_view(depends->objectType, depends->relation);
        if (auto* comment = AS(CommentStmt, statement)) at_object(comment->objtype, comment->object);
        if (auto* label = AS(SecLabelStmt, statement)) at_object(label->objtype, label->object);
        if (auto* vacuum = AS(VacuumStmt, statement)) at_stores(vacuum);
        if (auto* cluster = AS(ClusterStmt, statement)) at_clustered(cluster);
        if (auto* alter = AS(AlterTableStmt, statement); alter && alter->objtype == OBJECT_INDEX)
            at_index(alter->relation);
        if (auto* reindex = AS(ReindexStmt, statement))
            reindex->kind == REINDEX_OBJECT_INDEX ? at_index(reindex->relation) : at_storage(reindex->relation);
        if (auto* drop = AS(DropStmt, statement); drop && drop->removeType == OBJECT_INDEX) {
            for (Node*& name : each<Node>(drop->objects)) at_object(drop->removeType, name);
        }
    }

private:
    template <typename T>
    void set(T& field, T value) {
        field = value;
        changed = true;
    }

    void at_view(ObjectType& type, const RangeVar* name) {
        if (type == OBJECT_MATVIEW && view_named(name) != nullptr) set(type, OBJECT_VIEW);
    }

    void at_storage(RangeVar*& name) {
        if (const View* view = view_named(name)) set(name, pg::name_of(view->storage()));
    }

    void at_index(RangeVar*& name) {
        if (const Oid index = index_named(name)) set(name, pg::name_of(index));
    }

    void at_object(ObjectType& type, Node*& name) {
        if (type == OBJECT_MATVIEW) at_view(type, as_name(name));
        const Oid index = type == OBJECT_INDEX ? index_named(as_name(name)) : InvalidOid;
        if (!OidIsValid(index)) return;
        const RangeVar* found = pg::name_of(index);
        set(name, as_node(to_list(std::array{makeString(found->schemaname), makeString(found->relname)})));
    }

    void at_renamed(RenameStmt* statement) {
        if (const Oid index = statement->renameType == OBJECT_INDEX || statement->renameType == OBJECT_TABLE
                                  ? index_named(statement->relation)
                                  : InvalidOid) {
            const Oid schema = get_rel_namespace(catalog::owner_of(IndexGetRelation(index, false))->oid);
            claim_index_name(statement->newname, schema, true, false);
            statement->newname = pstrdup(storage::stored_index_name(statement->newname, schema));
            at_index(statement->relation);
        } else if (const View* view = view_named(statement->relation)) {
            set(renamed, view->oid);
            at_view(statement->renameType == OBJECT_COLUMN ? statement->relationType : statement->renameType,
                    statement->relation);
        }
    }

    void at_clustered(ClusterStmt* statement) {
        const View* view = view_named(statement->relation);
        if (view != nullptr && statement->indexname != nullptr)
            statement->indexname =
                pstrdup(storage::stored_index_name(statement->indexname, get_rel_namespace(view->oid)));
        at_storage(statement->relation);
    }

    void at_stores(VacuumStmt* statement) {
        List* relations = NIL;
        for (auto* relation : each<VacuumRelation>(statement->rels)) {
            const View* view = view_named(relation->relation);
            for (int i = 0; view != nullptr && relation->va_cols == NIL && i < view->stores.size() - 1; i++)
                relations = lappend(relations, makeVacuumRelation(pg::name_of(view->stores[i]), InvalidOid, NIL));
            at_storage(relation->relation);
            relations = lappend(relations, relation);
        }
        statement->rels = relations;
    }
};

bool pass_on_aimed(const Node* statement, PassOn pass_on) {
    constexpr std::array kTags = {
        T_RenameStmt, T_AlterObjectSchemaStmt, T_AlterObjectDependsStmt, T_CommentStmt, T_SecLabelStmt,
        T_VacuumStmt, T_ClusterStmt,           T_AlterTableStmt,         T_ReindexStmt, T_DropStmt};
    if (std::ranges::find(kTags, nodeTag(statement)) == kTags.end()) return false;
    Node* aimed = copy(statement);
    Aim aim;
    aim.at(aimed);
    if (!aim.changed) return false;
    pass_on(aimed);
    if (!OidIsValid(aim.renamed)) return true;
    CommandCounterIncrement();
    follow_names(aim.renamed);
    return true;
}

void refuse_on_view(const RangeVar* name, const char* what, const char* hint) {
    if (view_named(name) == nullptr) return;
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("materialized view \"{}\" cannot {}", name->relname, what), hint);
}

void refuse_misuse(const Node* statement) {
    if (const auto* view = AS(ViewStmt, statement); view != nullptr && view->replace)
        refuse_on_view(view->view, "be replaced by a view", "Change its query with helios.alter_view().");
    if (const auto* rule = AS(RuleStmt, statement))
        refuse_on_view(rule->relation, "have rules", "Put the rule on an ordinary view over it.");
    if (const auto* trigger = AS(CreateTrigStmt, statement))
        refuse_on_view(trigger->relation, "have triggers", "Put the trigger on the tables that it reads.");
    if (const auto* copy = AS(CopyStmt, statement);
        copy != nullptr && copy->is_from && view_named(copy->relation) != nullptr)
        refuse_writing(relation_named(copy->relation));
    if (const auto* truncate = AS(TruncateStmt, statement)) {
        for (const auto* name : each<RangeVar>(truncate->relations)) refuse_writing(relation_named(name));
    }
}

// COPY reads a materialized view by name, but an ordinary view only through a query.
bool copy_out(const CopyStmt* statement, PassOn pass_on) {
    if (statement->is_from || view_named(statement->relation) == nullptr) return false;
    Vec<const char*> columns;
    for (const auto* column : each<String>(statement->attlist)) columns.push(quote_identifier(column->sval));
    const RangeVar* name = pg::name_of(relation_named(statement->relation));
    const char* select = format("SELECT {} FROM {}", columns.empty() ? "*" : join(columns, ", "),
                                quote_qualified_identifier(name->schemaname, name->relname));
    CopyStmt* through_query = copy(statement);
    through_query->query = linitial_node(RawStmt, pg_parse_query(select))->stmt;
    through_query->relation = nullptr;
    through_query->attlist = NIL;
    pass_on(as_node(through_query));
    return true;
}

}  // namespace

// A restore copies rows into memory storage before its first refresh.
void refuse_writing(Oid relid) {
    if (const View* owner = catalog::owner_of(relid);
        owner != nullptr && (owner->signature != 0 || get_rel_relkind(relid) != RELKIND_RELATION))
        relid = owner->oid;
    if (catalog::find_view(relid) == nullptr) return;
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("cannot change materialized view \"{}\"", get_rel_name(relid)),
             "Write to the tables that it reads, and it follows them.");
}

bool run_view_statement(const Node* statement, const char* text, bool is_top_level, QueryCompletion* completion,
                        PassOn pass_on) {
    if (const auto* creation = AS(CreateTableAsStmt, statement)) return create(creation, is_top_level, completion);
    if (const auto* change = AS(AlterTableStmt, statement); change != nullptr && change->objtype != OBJECT_INDEX)
        return change->objtype != OBJECT_TYPE && alter(change, pass_on);
    if (catalog::all_views().empty()) return false;
    refuse_misuse(statement);
    if (const auto* refresh = AS(RefreshMatViewStmt, statement)) return refresh_own(refresh);
    if (const auto* index = AS(IndexStmt, statement)) return create_index(index, text, pass_on);
    if (const auto* copy = AS(CopyStmt, statement)) return copy_out(copy, pass_on);

    if (const auto* drop = AS(DropStmt, statement); drop != nullptr && drop->removeType != OBJECT_INDEX)
        return (drop->removeType == OBJECT_MATVIEW || drop->removeType == OBJECT_VIEW) && drop_views(drop, pass_on);
    return pass_on_aimed(statement, pass_on);
}

}  // namespace helios::commands
