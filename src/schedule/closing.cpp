// Sending workers out of a database that a statement needs to itself.
#include "helios/schedule/worker.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
}

namespace helios::schedule {
namespace {

List* closed_databases = NIL;  // in TopMemoryContext, because some statements commit midway

// A statement that is going to be refused must not cost anyone a refresh.
bool may_disturb(Oid database, bool to_copy) {
    HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
    if (!HeapTupleIsValid(tuple)) return false;
    const auto* form = reinterpret_cast<Form_pg_database>(GETSTRUCT(tuple));
    const bool allowed = (to_copy && form->datistemplate) || has_privs_of_role(GetUserId(), form->datdba);
    ReleaseSysCache(tuple);
    return allowed;
}

// Returns whether any is still there.
bool dismiss_workers(Database& database) {
    bool remain = false;
    for (Worker& worker : board->workers) {
        if (worker.database != &database) continue;
        if (worker.process == nullptr) {
            worker = {};
            database.due = 0;
            continue;
        }
        worker.dismissed = remain = true;
        interrupt(worker);
    }
    return remain;
}

void reopen(Oid oid) {
    with_board([&] {
        Database* database = board->entry_for(oid);
        database->closures--;
        database->reopened_at = GetCurrentTimestamp();
        board->wake_launcher();
    });
}

}  // namespace

void close_database(const char* name, bool to_copy) {
    constexpr int kPatienceMs = 5000;
    const Oid oid = get_database_oid(name, true);
    if (RecoveryInProgress() || list_member_oid(closed_databases, oid) || !may_disturb(oid, to_copy)) return;
    Database* database = entry_for(oid);
    if (database == nullptr) return;
    closed_databases = in_context(TopMemoryContext, [&] { return lappend_oid(closed_databases, oid); });
    with_board([&] { database->closures++; });
    for (int waited = 0; waited < kPatienceMs && with_board([&] { return dismiss_workers(*database); }); waited++) {
        CHECK_FOR_INTERRUPTS();
        pg_usleep(1000);
    }
}

void reopen_databases() {
    for (int i = 0; i < list_length(closed_databases); i++) reopen(list_nth_oid(closed_databases, i));
    list_free(std::exchange(closed_databases, NIL));
}

}  // namespace helios::schedule
