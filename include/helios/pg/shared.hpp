// Structures of a fixed size in shared memory.
#pragma once

#include "helios/pg/error.hpp"

namespace helios::pg {

// Called while the library is preloaded. `size` is asked once the server's settings are final.
// `attach` gets the memory whenever the server starts or recovers; if it `is_new`, it is also zeroed.
void reserve_shared(const char* name, size_t (*size)(), void (*attach)(void* memory, bool is_new));

}  // namespace helios::pg
