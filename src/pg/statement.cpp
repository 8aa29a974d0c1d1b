#include "helios/pg/statement.hpp"

#include "helios/pg/compat.hpp"
#include "helios/pg/upkeep_planner.hpp"

namespace helios::pg {
namespace {

struct Receiver {
    DestReceiver base;
    RowSink sink;
    MemoryContext caller;
};

bool receive_row(TupleTableSlot* slot, DestReceiver* self) {
    const auto* receiver = reinterpret_cast<Receiver*>(self);
    slot_getallattrs(slot);
    in_context(receiver->caller, [&] { receiver->sink({slot->tts_values, slot->tts_isnull}); });
    return true;
}

void execute_plan(PlannedStmt* plan, const Statement& statement, RowSink sink) {
    const auto ignore = [](DestReceiver*, auto...) {};
    Receiver receiver{{receive_row, ignore, ignore, ignore, DestNone}, sink, CurrentMemoryContext};
    QueryDesc* query = CreateQueryDesc(plan, kUpkeepSourceText, GetActiveSnapshot(), InvalidSnapshot, &receiver.base,
                                       statement.parameters, statement.buffers, 0);
    ExecutorStart(query, EXEC_FLAG_SKIP_TRIGGERS);
    run_executor(query);
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
}

PlannedStmt* upkeep_plan(const Statement& statement) {
    return cached_plan(statement.query, -1, [&](Query* query) { return plan_for_upkeep(query, statement.buffers); });
}

// Sizes within a factor of four share a plan, and so do the small ones, which vary most from one refresh to the next.
double size_class(int64 rows) {
    const auto bits = static_cast<int>(std::bit_width(static_cast<uint64>(rows)));
    return rows < 16 ? 4 : std::ldexp(1.0, (bits - 1) | 1);
}

}  // namespace

int add_buffer(Query* query, QueryEnvironment* environment, Buffer* buffer, const char* name) {
    EphemeralNamedRelation relation = &make<NamedBuffer>(EphemeralNamedRelationData{}, buffer)->relation;
    relation->md.name = pstrdup(name);
    relation->md.tupdesc = buffer->description();
    relation->md.enrtype = ENR_NAMED_TUPLESTORE;
    relation->reldata = buffer->store();
    register_ENR(environment, relation);

    RangeTblEntry* entry = makeNode(RangeTblEntry);
    entry->rtekind = RTE_NAMEDTUPLESTORE;
    entry->enrname = relation->md.name;
    entry->enrtuples = size_class(buffer->size());
    entry->inFromCl = true;
    entry->eref = makeAlias(name, NIL);
    for (const Type& type : buffer->types()) {
        entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup("c")));
        entry->coltypes = lappend_oid(entry->coltypes, type.oid);
        entry->coltypmods = lappend_int(entry->coltypmods, type.typmod);
        entry->colcollations = lappend_oid(entry->colcollations, type.collation);
    }
    query->rtable = lappend(query->rtable, entry);
    return list_length(query->rtable);
}

// The server keeps this structure private; it is one list.
QueryEnvironment* copy_environment(const QueryEnvironment* environment) {
    QueryEnvironment* extended = create_queryEnv();
    if (environment == nullptr) return extended;
    for (auto* relation : each<EphemeralNamedRelationData>(*reinterpret_cast<List* const*>(environment)))
        register_ENR(extended, relation);
    return extended;
}

void run(const Statement& statement, RowSink sink) { execute_plan(upkeep_plan(statement), statement, sink); }

Cost cost_of(const Statement& statement) { return upkeep_plan(statement)->planTree->total_cost; }

double rows_of(const Statement& statement) { return upkeep_plan(statement)->planTree->plan_rows; }

void run_bulk(const Statement& statement, RowSink sink) {
    Query* query = copy(statement.query);
    AcquireRewriteLocks(query, true, false);
    execute_plan(pg_plan_query(query, kUpkeepSourceText, CURSOR_OPT_PARALLEL_OK, nullptr), statement, sink);
}

Query* expand_view(Oid view) {
    Relation relation = table_open(view, AccessShareLock);
    Query* query = copy(get_view_query(relation));
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)  // renaming a column leaves the query as it was
        list_nth_node(TargetEntry, query->targetList, i)->resname = SPI_fname(RelationGetDescr(relation), i + 1);
    table_close(relation, NoLock);
    AcquireRewriteLocks(query, true, false);
    return linitial_node(Query, QueryRewrite(query));
}

}  // namespace helios::pg
