// The planner below this extension's hook.
#pragma once

#include "helios/pg/postgres.hpp"

namespace helios::pg {

// Call this, never standard_planner(): Citus's other hooks crash unless its planner hook has run first.
inline planner_hook_type next_planner = standard_planner;

}  // namespace helios::pg
