// Changes to the server's own views that no statement can make.
#pragma once

#include "helios/pg/table.hpp"

namespace helios::pg {

// A ColumnDef for each of the query's outputs.
List* column_definitions(const Query* query);
Vec<const char*> column_names_of(Oid relid);
RangeVar* name_of(Oid relid);

// Whether the relation had been created when the snapshot was taken.
bool existed_for(Oid relid, Snapshot snapshot);

AlterTableCmd* alteration(AlterTableType type, const char* name, void* definition = nullptr);
void alter_relation(Oid relid, List* alterations);

// The views and materialized views that read this relation, at any depth.
Vec<Oid> views_built_on(Oid relid);

// The query of a view or materialized view, as if it had just been written with the present names.
Query* reparse_view(Oid view);

// The view's columns become the query's. Those that keep their names keep their grants and comments, and views
// that read them go on doing so. Raises an error if something that depends on the view cannot follow.
void redefine_view(Oid view, Query* query);

// Drops a materialized view's rows and indexes, and leaves an ordinary view with its identity.
void turn_into_view(Oid materialized_view);

}  // namespace helios::pg
