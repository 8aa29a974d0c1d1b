// What users add to a view's storage: indexes, storage parameters and a tablespace.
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
void add_index(IndexStmt* statement, Oid view, Oid storage);

// Statements for users' indexes on `from`, of which the first `outputs` columns are public, as they would apply to
// the columns of `view` with the same names and types. Says in a notice which do not.
Vec<IndexStmt*> indexes_to_carry(Oid from, int outputs, Oid view);

// All indexes of views are in one schema, but each is known by its name in the schema of its view.
Oid find_user_index(const char* name, Oid schema);
const char* stored_index_name(const char* name, Oid schema);

}  // namespace helios::storage
