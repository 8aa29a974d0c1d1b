// Errors that upkeep can raise though the query would not.
//
// A term can pair an old row with a new one that it never met, and a stage computes its expressions for all rows,
// where the query may skip some. Only a simple view's upkeep sees just the rows that its query does.
#pragma once

#include "helios/delta/run.hpp"

namespace helios::refresh {

// Undoes `work` and returns its error, if that may come from such a row. Any other error is raised.
ErrorData* try_upkeep(const delta::Program& program, Fn<void()> work);

// After filling the stores failed. Raises the query's own error if it has one, and otherwise takes away the view's
// extracts or, if it has none, marks it as one to be recomputed from its query. The next refresh puts that into effect.
void forgo_stages(const catalog::View& view, ErrorData* error);

}  // namespace helios::refresh
