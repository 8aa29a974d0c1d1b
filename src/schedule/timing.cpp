#include "helios/schedule/timing.hpp"

#include "helios/pg/compat.hpp"
#include "helios/schedule/settings.hpp"

namespace helios::schedule {
namespace {

namespace chrono = std::chrono;

constexpr Instant kServerEpoch = chrono::sys_days{chrono::year{2000} / 1 / 1};
constexpr const char* kScheduleHint =
    "Give an interval, such as '5 minutes', or five cron fields (minute, hour, day of month, month, day of week), "
    "such as '0 9-17 * * 1-5'.";

// Clamps the infinities, and times too late to count from 1970.
Instant to_instant(TimestampTz time) {
    constexpr TimestampTz kFar = PG_INT64_MAX / 2;
    return kServerEpoch + chrono::microseconds{std::clamp(time, -kFar, kFar)};
}

std::optional<Instant> to_instant(std::optional<TimestampTz> time) {
    return time ? std::optional{to_instant(*time)} : std::nullopt;
}

chrono::seconds utc_offset(const void* zone, chrono::sys_seconds at) {
    const pg_time_t time = at.time_since_epoch().count();
    const pg_tm* local = pg_localtime(&time, static_cast<const pg_tz*>(zone));
    return chrono::seconds{local ? local->tm_gmtoff : 0};
}

TimeZone zone_named(const char* name) {
    const pg_tz* zone = pg_tzset(name);
    if (zone == nullptr) {
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, format("time zone \"{}\" is not recognized", name),
                 "pg_timezone_names lists the time zones.");
    }
    return {utc_offset, zone};
}

[[noreturn]] void refuse(const char* schedule, const char* cause) {
    pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, format("invalid schedule \"{}\": {}", schedule, cause), kScheduleHint);
}

const ::Interval* try_interval(const char* text) {
    const ::Interval* interval = nullptr;
    pg::attempt([&] {
        interval = reinterpret_cast<::Interval*>(
            DirectFunctionCall3(interval_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
    });
    return interval;
}

Interval checked(const ::Interval& interval, const char* text) {
    if (pg::interval_infinity(&interval) != 0) refuse(text, "the interval must be finite");
    if (interval.month < 0 || interval.day < 0 || interval.time < 0) refuse(text, "the interval must not be negative");
    if (interval.month == 0 && interval.day == 0 && interval.time < USECS_PER_SEC) {
        refuse(text, "the interval must be at least one second");
    }
    return {interval.month, interval.day, chrono::microseconds{interval.time}};
}

std::variant<Interval, Cron> parse_cadence(const char* text) {
    const auto parsed = parse_cron(text);
    if (const auto* cron = std::get_if<Cron>(&parsed)) return *cron;

    // The server's parser skips punctuation, and would take "61 * * * *" for 61 seconds.
    if (const ::Interval* interval = strchr(text, '*') ? nullptr : try_interval(text)) return checked(*interval, text);
    if (!looks_like_cron(text)) refuse(text, "it is neither an interval nor five cron fields");
    const CronError& error = *std::get_if<CronError>(&parsed);
    const bool names_field = strcmp(error.field, "schedule") != 0;
    refuse(text, names_field ? format("in the {} field, {}", error.field, error.cause.data()) : error.cause.data());
}

}  // namespace

Schedule schedule_of(const catalog::Options& options) {
    const Schedule schedule{parse_cadence(options.schedule), zone_named(options.timezone),
                            to_instant(options.starts_at), to_instant(options.ends_at)};
    if (schedule.starts_at && schedule.ends_at) {
        const Instant before = *schedule.starts_at - chrono::microseconds{1};
        if (!next_due(schedule, before, before)) {
            pg::fail(ERRCODE_INVALID_PARAMETER_VALUE,
                     format("schedule \"{}\" never fires between starts_at and ends_at", options.schedule),
                     "Widen the window, or change the schedule.");
        }
    }
    return schedule;
}

bool is_automatic(const catalog::Options& options) {
    return options.enabled && options.refresh != catalog::Mode::Manual;
}

TimestampTz scheduled_at(const catalog::Options& options, const catalog::State& state) {
    if (options.refresh != catalog::Mode::Scheduled || !options.enabled) return pg::kNever;
    const TimestampTz last_run = std::max(state.refreshed_at, state.failed_at);
    const auto due = next_due(schedule_of(options), to_instant(last_run), to_instant(GetCurrentTimestamp()));
    return due ? (*due - kServerEpoch).count() : pg::kNever;
}

TimestampTz retry_at(const catalog::State& state, TimestampTz last_commit) {
    constexpr int kMostDoublings = 16;
    const int retries = state.failures_in_a_row - 1;
    if (retries >= settings.max_retries && last_commit <= state.failed_at) return pg::kNever;
    const int doublings = std::min({retries, settings.max_retries, kMostDoublings});
    return seconds_after(state.failed_at, std::ldexp(settings.retry_delay, doublings));
}

}  // namespace helios::schedule

HELIOS_FUNCTION(helios_next_refresh) {
    using namespace helios;
    const catalog::View* view = catalog::find_view(PG_GETARG_OID(0));
    const auto state = view ? catalog::read_state(view->oid, GetActiveSnapshot()) : std::nullopt;
    if (!state || !state->populated || !schedule::is_automatic(view->options)) PG_RETURN_NULL();

    TimestampTz next = schedule::scheduled_at(view->options, *state);
    if (state->failures_in_a_row > 0) next = std::min(next, schedule::retry_at(*state, 0));
    if (next == pg::kNever) PG_RETURN_NULL();
    PG_RETURN_TIMESTAMPTZ(next);
}
