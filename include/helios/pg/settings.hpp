// The server's settings, changed for a while.
#pragma once

#include "helios/pg/memory.hpp"

namespace helios::pg {

struct Setting {
    const char* name;
    const char* value;
};

// No other role can put anything in these schemas that a name would find first.
inline constexpr Setting kSafeSearchPath{"search_path", "pg_catalog, pg_temp"};

// Whatever `work` itself sets is undone too. After an error, the abort restores the settings.
void with_settings(const Vec<Setting>& settings, Fn<void()> work);

}  // namespace helios::pg
