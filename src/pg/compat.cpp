#include "helios/pg/compat.hpp"

namespace helios::pg {

int add_trusted_table(Query* query, Oid relid, char relkind, bool inherit, Oid reader) {
    RangeTblEntry* entry = makeNode(RangeTblEntry);
    entry->rtekind = RTE_RELATION;
    entry->relid = relid;
    entry->relkind = relkind;
    entry->rellockmode = AccessShareLock;
    entry->inh = inherit;
    entry->inFromCl = true;
    entry->eref = makeAlias(get_rel_name(relid), NIL);
#if PG_VERSION_NUM >= 160000
    RTEPermissionInfo* permissions = addRTEPermissionInfo(&query->rteperminfos, entry);
#else
    RangeTblEntry* permissions = entry;
#endif
    permissions->requiredPerms = ACL_SELECT;
    permissions->checkAsUser = reader;
    query->rtable = lappend(query->rtable, entry);
    return list_length(query->rtable);
}

Query* query_from(const ParseState* parser) {
    Query* query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->rtable = parser->p_rtable;
    query->jointree = makeFromExpr(parser->p_joinlist, nullptr);
#if PG_VERSION_NUM >= 160000
    query->rteperminfos = parser->p_rteperminfos;
#endif
    return query;
}

void replace_by_subquery(RangeTblEntry* entry, Query* subquery) {
    RangeTblEntry* replacement = makeNode(RangeTblEntry);
    replacement->rtekind = RTE_SUBQUERY;
    replacement->subquery = subquery;
    replacement->security_barrier = entry->security_barrier;
    replacement->inFromCl = entry->inFromCl;
    replacement->eref = makeAlias(entry->eref->aliasname, NIL);
    for (const auto* target : each<TargetEntry>(subquery->targetList)) {
        if (!target->resjunk)
            replacement->eref->colnames = lappend(replacement->eref->colnames, makeString(target->resname));
    }
    *entry = *replacement;
}

void mark_nullable([[maybe_unused]] Expr* expr, [[maybe_unused]] int join_index) {
#if PG_VERSION_NUM >= 160000
    each_node(expr, [&](Node* node) {
        if (Var* var = AS(Var, node)) var->varnullingrels = bms_add_member(bms_copy(var->varnullingrels), join_index);
    });
#endif
}

void flatten_for_analysis([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 180000
    each_node(query, [](Node* node) {
        Query* level = AS(Query, node);
        if (level == nullptr || !level->hasGroupRTE) return;
        level->targetList = castNode(List, flatten_group_exprs(nullptr, level, as_node(level->targetList)));
        level->havingQual = flatten_group_exprs(nullptr, level, level->havingQual);
        level->hasGroupRTE = false;
        for (auto* entry : each<RangeTblEntry>(level->rtable)) entry->groupexprs = NIL;
    });
#endif
#if PG_VERSION_NUM >= 160000
    each_node(query, [](Node* node) {
        if (Var* var = AS(Var, node)) var->varnullingrels = nullptr;
    });
#endif
}

Vec<Type> column_types(RangeTblEntry* entry) {
    List* columns = NIL;
#if PG_VERSION_NUM >= 180000
    expandRTE(entry, 1, 0, VAR_RETURNING_DEFAULT, -1, true, nullptr, &columns);
#else
    expandRTE(entry, 1, 0, -1, true, nullptr, &columns);
#endif
    Vec<Type> types;
    for (const Node* column : each<Node>(columns)) types.push(type_of(column));
    return types;
}

Oid expanded_view(const RangeTblEntry* entry) {
    if (entry->rtekind != RTE_SUBQUERY) return InvalidOid;
#if PG_VERSION_NUM >= 160000
    return entry->relid;
#else
    const List* inner = entry->subquery->rtable;
    if (inner == NIL || !is_view_placeholder(linitial_node(RangeTblEntry, inner))) return InvalidOid;
    return linitial_node(RangeTblEntry, inner)->relid;
#endif
}

bool is_view_placeholder(const RangeTblEntry* entry) {
    return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_VIEW && !entry->inFromCl;
}

bool is_sql_json([[maybe_unused]] const Node* node) {
#if PG_VERSION_NUM >= 170000
    if (IsA(node, JsonExpr)) return true;
#endif
#if PG_VERSION_NUM >= 160000
    if (IsA(node, JsonConstructorExpr)) return true;
#endif
    return false;
}

bool may_read(Query* query, bool report) {
    return !any_node(query, [&](Node* node, int) {
        const Query* level = AS(Query, node);
#if PG_VERSION_NUM >= 160000
        return level != nullptr && !ExecCheckPermissions(level->rtable, level->rteperminfos, report);
#else
        return level != nullptr && !ExecCheckRTPerms(level->rtable, report);
#endif
    });
}

bool may_run(PlannedStmt* plan, bool report) {
#if PG_VERSION_NUM >= 160000
    return ExecCheckPermissions(plan->rtable, plan->permInfos, report);
#else
    return ExecCheckRTPerms(plan->rtable, report);
#endif
}

bool may_execute(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
    return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

bool owns_relation(Oid relid, Oid role) {
#if PG_VERSION_NUM >= 160000
    return object_ownercheck(RelationRelationId, relid, role);
#else
    return pg_class_ownercheck(relid, role);
#endif
}

bool may_maintain(Oid relid, Oid role) {
#if PG_VERSION_NUM >= 170000
    if (pg_class_aclcheck(relid, role, ACL_MAINTAIN) == ACLCHECK_OK) return true;
#endif
    return owns_relation(relid, role);
}

bool holds_write_lock(Oid relid) { return CheckRelationOidLockedByMe(relid, RowExclusiveLock, false); }

bool holds_lock(const LOCKTAG* tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
    return LockHeldByMe(tag, mode, false);
#else
    return LockHeldByMe(tag, mode);
#endif
}

SortGroupClause* sort_clause(Index reference, Oid equality, Oid order, bool nulls_first, bool hashable) {
    SortGroupClause* clause = makeNode(SortGroupClause);
    clause->tleSortGroupRef = reference;
    clause->eqop = equality;
    clause->sortop = order;
    clause->nulls_first = nulls_first;
    clause->hashable = hashable;
#if PG_VERSION_NUM >= 180000
    if (OidIsValid(order)) get_equality_op_for_ordering_op(order, &clause->reverse_sort);
#endif
    return clause;
}

void run_executor(QueryDesc* query) {
#if PG_VERSION_NUM >= 180000
    ExecutorRun(query, ForwardScanDirection, 0);
#else
    ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
    return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
    return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

List* insert_index_entries(ResultRelInfo* table, TupleTableSlot* slot, EState* state, bool is_update) {
#if PG_VERSION_NUM >= 160000
    return ExecInsertIndexTuples(table, slot, state, is_update, true, nullptr, NIL, false);
#else
    return ExecInsertIndexTuples(table, slot, state, is_update, true, nullptr, NIL);
#endif
}

bool update_tuple(Relation table, ItemPointer tid, TupleTableSlot* slot, Snapshot snapshot) {
#if PG_VERSION_NUM >= 160000
    TU_UpdateIndexes indexes = TU_None;
    simple_table_tuple_update(table, tid, slot, snapshot, &indexes);
    if (indexes == TU_Summarizing) {
        // The heap-only version needs entries in BRIN indexes alone, which the caller cannot express.
        EState* state = CreateExecutorState();
        ResultRelInfo* info = makeNode(ResultRelInfo);
        InitResultRelInfo(info, table, 0, nullptr, 0);
        ExecOpenIndices(info, false);
        ExecInsertIndexTuples(info, slot, state, false, false, nullptr, NIL, true);
        ExecCloseIndices(info);
        FreeExecutorState(state);
    }
    return indexes == TU_All;
#else
    bool indexes = false;
    simple_table_tuple_update(table, tid, slot, snapshot, &indexes);
    return indexes;
#endif
}

Oid define_index(Oid relid, IndexStmt* statement) {
#if PG_VERSION_NUM >= 160000
    return DefineIndex(relid, statement, InvalidOid, InvalidOid, InvalidOid, -1, false, false, true, false, true)
        .objectId;
#else
    return DefineIndex(relid, statement, InvalidOid, InvalidOid, InvalidOid, false, false, true, false, true).objectId;
#endif
}

void enable_trigger_always(Oid table, const char* name) {
    Relation relation = table_open(table, ShareRowExclusiveLock);
#if PG_VERSION_NUM >= 160000
    EnableDisableTrigger(relation, name, InvalidOid, TRIGGER_FIRES_ALWAYS, false, false, ShareRowExclusiveLock);
#else
    EnableDisableTrigger(relation, name, TRIGGER_FIRES_ALWAYS, false, ShareRowExclusiveLock);
#endif
    table_close(relation, NoLock);
}

void read_exactly(BufFile* file, void* into, size_t size) {
    if (BufFileRead(file, into, size) != size) elog(ERROR, "could not read from a temporary file");
}

int interval_infinity([[maybe_unused]] const Interval* value) {
#if PG_VERSION_NUM >= 170000
    if (INTERVAL_IS_NOBEGIN(value)) return -1;
    if (INTERVAL_IS_NOEND(value)) return 1;
#endif
    return 0;
}

void hook_executor_run(void (*around)(QueryDesc*, Fn<void()>)) {
    static ExecutorRun_hook_type next = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
    static auto* wrapper = around;
    ExecutorRun_hook = [](QueryDesc* query, auto... rest) { wrapper(query, [&] { next(query, rest...); }); };
}

}  // namespace helios::pg
