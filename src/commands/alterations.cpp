// ALTER MATERIALIZED VIEW, whose commands go to the options, the view or its stores.
#include "helios/commands/statements.hpp"
#include "helios/commands/views.hpp"
#include "helios/refresh/refresh.hpp"

namespace helios::commands {
namespace {

bool is_view_parameter(const DefElem* parameter) {
    const std::string_view name = parameter->defname;
    if (name == "security_invoker") {
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "a materialized view cannot have security_invoker",
                 "Its rows are computed with its owner's rights. Grant SELECT on it instead.");
    }
    return name == "security_barrier" || name == "check_option";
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
    return command->subtype == AT_SetRelOptions && has_our_option(castNode(List, command->def));
}

}  // namespace

bool is_about_storage(const AlterTableCmd* command) {
    constexpr std::array kTypes = {AT_SetStatistics,  AT_SetOptions,     AT_ResetOptions, AT_SetStorage,
                                   AT_SetCompression, AT_ClusterOn,      AT_DropCluster,  AT_SetTableSpace,
                                   AT_SetRelOptions,  AT_ResetRelOptions};
    return std::ranges::find(kTypes, command->subtype) != kTypes.end();
}

void require_column(Oid view, const char* name) {
    if (get_attnum(view, name) != InvalidAttrNumber) return;
    pg::fail(ERRCODE_UNDEFINED_COLUMN,
             format("column \"{}\" of relation \"{}\" does not exist", name, get_rel_name(view)), nullptr);
}

// Giving a built-in materialized view one of our options adopts it.
bool run_alteration(const AlterTableStmt* statement, PassOn pass_on) {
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
    if (sorted.of_other_stores != NIL) refresh::lock_view(oid, true);  // so that no run comes or goes
    const catalog::View view = catalog::get_view(oid);
    for (const Oid store : view.stores)
        pass(store, get_relkind_objtype(get_rel_relkind(store)),
             store == view.storage() ? sorted.of_storage : sorted.of_other_stores);
    pass(oid, statement->objtype == OBJECT_MATVIEW ? OBJECT_VIEW : statement->objtype, sorted.of_view);
    return true;
}

}  // namespace helios::commands
