// The indexes on its tables that a view's upkeep would use, as the statements that create them.
#pragma once

#include "helios/delta/program.hpp"

namespace helios::commands {

// Without these, a change can cost a scan of a table.
Vec<const char*> missing_indexes(const delta::Program& program);

// A group's min or max is looked up again only when all of its runners-up are gone.
Vec<const char*> optional_indexes(const delta::Program& program);

}  // namespace helios::commands
