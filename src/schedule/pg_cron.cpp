#include "helios/schedule/pg_cron.hpp"

#include "helios/pg/sql.hpp"
#include "helios/schedule/timing.hpp"

namespace helios::schedule::pg_cron {
namespace {

namespace chrono = std::chrono;

bool is_installed() { return OidIsValid(get_extension_oid("pg_cron", true)); }

[[noreturn]] void refuse(const catalog::Options& options, const char* cause) {
    pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, format("pg_cron cannot run schedule \"{}\": {}", options.schedule, cause),
             "Use scheduler => 'worker', which can.");
}

// Versions without the setting keep GMT.
const char* cron_zone() {
    const char* zone = GetConfigOption("cron.timezone", true, false);
    return zone ? zone : "GMT";
}

// A schedule that is the same every hour only needs the zones to be whole hours apart.
bool zones_agree(const char* view_zone, const Cron& cron) {
    const pg_tz* ours = pg_tzset(view_zone);
    const pg_tz* theirs = pg_tzset(cron_zone());
    const bool is_hourly = std::popcount(cron.hours) == 24 && std::popcount(cron.days) == 31 &&
                           std::popcount(cron.months) == 12 && std::popcount(cron.weekdays) >= 7;
    const bool is_minutely = is_hourly && std::popcount(cron.minutes) == 60;
    for (int month = 0; month < MONTHS_PER_YEAR && !is_minutely; month++) {
        const pg_time_t time = timestamptz_to_time_t(GetCurrentTimestamp()) + month * DAYS_PER_MONTH * SECS_PER_DAY;
        const long offset = pg_localtime(&time, ours)->tm_gmtoff;
        const long difference = offset - pg_localtime(&time, theirs)->tm_gmtoff;
        if ((is_hourly ? difference % SECS_PER_HOUR : difference) != 0) return false;
    }
    return true;
}

const char* as_cron(const Interval& interval, const catalog::Options& options) {
    const auto length =
        chrono::days{std::min(interval.days, 2)} + std::min<chrono::microseconds>(interval.time, chrono::days{2});
    const auto divides = [](auto part, auto whole) { return (whole % part).count() == 0; };
    if (interval.months == 0) {
        if (length == chrono::days{1}) return "0 0 * * *";
        if (divides(chrono::hours{1}, length) && divides(length, chrono::days{1})) {
            return format("0 */{} * * *", length / chrono::hours{1});
        }
        if (divides(chrono::minutes{1}, length) && divides(length, chrono::hours{1})) {
            return format("*/{} * * * *", length / chrono::minutes{1});
        }
    }
    refuse(options, "an interval must be whole minutes that divide an hour, or whole hours that divide a day");
}

// In the plainest syntax: pg_cron misreads some of what parse_cron() accepts, such as "5/15".
const char* print_field(uint64 bits, int first, int last, bool may_star = true) {
    for (int step = 1; may_star && step <= last - first; step++) {
        uint64 stepped = 0;
        for (int value = first; value <= last; value += step) stepped |= uint64{1} << value;
        if (stepped == bits && std::popcount(bits) > 1) return step == 1 ? "*" : format("*/{}", step);
    }
    Vec<const char*> ranges;
    while (bits != 0) {
        const int from = std::countr_zero(bits);
        const int to = from + std::countr_one(bits >> from) - 1;
        ranges.push(from == to ? format("{}", from) : format("{}-{}", from, to));
        bits &= ~uint64{0} << (to + 1);
    }
    return join(ranges, ",");
}

const char* as_cron(const Cron& cron, const catalog::Options& options) {
    const char* days = print_field(cron.days, 1, 31, !cron.either_day);
    const char* weekdays = print_field(cron.weekdays, 0, 6, !cron.either_day);
    if (!cron.either_day && days[0] != '*' && weekdays[0] != '*')
        refuse(options, "its two day fields are too intricate");
    return join({print_field(cron.minutes, 0, 59), print_field(cron.hours, 0, 23), days,
                 print_field(cron.months, 1, 12), weekdays},
                " ");
}

const char* job_name(Oid view) { return format("helios_mv {}", view); }

const char* job_command(Oid view) {
    const char* name = quote_qualified_identifier(get_namespace_name(get_rel_namespace(view)), get_rel_name(view));
    return format("SELECT helios.refresh_view({})", quote_literal_cstr(name));
}

}  // namespace

const char* translate(const catalog::Options& options) {
    const Schedule schedule = schedule_of(options);
    if (!is_installed()) {
        pg::fail(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "pg_cron is not installed in this database",
                 "Run CREATE EXTENSION pg_cron, which only the database in cron.database_name allows, "
                 "or use scheduler => 'worker'.");
    }
    if (schedule.starts_at || schedule.ends_at) refuse(options, "it has no starts_at or ends_at");
    if (const auto* interval = std::get_if<Interval>(&schedule.cadence)) return as_cron(*interval, options);
    if (!zones_agree(options.timezone, *std::get_if<Cron>(&schedule.cadence))) {
        refuse(options, format("it keeps time in {}, not {}", cron_zone(), options.timezone));
    }
    return as_cron(*std::get_if<Cron>(&schedule.cadence), options);
}

// Jobs belong to the views' owners, who need no rights in pg_cron's schema.
void update_job(const catalog::View& view) {
    if (!is_installed()) return;
    if (!view.options.uses_pg_cron || view.options.refresh != catalog::Mode::Scheduled) return remove_job(view.oid);

    const char* name = job_name(view.oid);
    const char* command = job_command(view.oid);
    const char* owner = GetUserNameFromId(pg::relation_owner(view.oid), false);

    // A job under a former owner, or one that a dump brought along under the view's former OID.
    pg::run_sql_as_superuser(
        "DELETE FROM cron.job WHERE database = current_database() AND CASE WHEN jobname = $1 THEN username <> $3 "
        "ELSE jobname ~ '^helios_mv [0-9]+$' AND command = $2 END",
        {name, command, owner});
    pg::run_sql_as_superuser(
        "SELECT cron.alter_job(cron.schedule_in_database($1, $4, $2, current_database(), $3), active => $5::boolean)",
        {name, command, owner, translate(view.options), view.options.enabled ? "true" : "false"});
}

void remove_job(Oid view) {
    if (!is_installed()) return;
    pg::run_sql_as_superuser("DELETE FROM cron.job WHERE database = current_database() AND jobname = $1",
                             {job_name(view)});
}

}  // namespace helios::schedule::pg_cron
