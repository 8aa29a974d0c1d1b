// What differs between server versions.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::pg {

// Appends a table to the range table. The caller has settled who may read it.
int add_trusted_table(Query* query, Oid relid, char relkind, bool inherit, Oid reader = BOOTSTRAP_SUPERUSERID);

// A SELECT, with no outputs yet, from what has been added to the parser.
Query* query_from(const ParseState* parser);

// Makes a table's or view's entry read a query instead, with no permission check of its own.
void replace_by_subquery(RangeTblEntry* entry, Query* subquery);

// Notes in each Var of `expr` that an outer join may set it to NULL.
void mark_nullable(Expr* expr, int join_index);

// Removes, in place and at every level, what only some versions put in a query tree: the GROUP entry's
// indirection and the Vars' lists of nulling joins. The result is for analysis, not for the planner.
void flatten_for_analysis(Query* query);

// A dropped column counts as an integer.
Vec<Type> column_types(RangeTblEntry* entry);

// The view that the rewriter expanded into this entry, or InvalidOid.
Oid expanded_view(const RangeTblEntry* entry);

// Whether the entry is one that an expanded view keeps only for locks and permissions.
bool is_view_placeholder(const RangeTblEntry* entry);

// Whether the node is one of the SQL/JSON constructors or query functions.
bool is_sql_json(const Node* node);

bool may_read(Query* query, bool report);
bool may_run(PlannedStmt* plan, bool report);
bool may_execute(Oid function, Oid role);
bool owns_relation(Oid relid, Oid role);
bool may_maintain(Oid relid, Oid role);

// Whether this transaction holds the lock that every write to the table takes.
bool holds_write_lock(Oid relid);

bool holds_lock(const LOCKTAG* tag, LOCKMODE mode);

SortGroupClause* sort_clause(Index reference, Oid equality, Oid order, bool nulls_first, bool hashable);
void run_executor(QueryDesc* query);
IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys);

// Returns the unique indexes in which the row may now be a duplicate, which it leaves to the caller to check.
List* insert_index_entries(ResultRelInfo* table, TupleTableSlot* slot, EState* state, bool is_update);

// Returns whether the new version needs index entries.
bool update_tuple(Relation table, ItemPointer tid, TupleTableSlot* slot, Snapshot snapshot);
Oid define_index(Oid relid, IndexStmt* statement);
void enable_trigger_always(Oid table, const char* name);
void read_exactly(BufFile* file, void* into, size_t size);

// -1 or 1 for an infinite interval, otherwise 0.
int interval_infinity(const Interval* value);

// Runs `around(query, proceed)` in place of ExecutorRun.
void hook_executor_run(void (*around)(QueryDesc* query, Fn<void()> proceed));

}  // namespace helios::pg
