// Matching a query of any shape that is a view's definition in all but its names.
#pragma once

#include "helios/delta/program.hpp"
#include "helios/rewrite/outcome.hpp"

namespace helios::rewrite {

// A copy without what cannot affect the rows: aliases, permissions and the traces of expanded views.
Query* anonymous(const Query* query);

// A query with the columns of `block` that reads the view's storage.
Outcome<Query*> match_exactly(const Query* block, const catalog::View& view, const delta::Program& program);

}  // namespace helios::rewrite
