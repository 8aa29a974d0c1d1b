// What a background process needs: settings of its own, sleep, and transactions that may fail.
#pragma once

#include "helios/pg/error.hpp"

extern "C" {
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "utils/timeout.h"
}

namespace helios::pg {

inline constexpr TimestampTz kNever = DT_NOEND;

// A worker of this library that may connect to a database. `function` is its exported entry point.
BackgroundWorker describe_worker(const char* type, const char* function);

// Overrides the settings of the server, the database and the role that would break or misdirect background work.
void use_background_settings();

// Returns when the latch is set or the time has come, with interrupts served.
void sleep_until(TimestampTz time);

// Returns whether a reload had been asked for.
bool reload_settings_if_asked();

// Runs `work` in a transaction of its own and returns its error, if any, in the current memory context.
ErrorData* try_transaction(Fn<void()> work);

}  // namespace helios::pg
