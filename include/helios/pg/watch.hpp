// Hearing of changes to relations.
#pragma once

#include "helios/pg/memory.hpp"

namespace helios::pg {

// As CacheRegisterRelcacheCallback(), which has ten slots for the server and all of its extensions. This takes one.
void watch_relations(RelcacheCallbackFunction callback);

}  // namespace helios::pg
