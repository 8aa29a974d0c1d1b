// What may not be done to a view, or to what is behind it.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::commands {

// Raises an error if the statement would change what is behind a view. Returns the statement to run in its place.
Node* protect_internals(Node* statement);

// Raises an error if a new object is in the schema of stores, and cannot be part of a view.
void check_placement(Oid catalog, Oid object);

// Refuses memory storage, which is an ordinary table, as a parent or a child.
void check_family(Oid parent, Oid child);

// Raises an error for a statement that an ordinary view would take, and a materialized one would not.
void refuse_misuse(const Node* statement);

// The same for queries, as they are analyzed and started.
void install_query_checks();

}  // namespace helios::commands
