#include "helios/schedule/cron.hpp"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <span>
#include <type_traits>

namespace helios::schedule {

static_assert(std::is_trivially_destructible_v<std::variant<Cron, CronError>>);
static_assert(std::is_trivially_destructible_v<Schedule>);

namespace {

namespace chrono = std::chrono;
using namespace std::chrono_literals;
using std::string_view;

// Parsing

struct Field {
    const char* name;
    int first;
    int last;
    std::span<const string_view> value_names;  // of `first` and the values after it
    std::uint64_t Cron::* bits;
};

constexpr auto kMonthNames = std::to_array<string_view>({"january", "february", "march", "april", "may", "june", "july",
                                                         "august", "september", "october", "november", "december"});
constexpr auto kDayNames =
    std::to_array<string_view>({"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"});
constexpr std::array<Field, 5> kFields{{
    {"minute", 0, 59, {}, &Cron::minutes},
    {"hour", 0, 23, {}, &Cron::hours},
    {"day of month", 1, 31, {}, &Cron::days},
    {"month", 1, 12, kMonthNames, &Cron::months},
    {"day of week", 0, 7, kDayNames, &Cron::weekdays},
}};
constexpr std::size_t kDayField = 2;
constexpr std::size_t kWeekdayField = 4;
constexpr int kLateSunday = 7;
constexpr const char* kWholeText = "schedule";
constexpr string_view kSpaces = " \t\r\n";

struct Shorthand {
    string_view name;
    string_view fields;
};
constexpr auto kShorthands = std::to_array<Shorthand>({
    {"@hourly", "0 * * * *"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"},
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
});

constexpr std::uint64_t bit(unsigned value) { return std::uint64_t{1} << value; }
constexpr bool has(std::uint64_t bits, unsigned value) { return (bits & bit(value)) != 0; }

template <typename... Arguments>
CronError error(const char* field, const char* format, Arguments... arguments) {
    CronError result{.field = field};
    std::snprintf(result.cause.data(), result.cause.size(), format, arguments...);
    return result;
}

// The start of the user's text, in ASCII: cutting a multibyte character would leave an invalid message.
std::array<char, 25> excerpt(string_view text) {
    std::array<char, 25> result{};
    std::ranges::transform(text.substr(0, result.size() - 1), result.begin(),
                           [](char c) { return c >= ' ' && c <= '~' ? c : '?'; });
    return result;
}

string_view trim(string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

bool equals_ignoring_case(string_view text, string_view lower_case) {
    return std::ranges::equal(text, lower_case, {},
                              [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
}

struct Split {
    string_view before;
    std::optional<string_view> after;
};

Split split(string_view text, char separator) {
    const std::size_t at = text.find(separator);
    if (at == string_view::npos) return {trim(text), std::nullopt};
    return {trim(text.substr(0, at)), trim(text.substr(at + 1))};
}

// Spaces end a field unless they are next to an operator, as in "1, 15" or "mon - fri".
std::size_t field_length(string_view text) {
    constexpr string_view operators = ",-/";
    std::size_t end = text.find_first_of(kSpaces);
    while (end != string_view::npos) {
        const std::size_t next = text.find_first_not_of(kSpaces, end);
        if (operators.find(text[end - 1]) == string_view::npos && operators.find(text[next]) == string_view::npos) {
            return end;
        }
        end = text.find_first_of(kSpaces, next);
    }
    return text.size();
}

struct FieldTexts {
    std::array<string_view, kFields.size()> texts{};
    std::size_t count = 0;  // may exceed what `texts` holds
};

FieldTexts split_fields(string_view text) {
    FieldTexts result;
    for (text = trim(text); !text.empty(); ++result.count) {
        const std::size_t length = field_length(text);
        if (result.count < result.texts.size()) result.texts[result.count] = text.substr(0, length);
        text = trim(text.substr(length));
    }
    return result;
}

bool is_number(string_view text) { return !text.empty() && text.find_first_not_of("0123456789") == string_view::npos; }

std::optional<int> number_between(string_view text, int first, int last) {
    int value = 0;
    if (!is_number(text) || std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return {};
    return value >= first && value <= last ? std::optional{value} : std::nullopt;
}

// A number, or at least three letters of a name.
std::optional<int> parse_value(const Field& field, string_view text) {
    const auto name = std::ranges::find_if(field.value_names, [text](string_view candidate) {
        return text.size() >= 3 && equals_ignoring_case(text, candidate.substr(0, text.size()));
    });
    if (name != field.value_names.end()) return field.first + static_cast<int>(name - field.value_names.begin());
    return number_between(text, field.first, field.last);
}

CronError bad_value(const Field& field, string_view text) {
    if (text.empty()) return error(field.name, "%s", "a value is missing");
    if (is_number(text)) {
        return error(field.name, "%s is not between %d and %d", excerpt(text).data(), field.first, field.last);
    }
    return error(field.name, "\"%s\" is not a number%s", excerpt(text).data(),
                 field.value_names.empty() ? "" : " or a known name");
}

// Adds one item of a list: `*`, `a` or `a-b`, each with an optional `/step`. `a/step` runs to the field's end.
std::optional<CronError> add_item(const Field& field, string_view item, std::uint64_t& bits) {
    const auto [range, step_text] = split(item, '/');
    const auto [from_text, to_text] = split(range, '-');
    const auto from = range == "*" ? field.first : parse_value(field, from_text);
    if (!from) return bad_value(field, from_text);

    auto to = range == "*" || step_text ? field.last : from;
    if (to_text) to = parse_value(field, *to_text);
    if (!to) return bad_value(field, to_text.value_or(""));
    if (field.bits == &Cron::weekdays && *to == 0 && *from > 0) to = kLateSunday;  // "fri-sun"
    if (*from > *to) return error(field.name, "the range %s runs backwards", excerpt(range).data());

    const int widest = field.last - field.first + 1;
    const auto step = number_between(step_text.value_or("1"), 1, widest);
    if (!step) {
        return error(field.name, "the step \"%s\" is not a number between 1 and %d",
                     excerpt(step_text.value_or("")).data(), widest);
    }
    for (int value = *from; value <= *to; value += *step) bits |= bit(value);
    return std::nullopt;
}

std::optional<CronError> add_list(const Field& field, string_view list, std::uint64_t& bits) {
    for (std::optional<string_view> rest = list; rest;) {
        const auto [item, others] = split(*rest, ',');
        if (auto problem = add_item(field, item, bits)) return problem;
        rest = others;
    }
    return std::nullopt;
}

// Every date falls on every weekday in some year, so only the lengths of months can rule a schedule out.
bool can_fire(const Cron& cron) {
    constexpr chrono::year leap_year{2000};
    for (unsigned month = 1; month <= kMonthNames.size(); ++month) {
        const unsigned length{(leap_year / chrono::month{month} / chrono::last).day()};
        if (has(cron.months, month) && (cron.days & (bit(length + 1) - 1)) != 0) return true;
    }
    return cron.either_day;
}

std::variant<Cron, CronError> parse_fields(string_view text) {
    const auto [texts, count] = split_fields(text);
    if (count != kFields.size()) {
        return error(kWholeText, "expected 5 fields (minute, hour, day of month, month, day of week), found %zu",
                     count);
    }
    Cron cron;
    for (std::size_t i = 0; i < kFields.size(); ++i) {
        if (auto problem = add_list(kFields[i], texts[i], cron.*kFields[i].bits)) return *problem;
    }
    if (has(cron.weekdays, kLateSunday)) cron.weekdays = (cron.weekdays & ~bit(kLateSunday)) | bit(0);
    cron.either_day = !texts[kDayField].starts_with('*') && !texts[kWeekdayField].starts_with('*');
    if (!can_fire(cron)) {
        return error(kFields[kDayField].name, "day %s never occurs in month %s", excerpt(texts[kDayField]).data(),
                     excerpt(texts[kDayField + 1]).data());
    }
    return cron;
}

// Wall clocks

using WallTime = chrono::local_time<chrono::microseconds>;

constexpr Instant kBeginning = chrono::sys_days{-9999y / 1 / 1};
constexpr Instant kHorizon = chrono::sys_days{10000y / 1 / 1};

chrono::seconds offset_at(Instant at, TimeZone zone) {
    return zone.utc_offset(zone.context, chrono::floor<chrono::seconds>(at));
}

WallTime wall_time(Instant at, TimeZone zone) { return WallTime{at.time_since_epoch() + offset_at(at, zone)}; }

// The first instant at which the zone's clocks show `wall` or later. Offsets are under a day and change days apart.
Instant first_reached(WallTime wall, TimeZone zone) {
    const Instant as_utc{wall.time_since_epoch()};
    const Instant by_old_offset = as_utc - offset_at(as_utc - 24h, zone);
    if (wall_time(by_old_offset, zone) == wall) return by_old_offset;
    const Instant by_new_offset = as_utc - offset_at(as_utc + 24h, zone);
    if (wall_time(by_new_offset, zone) == wall) return by_new_offset;

    Instant before_gap = by_new_offset;
    Instant after_gap = by_old_offset;
    while (after_gap - before_gap > 1us) {
        const Instant middle = before_gap + (after_gap - before_gap) / 2;
        (wall_time(middle, zone) < wall ? before_gap : after_gap) = middle;
    }
    return after_gap;
}

// Cron

bool fires_on(const Cron& cron, chrono::local_days day) {
    const chrono::year_month_day date{day};
    const bool by_date = has(cron.days, unsigned{date.day()});
    const bool by_weekday = has(cron.weekdays, chrono::weekday{day}.c_encoding());
    return has(cron.months, unsigned{date.month()}) &&
           (cron.either_day ? by_date || by_weekday : by_date && by_weekday);
}

bool fires_at(const Cron& cron, chrono::minutes time_of_day) {
    return has(cron.hours, time_of_day / 1h) && has(cron.minutes, (time_of_day % 1h).count());
}

// Intervals

using Days = chrono::duration<double, chrono::days::period>;

Days mean_length(const Interval& interval) {
    return Days{chrono::months{1}} * interval.months + Days{interval.days} + interval.time;
}

std::optional<Instant> advance(Instant from, const Interval& interval, std::int64_t times, TimeZone zone) {
    const Days reach = mean_length({.months = interval.months}) * static_cast<double>(times);
    const Days time_reach = Days{interval.time} * static_cast<double>(times);
    if (std::max(chrono::abs(reach), chrono::abs(time_reach)) > kHorizon - kBeginning) return std::nullopt;
    if (mean_length(interval) * static_cast<double>(times) >= kHorizon - from) return std::nullopt;
    if (times == 0 || (interval.months == 0 && interval.days == 0)) return from + interval.time * times;

    const WallTime wall = wall_time(from, zone);
    const auto midnight = chrono::floor<chrono::days>(wall);
    auto date = chrono::year_month_day{midnight} + chrono::months{interval.months * times};
    if (!date.ok()) date = date.year() / date.month() / chrono::last;
    const WallTime moved = chrono::local_days{date} + chrono::days{interval.days * times} + (wall - midnight);
    return first_reached(moved, zone) + interval.time * times;
}

// The first of origin, origin + interval, origin + 2 * interval, ... that is strictly after `after`.
std::optional<Instant> next_step(const Interval& interval, Instant origin, Instant after, TimeZone zone) {
    if (mean_length(interval) <= Days::zero()) return std::nullopt;
    // Months and days vary in length, so start a little short of the estimate.
    const auto estimate = static_cast<std::int64_t>(Days{after - origin} / mean_length(interval));
    for (std::int64_t times = std::max<std::int64_t>(estimate - 2, 0);; ++times) {
        const auto step = advance(origin, interval, times, zone);
        if (!step || *step > after) return step;
    }
}

Instant within_range(Instant at) { return std::clamp(at, kBeginning, kHorizon); }

std::optional<Instant> first_run_after(const Schedule& schedule, Instant last_run) {
    const Instant start = within_range(schedule.starts_at.value_or(last_run));
    if (const auto* interval = std::get_if<Interval>(&schedule.cadence)) {
        return next_step(*interval, start, last_run, schedule.zone);
    }
    return next_fire(*std::get_if<Cron>(&schedule.cadence), std::max(last_run, start - 1us), schedule.zone);
}

}  // namespace

bool looks_like_cron(string_view text) {
    return trim(text).starts_with('@') || text.find('*') != string_view::npos ||
           split_fields(text).count >= kFields.size();
}

std::variant<Cron, CronError> parse_cron(string_view text) {
    text = trim(text);
    if (!text.starts_with('@')) return parse_fields(text);
    for (const auto& [name, fields] : kShorthands) {
        if (equals_ignoring_case(text, name)) return parse_fields(fields);
    }
    return error(kWholeText, "\"%s\" is not @hourly, @daily, @midnight, @weekly, @monthly, @yearly or @annually",
                 excerpt(text).data());
}

std::optional<Instant> next_fire(const Cron& cron, Instant after, TimeZone zone) {
    const WallTime wall_after = wall_time(within_range(after), zone);
    const WallTime last_day{kHorizon.time_since_epoch()};
    for (auto day = chrono::floor<chrono::days>(wall_after); day < last_day; day += chrono::days{1}) {
        if (!fires_on(cron, day)) continue;
        for (auto time = 0min; time < 24h; ++time) {
            if (day + time <= wall_after || !fires_at(cron, time)) continue;
            // During a repeated hour, a later wall time may already have been reached.
            if (const Instant at = first_reached(day + time, zone); at > after) return at;
        }
    }
    return std::nullopt;
}

std::optional<Instant> next_due(const Schedule& schedule, Instant last_run, Instant now) {
    const auto due = first_run_after(schedule, within_range(last_run));
    if (!due || (schedule.ends_at && *due > *schedule.ends_at)) return std::nullopt;
    return std::max(*due, now);
}

}  // namespace helios::schedule
