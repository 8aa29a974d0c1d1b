// Taking one level of a query tree apart and putting it together again, on every server version.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::pg {

// The nodes of a tree that is parsed but not analyzed, parents first.
Vec<Node*> raw_nodes(const void* tree);

Query* empty_select();
Node* reference_to(int index);
Expr* column_of(int index, int attnum, Type type);

// Calls `visit` for each range table entry at any depth. Quick, since it walks only expressions that have subqueries.
void each_entry(const Query* query, Fn<void(const Query* level, RangeTblEntry* entry)> visit);

// Whether the range table itself has an entry for the relation.
bool has_relation(const List* range_table, Oid relid);

// Calls `visit` for each Var, at any depth of `tree`, that belongs to the level which `tree` is or stands in.
void each_own_var(const void* tree, Fn<void(Var*)> visit);

// Appends a subquery or an outer join to the range table, and returns its index.
int add_subquery(Query* query, Query* subquery, const char* name);
int add_join(Query* query, JoinType type);

// Turns an entry that nothing reads any more into an empty one. A view's entry keeps its permission check.
void retire(RangeTblEntry* entry);

// Appends the range table of `from`, with its permission checks. Vars are not renumbered.
void append_range_table(Query* query, Query* from);

// Makes the level's Vars point straight at its tables and subqueries, with no trace of joins or grouping.
void open_level(Query* query);

// Makes an opened level fit for the planner again. It must have no LATERAL references.
void close_level(Query* query);

// Removes from one level what says who may read it, so that trees can be compared.
void erase_permissions(Query* query);

// Whether a valid constraint keeps NULL out of the column.
bool is_declared_not_null(Relation table, AttrNumber attnum);

// False only for expressions that can raise no error, whatever the row.
bool may_fail(const void* expr);

}  // namespace helios::pg
