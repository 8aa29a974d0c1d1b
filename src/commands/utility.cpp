// The hook on utility statements.
#include "helios/capture/transaction.hpp"
#include "helios/commands/views.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/schedule/schedule.hpp"

namespace helios::commands {
namespace {

ProcessUtility_hook_type next_utility = nullptr;

// A restore ends with a REFRESH of each store, and that of the storage fills them all.
bool refresh_own(const RefreshMatViewStmt* statement) {
    const Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
    const catalog::View* view = catalog::find_view(relid) ? catalog::find_view(relid) : catalog::owner_of(relid);
    if (view == nullptr) return false;
    PreventCommandIfReadOnly("REFRESH MATERIALIZED VIEW");
    require_maintainer(view->oid);
    if (statement->skipData) {
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "a helios view cannot be emptied with WITH NO DATA",
                 "Drop it, and create it with with_data => false.");
    }
    if (relid != view->oid && relid != view->storage()) return true;
    const bool is_first = view->signature == 0;
    refresh::run(view->oid, catalog::Method::Auto, "manual");
    if (is_first) schedule::view_changed(view->oid);
    return true;
}

void refuse_replacing(const ViewStmt* statement) {
    const Oid relid = statement->replace ? RangeVarGetRelid(statement->view, NoLock, true) : InvalidOid;
    if (catalog::find_view(relid) == nullptr) return;
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("\"{}\" is a helios view", statement->view->relname),
             "Drop it and create it again.");
}

bool changes_printed_names(const Node* statement) {
    const auto* enumeration = AS(AlterEnumStmt, statement);
    const auto* rename = AS(RenameStmt, statement);
    const auto* alter = AS(AlterTableStmt, statement);
    return (enumeration != nullptr && enumeration->oldVal != nullptr) ||
           (rename != nullptr && rename->renameType == OBJECT_ATTRIBUTE) ||
           (alter != nullptr && alter->objtype == OBJECT_TYPE);
}

void process(Node* statement, bool is_part_of_another, Fn<void()> proceed) {
    if (IsA(statement, TransactionStmt) || IsA(statement, VariableSetStmt) || IsBinaryUpgrade) return proceed();
    if (const auto* refresh = AS(RefreshMatViewStmt, statement); refresh != nullptr && refresh_own(refresh)) return;
    if (const auto* view = AS(ViewStmt, statement)) refuse_replacing(view);
    if (changes_printed_names(statement)) note_type_change();

    if (const auto* copy = AS(CopyStmt, statement); copy != nullptr && copy->is_from) {
        capture::as_write(proceed);
    } else {
        proceed();
    }
    if (!is_part_of_another) react_to_ddl();
}

void utility_hook(PlannedStmt* plan, const char* text, bool read_only_tree, ProcessUtilityContext context,
                  ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                  QueryCompletion* completion) {
    pg::barrier([&] {
        process(plan->utilityStmt, context == PROCESS_UTILITY_SUBCOMMAND, [&] {
            next_utility(plan, text, read_only_tree, context, parameters, environment, destination, completion);
        });
    });
}

// pg_upgrade carries the list of views over as it is.
void on_label(const ObjectAddress* object, const char* label) {
    if (IsBinaryUpgrade) return;
    pg::barrier(
        [&] { register_restored_view(object->classId == RelationRelationId ? object->objectId : InvalidOid, label); });
}

}  // namespace

void install_utility_hook() {
    next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = utility_hook;
    register_label_provider(kLabelProvider, on_label);
}

}  // namespace helios::commands
