// When a view is next to be refreshed, by its schedule or after a failure.
#pragma once

#include "helios/catalog/state.hpp"
#include "helios/pg/process.hpp"
#include "helios/schedule/cron.hpp"

namespace helios::schedule {

inline TimestampTz seconds_after(TimestampTz time, double seconds) { return time + std::llround(seconds * 1e6); }

// Raises an error if the options' schedule is malformed or can never fire.
Schedule schedule_of(const catalog::Options& options);

// Whether anything but the user refreshes the view.
bool is_automatic(const catalog::Options& options);

// When the schedule next fires: now if it is overdue, and pg::kNever if there is none or it is off or over.
TimestampTz scheduled_at(const catalog::Options& options, const catalog::State& state);

// When to try a failed view again. Once its retries are spent, that takes a commit after the failure.
TimestampTz retry_at(const catalog::State& state, TimestampTz last_commit);

}  // namespace helios::schedule
