// Keeping views right, and their insides out of sight, through statements that are not about them.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::commands {

// Acts on the changes to the catalogs that this subtransaction has made since the last call.
void react_to_ddl();
void install_ddl_hooks();

// Raises an error if the statement would change what is behind a view. Returns the statement to run in its place.
Node* protect_internals(Node* statement);

// Raises an error if a new object is in the schema of stores, and cannot be part of a view.
void check_placement(Oid catalog, Oid object);

// Refuses memory storage, which is an ordinary table, as a parent or a child.
void check_family(Oid parent, Oid child);

// Raise an error for a query that is beyond what a view may have.
void check_length(size_t bytes);
void check_limits(const Query* query);

// The query of a plain view as the catalog has it, or null if the view has been dropped. Keeps no lock.
const Query* stored_query(Oid view);

// Whether `test` holds for the view's query or for that of a view below it. Locks no table.
bool any_query_of(const catalog::View& view, Fn<bool(const Query*)> test);

// Whether the query has a value of one of these types, or a value that contains one.
bool mentions_type(const Query* query, const Vec<Oid>& types);

// While `work` runs, the server's messages about dependencies name views instead of what is behind them.
void with_user_names(Fn<void()> work);

}  // namespace helios::commands
