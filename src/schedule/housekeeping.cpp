// Vacuuming and analyzing what upkeep churns. Autovacuum does so too, but a minute's dead rows slow a small table.
#include "helios/refresh/refresh.hpp"
#include "helios/schedule/worker.hpp"

namespace helios::schedule {
namespace {

using catalog::OwnTable;

struct Chore {
    Oid table;
    bool vacuum;
    bool analyze;
    bool truncate;
};

int64 statistic(Oid function, Oid table) { return DatumGetInt64(OidFunctionCall1(function, ObjectIdGetDatum(table))); }

Chore chore_for(Oid table, bool may_analyze) {
    const int64 live = statistic(F_PG_STAT_GET_LIVE_TUPLES, table);
    const int64 dead = statistic(F_PG_STAT_GET_DEAD_TUPLES, table);
    const int64 changed = statistic(F_PG_STAT_GET_MOD_SINCE_ANALYZE, table);

    // Giving pages back takes an exclusive lock, so it is for the aftermath of a backlog and not for steady churn.
    return {.table = table,
            .vacuum = dead > 200 + live / 5,
            .analyze = may_analyze && changed > 50 + live / 10,
            .truncate = dead > 100000 + 4 * live};
}

Vec<Oid> churning_tables() {
    Vec<Oid> tables;
    if (!catalog::is_installed()) return tables;
    for (const OwnTable table : {OwnTable::ChangeLog, OwnTable::States, OwnTable::History, OwnTable::Invalidations,
                                 OwnTable::Views, OwnTable::Runs}) {
        tables.push(catalog::oid_of(table));
    }
    for (const catalog::View* view : catalog::all_views()) tables.append(view->stores);
    return tables;
}

DefElem* option(const char* name, bool value) {
    return makeDefElem(pstrdup(name), as_node(makeString(pstrdup(value ? "on" : "off"))), -1);
}

// VACUUM commits, so what it is given must outlive the transaction. It keeps its own state under PortalContext.
void carry_out(const Chore& chore, MemoryContext memory) {
    report_task(chore.vacuum ? "vacuum" : "analyze", chore.table);
    MemoryContextSwitchTo(PortalContext = memory);
    VacuumStmt* statement = makeNode(VacuumStmt);
    statement->is_vacuumcmd = chore.vacuum;
    statement->rels = lappend(NIL, makeVacuumRelation(nullptr, chore.table, NIL));
    statement->options = lappend(NIL, option("skip_locked", true));
    if (chore.vacuum) {
        const std::array options{option("analyze", chore.analyze), option("truncate", chore.truncate),
                                 option("index_cleanup", true)};
        statement->options = list_concat(statement->options, to_list(options));
    }
    PushActiveSnapshot(GetTransactionSnapshot());
    ExecVacuum(make_parsestate(nullptr), statement, true);
    if (ActiveSnapshotSet()) PopActiveSnapshot();
}

void warn_if_failed(const TaskResult& result) {
    if (result.kind == TaskResult::Kind::Failed) elog(WARNING, "helios_mv could not vacuum: %s", result.error->message);
}

void compact_views(MemoryContext memory) {
    Vec<Oid> views;
    warn_if_failed(run_task([&] {
        for (const catalog::View* view : catalog::all_views()) {
            if (view->options.has_run()) in_context(memory, [&] { views.push(view->oid); });
        }
    }));
    for (const Oid view : views) {
        const TaskResult result = run_task([&] {
            report_task("compact", view);
            refresh::compact(view);
        });
        if (result.kind == TaskResult::Kind::Failed)
            elog(WARNING, "could not compact view %u: %s", view, result.error->message);
    }
}

}  // namespace

void tidy_tables(bool analyze) {
    compact_views(CurrentMemoryContext);
    MemoryContext memory = CurrentMemoryContext;
    Vec<Chore> chores;
    warn_if_failed(run_task([&] {
        for (const Oid table : churning_tables()) {
            const Chore chore = chore_for(table, analyze);
            if (chore.vacuum || chore.analyze) in_context(memory, [&] { chores.push(chore); });
        }
    }));
    for (const Chore& chore : chores) warn_if_failed(run_task([&] { carry_out(chore, memory); }));
    PortalContext = nullptr;
}

}  // namespace helios::schedule
