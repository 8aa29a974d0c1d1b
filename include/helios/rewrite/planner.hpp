// Where rewriting enters the server.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::rewrite {

// The planner inlines SQL functions in FROM only after its hook, which must see what they read.
void inline_functions(Query* query, PlannerGlobal* dependencies);

// Sets up the settings, shared memory and hooks. Called while the library is preloaded.
void install();

}  // namespace helios::rewrite
