// What users add to a view's storage: indexes, settings of columns, storage parameters and a tablespace.
#pragma once

#include "helios/pg/views.hpp"

namespace helios::storage {

struct Placement {
    List* parameters = NIL;
    const char* tablespace = nullptr;
};

Placement placement_of(Oid relid);

// The parameters are for the last store, which holds the view's rows.
void place(const Vec<Oid>& stores, const Placement& placement);

// Turns a statement about a view's columns, already transformed, into one on its storage.
void aim_at_storage(IndexStmt* statement, Oid view, Oid storage);

struct Tuning {
    List* column_settings = NIL;  // of AlterTableCmd
    Vec<IndexStmt*> indexes;
    const IndexStmt* clustered = nullptr;
};

// What users have done to `from`, of which the first `outputs` columns are public, as it would apply to the columns of
// `view` with the same names and types. Says in a notice which indexes do not.
Tuning tuning_to_carry(Oid from, int outputs, Oid view);
void tune_columns(const Tuning& tuning, Oid storage);
void add_indexes(const Tuning& tuning, Oid view, Oid storage);

// Takes the settings off the columns that they came from. On an ordinary view they would spoil its dump.
void reset_columns(const Tuning& tuning, Oid from);

// All indexes of views are in one schema, but each is known by its name in the schema of its view.
Oid find_user_index(const char* name, Oid schema);
const char* stored_index_name(const char* name, Oid schema);

}  // namespace helios::storage
