#include "helios/pg/statement.hpp"

#include "helios/pg/compat.hpp"
#include "helios/pg/planner.hpp"

extern "C" {
#include "optimizer/paths.h"
}

namespace helios::pg {
namespace {

constexpr const char* kSourceText = "helios_mv upkeep";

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
    QueryDesc* query = CreateQueryDesc(plan, kSourceText, GetActiveSnapshot(), InvalidSnapshot, &receiver.base,
                                       statement.parameters, statement.buffers, 0);
    ExecutorStart(query, EXEC_FLAG_SKIP_TRIGGERS);
    run_executor(query);
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
}

set_join_pathlist_hook_type next_join_hook = nullptr;

// After a join that it expects one row from, the planner would read a whole buffer for each row that does come.
void expect_several_rows(PlannerInfo* root, RelOptInfo* join, RelOptInfo* outer, RelOptInfo* inner, JoinType type,
                         JoinPathExtraData* extra) {
    constexpr double kLeastRows = 4;
    if (next_join_hook != nullptr) next_join_hook(root, join, outer, inner, type, extra);
    join->rows = std::max(join->rows, kLeastRows);
    for (Path* path : each<Path>(join->pathlist)) {
        if (path->param_info == nullptr) path->rows = join->rows;
    }
}

// Upkeep probes pages that were just written or are read often, and is too short to repay compilation.
// What each row found through an index costs is then mostly the wait for memory.
PlannedStmt* plan_for_upkeep(Query* query) {
    const int level = NewGUCNestLevel();
    for (const auto& [name, value] : {std::pair{"jit", "off"},
                                      {"random_page_cost", "1.1"},
                                      {"cpu_index_tuple_cost", "0.05"},
                                      {"join_collapse_limit", "11"},
                                      {"from_collapse_limit", "11"}}) {
        set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    }
    PlannedStmt* plan = nullptr;
    const set_join_pathlist_hook_type outer_hook = std::exchange(set_join_pathlist_hook, expect_several_rows);
    if (outer_hook != expect_several_rows) next_join_hook = outer_hook;
    finally([&] { plan = next_planner(query, kSourceText, 0, nullptr); }, [&] { set_join_pathlist_hook = outer_hook; });
    AtEOXact_GUC(true, level);
    return plan;
}

PlannedStmt* upkeep_plan(const Statement& statement) {
    return cached_plan(statement.query, -1, [](Query* query) { return plan_for_upkeep(query); });
}

// Sizes within a factor of four share a plan, and so do the small ones, which vary most from one refresh to the next.
double size_class(int64 rows) {
    const auto bits = static_cast<int>(std::bit_width(static_cast<uint64>(rows)));
    return rows < 16 ? 4 : std::ldexp(1.0, (bits - 1) | 1);
}

}  // namespace

int add_buffer(Query* query, QueryEnvironment* environment, Buffer* buffer, const char* name) {
    auto* relation = make<EphemeralNamedRelationData>();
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

void run_bulk(const Statement& statement, RowSink sink) {
    Query* query = copy(statement.query);
    AcquireRewriteLocks(query, true, false);
    execute_plan(pg_plan_query(query, kSourceText, CURSOR_OPT_PARALLEL_OK, nullptr), statement, sink);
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
