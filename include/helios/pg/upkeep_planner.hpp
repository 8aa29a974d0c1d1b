// The server's planner, told what it cannot know about the queries of upkeep. Private to src/pg/.
#pragma once

#include "helios/pg/statement.hpp"

namespace helios::pg {

inline constexpr const char* kUpkeepSourceText = "helios_mv upkeep";

// What add_buffer() registers.
struct NamedBuffer {
    EphemeralNamedRelationData relation;
    const Buffer* buffer;
};

PlannedStmt* plan_for_upkeep(Query* query, QueryEnvironment* buffers);

}  // namespace helios::pg
