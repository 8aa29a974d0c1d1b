// Keeping what is behind views out of the server's messages.
#pragma once

#include "helios/pg/memory.hpp"

namespace helios::commands {

// While `work` runs, those messages name the views instead.
void with_user_names(Fn<void()> work);

}  // namespace helios::commands
