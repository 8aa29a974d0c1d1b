// The hooks on statements.
#include "helios/capture/transaction.hpp"
#include "helios/commands/views.hpp"

namespace helios::commands {
namespace {

ProcessUtility_hook_type next_utility = nullptr;
post_parse_analyze_hook_type next_analysis = nullptr;

// pg_upgrade carries the list of views over as it is.
void on_label(const ObjectAddress* object, const char* label) {
    if (IsBinaryUpgrade) return;
    pg::barrier(
        [&] { register_restored_view(object->classId == RelationRelationId ? object->objectId : InvalidOid, label); });
}

// Only in a session that names it: SECURITY LABEL without FOR works only while there is a single provider.
void provide_labels_for(const SecLabelStmt* statement) {
    static bool is_registered = false;
    if (statement->provider == nullptr || strcmp(statement->provider, catalog::kLabelProvider) != 0) return;
    if (!std::exchange(is_registered, true)) register_label_provider(catalog::kLabelProvider, on_label);
}

void process(Node* statement, const char* text, ProcessUtilityContext context, QueryCompletion* completion,
             Fn<void(Node*)> pass_on) {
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

// The rewriter would refuse too, but with advice for ordinary views.
void refuse_writing_to_views(const Query* query) {
    if (query->resultRelation > 0) {
        const RangeTblEntry* target = rt_fetch(query->resultRelation, query->rtable);
        if (target->relkind != RELKIND_RELATION) refuse_writing(target->relid);
    }
    for (const auto* cte : each<CommonTableExpr>(query->cteList))
        refuse_writing_to_views(castNode(Query, cte->ctequery));
}

// Memory storage is an ordinary table, which a write can reach through other views and rules.
void refuse_writing_to_memory(const PlannedStmt* plan) {
    if (plan->commandType == CMD_SELECT && !plan->hasModifyingCTE) return;
    for (const auto* entry : each<RangeTblEntry>(plan->rtable)) {
        if (entry->rtekind == RTE_RELATION && entry->rellockmode == RowExclusiveLock &&
            get_rel_persistence(entry->relid) == RELPERSISTENCE_UNLOGGED)
            refuse_writing(entry->relid);
    }
}

void analysis_hook(ParseState* parser, Query* query, JumbleState* jumble) {
    if (next_analysis != nullptr) next_analysis(parser, query, jumble);
    pg::barrier([&] { refuse_writing_to_views(query); });
}

}  // namespace

void install_utility_hook() {
    next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = utility_hook;
    next_analysis = std::exchange(post_parse_analyze_hook, analysis_hook);
    static const ExecutorStart_hook_type start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = [](QueryDesc* query, int flags) {
        pg::barrier([&] { refuse_writing_to_memory(query->plannedstmt); });
        start(query, flags);
    };
}

}  // namespace helios::commands
