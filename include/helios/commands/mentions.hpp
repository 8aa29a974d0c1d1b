// What the query of a view rests on, found without analyzing it, which would lock its tables.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::commands {

// The query of a plain view as the catalog has it, or null if the view has been dropped. Keeps no lock.
const Query* stored_query(Oid view);

// Whether `test` holds for the view's query or for that of a view below it. Locks no table.
bool any_query_of(const catalog::View& view, Fn<bool(const Query*)> test);

// Whether the query has a value of one of these types, or a value that contains one.
bool mentions_type(const Query* query, const Vec<Oid>& types);

}  // namespace helios::commands
