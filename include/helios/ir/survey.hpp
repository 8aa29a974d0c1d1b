// What a query's result depends on.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::ir {

struct Survey {
    Vec<Oid> relations;  // tables and views, at any depth
    Vec<Oid> functions;

    // Why the result can change while the tables do not.
    Vec<const char*> instabilities;

    // Settings that the result depends on, and nothing else does.
    Vec<const char*> settings;

    // Whether values are turned into text, so that renaming an enum label or a field changes the result.
    bool prints_values = false;
};

Survey survey(const void* query_or_expr);

}  // namespace helios::ir
