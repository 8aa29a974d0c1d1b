#include "helios/rewrite/periods.hpp"

extern "C" {
#include "parser/scansup.h"
#include "utils/datetime.h"
}

namespace helios::rewrite {
namespace {

// 2000-01-03, the first Monday of the server's epoch.
constexpr int64 kMonday = 2 * USECS_PER_DAY;

std::optional<Period> period_of_unit(const Expr* name, bool is_field) {
    const char* spelling = text_of(name);
    if (spelling == nullptr) return std::nullopt;
    char* lower_case = downcase_truncate_identifier(spelling, static_cast<int>(strlen(spelling)), false);
    int field = 0;
    int kind = DecodeUnits(0, lower_case, &field);
    if (kind == UNKNOWN_FIELD) kind = DecodeSpecial(0, lower_case, &field);
    if (kind != UNITS) return std::nullopt;
    switch (field) {
        case DTK_SECOND:
            return is_field ? std::nullopt : std::optional(Period{.length = USECS_PER_SEC});
        case DTK_MINUTE:
            return Period{.length = USECS_PER_MINUTE};
        case DTK_HOUR:
            return Period{.length = USECS_PER_HOUR};
        case DTK_DAY:
        case DTK_DOW:
        case DTK_ISODOW:
        case DTK_DOY:
            return Period{.length = USECS_PER_DAY};
        case DTK_WEEK:
        case DTK_ISOYEAR:
            return Period{.length = 7 * USECS_PER_DAY, .origin = kMonday};
        case DTK_MONTH:
            return Period{.months = 1};
        case DTK_QUARTER:
            return Period{.months = 3};
        case DTK_YEAR:
            return Period{.months = MONTHS_PER_YEAR};
        case DTK_DECADE:
        case DTK_CENTURY:
        case DTK_MILLENNIUM:
            return is_field ? std::optional(Period{.months = MONTHS_PER_YEAR}) : std::nullopt;
        default:
            return std::nullopt;
    }
}

std::optional<Period> period_of_bins(const Expr* stride, const Expr* origin) {
    const Const* length = AS(Const, stride);
    const Const* start = AS(Const, origin);
    if (length == nullptr || start == nullptr || length->constisnull || start->constisnull) return std::nullopt;
    const Interval* interval = DatumGetIntervalP(length->constvalue);
    const Timestamp first = DatumGetTimestamp(start->constvalue);
    const double micros = static_cast<double>(interval->day) * USECS_PER_DAY + static_cast<double>(interval->time);
    if (interval->month != 0 || micros < 1 || micros > 1e15 || TIMESTAMP_NOT_FINITE(first)) return std::nullopt;
    const int64 exact = interval->day * USECS_PER_DAY + interval->time;
    return Period{.length = exact, .origin = first % exact};
}

// The period of the finest field that a format of to_char() prints.
std::optional<Period> period_of_format(const Expr* pattern) {
    constexpr Period kYear{.months = MONTHS_PER_YEAR};
    constexpr Period kMonth{.months = 1};
    constexpr Period kDay{.length = USECS_PER_DAY};
    constexpr auto kFields = std::to_array<std::pair<std::string_view, Period>>({{"YYYY", kYear},
                                                                                 {"YY", kYear},
                                                                                 {"Q", {.months = 3}},
                                                                                 {"Month", kMonth},
                                                                                 {"Mon", kMonth},
                                                                                 {"MON", kMonth},
                                                                                 {"MM", kMonth},
                                                                                 {"DD", kDay},
                                                                                 {"Day", kDay},
                                                                                 {"Dy", kDay},
                                                                                 {"HH24", {.length = USECS_PER_HOUR}},
                                                                                 {"MI", {.length = USECS_PER_MINUTE}}});
    const char* text = text_of(pattern);
    if (text == nullptr) return std::nullopt;
    Period finest = kYear;
    while (*(text += strspn(text, " -/.:0")) != '\0') {
        const auto* field = std::ranges::find_if(
            kFields, [&](const auto& known) { return std::string_view(text).starts_with(known.first); });
        if (field == kFields.end()) return std::nullopt;
        if (field->second.divides(finest)) finest = field->second;
        text += field->first.size();
    }
    return finest;
}

// Other names may be abbreviations, whose meaning is a setting.
const pg_tz* zone_named(const Expr* name) {
    const char* text = text_of(name);
    return text != nullptr && (strchr(text, '/') != nullptr || pg_strcasecmp(text, "UTC") == 0) ? pg_tzset(text)
                                                                                                : nullptr;
}

// In microseconds east of UTC, if the zone has only ever had one.
std::optional<int64> offset_of(const pg_tz* zone) {
    long seconds = 0;
    if (zone != nullptr && !pg_get_timezone_offset(zone, &seconds)) return std::nullopt;
    return seconds * USECS_PER_SEC;
}

std::optional<Rounding> on_own_clock(Expr* time, std::optional<Period> period, bool keeps_order) {
    if (!period) return std::nullopt;
    period->zone = days_of(time).zone;
    return Rounding{time, *period, keeps_order, period->zone != nullptr};
}

std::optional<Rounding> in_zone(Expr* time, std::optional<Period> period, const pg_tz* zone, bool keeps_order = true) {
    if (!period || zone == nullptr) return std::nullopt;
    period->zone = zone;
    return Rounding{time, *period, keeps_order};
}

// A regular change sets the clocks to a whole hour, by two hours at most, and not back over midnight.
bool is_regular(pg_time_t change, long before, long after) {
    const auto day_of = [](pg_time_t local) { return std::floor(static_cast<double>(local) / SECS_PER_DAY); };
    return before == after ||
           ((change + after) % SECS_PER_HOUR == 0 && std::abs(after - before) <= 2L * SECS_PER_HOUR &&
            day_of(change + after) >= day_of(change + before - 1));
}

// The first and the last. Zones list no change before 1800, and from 2090 on only repeat one yearly rule.
std::optional<Stretch> irregular_changes(const pg_tz* zone) {
    const auto start_of = [](int year) { return pg_time_t{year - 1970} * SECS_PER_YEAR; };
    std::optional<Stretch> found;
    long before = 0;
    long after = 0;
    int is_summer = 0;
    for (pg_time_t time = start_of(1800), change = 0; time < start_of(2120); time = change) {
        if (pg_next_dst_boundary(&time, &before, &is_summer, &change, &after, &is_summer, zone) != 1) break;
        if (is_regular(change, before, after)) continue;
        const TimestampTz instant = time_t_to_timestamptz(change);
        found = {found ? found->from : instant, change < start_of(2090) ? instant : DT_NOEND};
    }
    return found;
}

}  // namespace

int64 Period::longest() const {
    constexpr int kLongestMonth = 31;
    return months > 0 ? months * kLongestMonth * USECS_PER_DAY : length;
}

bool Period::divides(const Period& other) const {
    int64 shift = 0;
    if (zone != other.zone) {
        const std::optional<int64> own = offset_of(zone);
        const std::optional<int64> theirs = offset_of(other.zone);
        if (!own || !theirs) return false;
        shift = *theirs - *own;
    }
    if (months > 0) return shift == 0 && other.months > 0 && other.months % months == 0;
    if (other.months > 0) return USECS_PER_DAY % length == 0 && (origin + shift) % length == 0;
    return other.length % length == 0 && (other.origin - origin - shift) % length == 0;
}

Period days_of(const Expr* time) {
    return {.length = USECS_PER_DAY, .zone = pg::type_of(time).oid == TIMESTAMPTZOID ? session_timezone : nullptr};
}

Expr* without_date_cast(Expr* time) {
    const auto* cast = AS(FuncExpr, time);
    const bool is_from_date =
        cast != nullptr && (cast->funcid == F_TIMESTAMP_DATE || cast->funcid == F_TIMESTAMPTZ_DATE);
    return is_from_date ? as_expr(linitial(cast->args)) : time;
}

std::optional<Rounding> rounding_in(const Expr* expr) {
    const auto* call = AS(FuncExpr, expr);
    if (call == nullptr) return std::nullopt;
    const std::span<Expr*> arguments = each<Expr>(call->args);
    switch (call->funcid) {
        case F_DATE_TIMESTAMP:
        case F_DATE_TIMESTAMPTZ:
            return on_own_clock(arguments[0], Period{.length = USECS_PER_DAY}, true);
        case F_DATE_TRUNC_TEXT_TIMESTAMP:
        case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
            return on_own_clock(arguments[1], period_of_unit(arguments[0], false), true);
        case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
            return in_zone(arguments[1], period_of_unit(arguments[0], false), zone_named(arguments[2]));
        case F_EXTRACT_TEXT_DATE:
        case F_EXTRACT_TEXT_TIMESTAMP:
        case F_EXTRACT_TEXT_TIMESTAMPTZ:
        case F_DATE_PART_TEXT_TIMESTAMP:
        case F_DATE_PART_TEXT_TIMESTAMPTZ:
            return on_own_clock(arguments[1], period_of_unit(arguments[0], true), false);
        case F_TO_CHAR_TIMESTAMP_TEXT:
        case F_TO_CHAR_TIMESTAMPTZ_TEXT:
            return on_own_clock(arguments[0], period_of_format(arguments[1]), false);
        case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
        case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
            if (const auto period = period_of_bins(arguments[0], arguments[2]))
                return Rounding{arguments[1], *period, true};
            return std::nullopt;
        default:
            return std::nullopt;
    }
}

std::optional<Rounding> before_zone_shift(const Rounding& rounding) {
    const auto* shift = AS(FuncExpr, rounding.argument);
    if (shift == nullptr || shift->funcid != F_TIMEZONE_TEXT_TIMESTAMPTZ) return std::nullopt;
    const std::span<Expr*> arguments = each<Expr>(shift->args);
    return in_zone(arguments[1], rounding.period, zone_named(arguments[0]), rounding.keeps_order);
}

std::optional<Stretch> irregular_stretch(const Period& period) {
    static const pg_tz* zone = nullptr;
    static std::optional<Stretch> changes;
    if (period.zone == nullptr) return std::nullopt;
    if (std::exchange(zone, period.zone) != period.zone) changes = irregular_changes(zone);
    if (!changes) return std::nullopt;
    // No clock has been off UTC, or been moved, by more than a day and a bit.
    const int64 margin = period.longest() + 3 * USECS_PER_DAY;
    return Stretch{changes->from - margin, changes->to == DT_NOEND ? DT_NOEND : changes->to + margin};
}

bool has_regular_clock(const Period& period) {
    const std::optional<Stretch> stretch = irregular_stretch(period);
    return !stretch || stretch->to != DT_NOEND;
}

bool has_fixed_offset(const pg_tz* zone) { return offset_of(zone).has_value(); }

}  // namespace helios::rewrite
