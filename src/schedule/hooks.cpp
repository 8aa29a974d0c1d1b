// The hooks through which ordinary sessions tell the workers of their commits and statements.
#include "helios/capture/transaction.hpp"
#include "helios/schedule/worker.hpp"

extern "C" {
#include "commands/dbcommands.h"
}

namespace helios::schedule {
namespace {

// What this transaction has to do as it ends. The list is in TopMemoryContext, because some statements commit midway.
List* databases_to_ring = NIL;
Database* written_database = nullptr;

ProcessUtility_hook_type next_utility_hook = nullptr;

void after_commit(bool urgent, int64 logged_changes) {
    static Database* const database = entry_for(MyDatabaseId);
    if (database == nullptr) return;
    const bool has_backlog = logged_changes > 0 && (database->logged += logged_changes) >= database->backlog_check;
    if (urgent || has_backlog) written_database = database;
}

void ring_at_commit(Oid database) {
    databases_to_ring =
        in_context(TopMemoryContext, [&] { return list_append_unique_oid(databases_to_ring, database); });
}

void ring_at_commit(const char* name) {
    if (const Oid database = get_database_oid(name, true); OidIsValid(database)) ring_at_commit(database);
}

// A commit's callbacks run before other processes are told what it changed in the catalogs. This runs after.
void at_transaction_end(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void* /*unused*/) {
    if (phase != RESOURCE_RELEASE_AFTER_LOCKS || !is_top_level || CurrentResourceOwner != TopTransactionResourceOwner)
        return;
    if (written_database != nullptr) ring(*std::exchange(written_database, nullptr));
    for (int i = 0; is_commit && i < list_length(databases_to_ring); i++) {
        if (Database* database = entry_for(list_nth_oid(databases_to_ring, i))) ring(*database);
    }
    list_free(std::exchange(databases_to_ring, NIL));
    reopen_databases();
}

DefElem* find_option(const List* options, const char* name) {
    for (auto* option : each<DefElem>(options)) {
        if (strcmp(option->defname, name) == 0 && option->arg != nullptr) return option;
    }
    return nullptr;
}

void before_statement(const Node* statement) {
    if (const auto* drop = AS(DropdbStmt, statement)) {
        close_database(drop->dbname);
        ring_at_commit(drop->dbname);  // the launcher then finds it gone, and frees its entry
    } else if (const auto* create = AS(CreatedbStmt, statement)) {
        DefElem* source = find_option(create->options, "template");
        close_database(source ? defGetString(source) : "template1", true);
    } else if (const auto* alter = AS(AlterDatabaseStmt, statement)) {
        if (find_option(alter->options, "tablespace")) close_database(alter->dbname);
        ring_at_commit(alter->dbname);  // it may allow connections again
    } else if (const auto* rename = AS(RenameStmt, statement); rename && rename->renameType == OBJECT_DATABASE) {
        close_database(rename->subname);
    }
}

void after_commit_prepared() {
    constexpr int64 kAssumedChanges = 100;
    AcceptInvalidationMessages();
    if (catalog::is_installed()) after_commit(true, kAssumedChanges);
}

void process_utility(PlannedStmt* plan, const char* text, bool read_only_tree, ProcessUtilityContext context,
                     ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                     QueryCompletion* completion) {
    const auto* create = AS(CreatedbStmt, plan->utilityStmt);
    const auto* control = AS(TransactionStmt, plan->utilityStmt);
    const bool commits_prepared = control != nullptr && control->kind == TRANS_STMT_COMMIT_PREPARED;

    pg::barrier([&] { before_statement(plan->utilityStmt); });
    next_utility_hook(plan, text, read_only_tree, context, parameters, environment, destination, completion);
    if (create != nullptr) {
        CommandCounterIncrement();
        ring_at_commit(create->dbname);
    }
    if (commits_prepared) pg::barrier(after_commit_prepared);
    // Each session of a restore begins by turning this off.
    if (!check_function_bodies && context == PROCESS_UTILITY_TOPLEVEL) note_loading();
}

}  // namespace

void ring_at_commit() { ring_at_commit(MyDatabaseId); }

void install_hooks() {
    capture::listener.after_commit = after_commit;
    RegisterResourceReleaseCallback(at_transaction_end, nullptr);
    next_utility_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = process_utility;
}

}  // namespace helios::schedule
