// When a scheduled view is due: cron expressions and intervals, in a time zone.
//
// Nothing here calls the server, allocates or throws, and every object is trivially destructible, so a TimeZone's
// function may leave by longjmp.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

namespace helios::schedule {

// Microseconds since 1970 (a TimestampTz counts from 2000). Nothing fires after the year 9999.
using Instant = std::chrono::sys_time<std::chrono::microseconds>;

struct TimeZone {
    // How far the zone's clocks are ahead of UTC at an instant.
    using OffsetFunction = std::chrono::seconds (*)(const void* context, std::chrono::sys_seconds at);

    OffsetFunction utc_offset = [](const void*, std::chrono::sys_seconds) { return std::chrono::seconds{0}; };
    const void* context = nullptr;
};

// Bit n of a field is set when value n matches. Sunday is weekday 0.
struct Cron {
    std::uint64_t minutes = 0;
    std::uint64_t hours = 0;
    std::uint64_t days = 0;
    std::uint64_t months = 0;
    std::uint64_t weekdays = 0;
    // As in Vixie cron: when neither day field starts with `*`, a day needs to match only one of them.
    bool either_day = false;

    bool operator==(const Cron&) const = default;
};

struct CronError {
    // "minute", "hour", "day of month", "month", "day of week", or "schedule" for the text as a whole.
    const char* field = "";
    // NUL-terminated ASCII, such as "61 is not between 0 and 59".
    std::array<char, 160> cause{};
};

// Months and days are counted on the zone's calendar, as PostgreSQL adds an interval to a timestamptz.
struct Interval {
    std::int32_t months = 0;
    std::int32_t days = 0;
    std::chrono::microseconds time{0};
};

struct Schedule {
    std::variant<Interval, Cron> cadence;
    TimeZone zone{};
    // Both inclusive. An interval counts from starts_at if there is one, and otherwise from the last run.
    std::optional<Instant> starts_at{};
    std::optional<Instant> ends_at{};
};

// Whether `text` is meant as cron, well formed or not. Try it as an interval first: "1 day 2 hours ago" has five words.
bool looks_like_cron(std::string_view text);

// Five fields, or @hourly, @daily, @midnight, @weekly, @monthly, @yearly or @annually. A schedule that could never
// fire is an error.
std::variant<Cron, CronError> parse_cron(std::string_view text);

// The first firing strictly after `after`. Wall-clock times that daylight saving skips fire once, as the gap ends;
// those it repeats fire the first time only.
std::optional<Instant> next_fire(const Cron& cron, Instant after, TimeZone zone);

// When to run next: `now` if any run has fallen due since `last_run`, however many did (even if the window has closed
// since), and nothing once the schedule is over or if its interval is not positive. For a schedule that has yet to
// run, `last_run` is when it was set.
std::optional<Instant> next_due(const Schedule& schedule, Instant last_run, Instant now);

}  // namespace helios::schedule
