// The hook on utility statements.
#include "helios/capture/transaction.hpp"
#include "helios/commands/ddl.hpp"
#include "helios/commands/messages.hpp"
#include "helios/commands/refusals.hpp"
#include "helios/commands/statements.hpp"

namespace helios::commands {
namespace {

ProcessUtility_hook_type next_utility = nullptr;

void process(Node* statement, const char* text, ProcessUtilityContext context, QueryCompletion* completion,
             PassOn pass_on) {
    if (const auto* label = AS(SecLabelStmt, statement)) provide_labels_for(label);
    if (IsA(statement, TransactionStmt) || IsA(statement, VariableSetStmt) || IsBinaryUpgrade)
        return pass_on(statement);
    statement = protect_internals(statement);
    const auto run = [&] {
        if (!run_view_statement(statement, text, context == PROCESS_UTILITY_TOPLEVEL, completion, pass_on))
            pass_on(statement);
    };
    if (const auto* copy = AS(CopyStmt, statement); copy != nullptr && copy->is_from) {
        capture::as_write(run);
    } else {
        with_user_names(run);
    }
    if (context != PROCESS_UTILITY_SUBCOMMAND) react_to_ddl();
}

void utility_hook(PlannedStmt* plan, const char* text, bool read_only_tree, ProcessUtilityContext context,
                  ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                  QueryCompletion* completion) {
    pg::barrier([&] {
        process(plan->utilityStmt, text, context, completion, [&](Node* statement) {
            PlannedStmt* passed = statement == plan->utilityStmt ? plan : make<PlannedStmt>(*plan);
            passed->utilityStmt = statement;
            next_utility(passed, text, read_only_tree, context, parameters, environment, destination, completion);
        });
    });
}

}  // namespace

void install_utility_hook() {
    next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = utility_hook;
}

}  // namespace helios::commands
