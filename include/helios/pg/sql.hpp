// Running SQL text, for what has no interface in C.
#pragma once

#include "helios/pg/memory.hpp"

namespace helios::pg {

// The arguments are $1, $2 and so on, of type text. Returns how many rows there were.
uint64 run_sql(const char* sql, std::initializer_list<const char*> arguments);

// The same as the bootstrap superuser, restricted and with a safe search path.
void run_sql_as_superuser(const char* sql, std::initializer_list<const char*> arguments);

}  // namespace helios::pg
