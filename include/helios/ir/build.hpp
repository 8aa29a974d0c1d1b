// From the IR to a query tree that the planner accepts.
#pragma once

#include "helios/ir/rel.hpp"
#include "helios/pg/statement.hpp"

namespace helios::ir {

// Gives a node to read in place of a Scan, with the same columns, or null.
using ScanOverride = Fn<Rel*(const Rel* scan)>;

// Tables are read without permission checks. Buffers are registered in `buffers`, or in a new environment.
pg::Statement build(const Result& result, QueryEnvironment* buffers = nullptr);
pg::Statement build(const Result& result, ScanOverride override_scan, QueryEnvironment* buffers = nullptr);

}  // namespace helios::ir
