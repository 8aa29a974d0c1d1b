#include "helios/schedule/cron.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <ctime>
#include <limits>
#include <random>
#include <string>
#include <vector>

namespace helios::schedule {
namespace {

namespace chrono = std::chrono;
using namespace std::chrono_literals;
using Times = std::vector<std::string>;

constexpr const char* kTimeFormat = "%Y-%m-%d %H:%M";

// A zone of the system's time zone database.
TimeZone zone(const char* name) {
    const auto offset = [](const void* context, chrono::sys_seconds at) {
        setenv("TZ", static_cast<const char*>(context), 1);
        tzset();
        const std::time_t seconds = at.time_since_epoch().count();
        std::tm local{};
        return chrono::seconds{localtime_r(&seconds, &local)->tm_gmtoff};
    };
    return {offset, name};
}

Instant utc(const char* text) {
    std::tm parts{};
    EXPECT_NE(strptime(text, kTimeFormat, &parts), nullptr) << text;
    return chrono::sys_seconds{chrono::seconds{timegm(&parts)}};
}

std::string show(std::optional<Instant> at) {
    if (!at) return "never";
    EXPECT_EQ(*at, chrono::floor<chrono::minutes>(*at));
    const std::time_t seconds = chrono::floor<chrono::seconds>(*at).time_since_epoch().count();
    std::tm parts{};
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), kTimeFormat, gmtime_r(&seconds, &parts));
    return text.data();
}

Cron cron(std::string_view text) { return std::get<Cron>(parse_cron(text)); }

std::string refusal(std::string_view text) {
    const auto result = parse_cron(text);
    const auto* error = std::get_if<CronError>(&result);
    return error != nullptr ? std::string{error->field} + ": " + error->cause.data() : "accepted";
}

Times firings(const char* text, const char* after, int count, TimeZone in = {}) {
    Times result;
    for (std::optional<Instant> at = utc(after); at && std::ssize(result) < count;) {
        at = next_fire(cron(text), *at, in);
        result.push_back(show(at));
    }
    return result;
}

// A worker under a mock clock, which wakes each minute and runs the schedule if it is due.
class Worker {
public:
    Worker(const Schedule& schedule, const char* set_at) : schedule_(schedule), now_(utc(set_at)), last_run_(now_) {}

    void stay_down_until(const char* time) { now_ = utc(time); }

    Times run_until(const char* time) {
        Times runs;
        for (const Instant end = utc(time); now_ <= end; now_ += 1min) {
            if (next_due(schedule_, last_run_, now_) != now_) continue;
            last_run_ = now_;
            runs.push_back(show(now_));
        }
        return runs;
    }

    [[nodiscard]] std::string next() const { return show(next_due(schedule_, last_run_, now_)); }

private:
    Schedule schedule_;
    Instant now_;
    Instant last_run_;
};

TEST(CronParse, SetsOneBitPerValue) {
    const Cron wanted{.minutes = 0b100001,
                      .hours = 0b1110,
                      .days = 0b101010,
                      .months = 0b100,
                      .weekdays = 0b1000001,
                      .either_day = true};
    EXPECT_EQ(cron("0,5 1-3 1-5/2 feb 6-7"), wanted);
}

TEST(CronParse, AcceptsEverySpellingOfASchedule) {
    const std::vector<std::pair<const char*, const char*>> spellings = {
        {"*/20 * * * *", "0,20,40 * * * *"},
        {"10/20 * * * *", "10,30,50 * * * *"},
        {"*/60 */24 * * *", "0 0 * * *"},
        {"05 09 * * *", "5 9 * * *"},
        {"0 0 * JAN,Mar-may *", "0 0 * 1,3-5 *"},
        {"0 0 * sept,December Tues,THURSDAY", "0 0 * 9,12 2,4"},
        {"0 0 * * 7", "0 0 * * 0"},
        {"0 0 * * fri-sun", "0 0 * * 0,5,6"},
        {"0 0 * * sun-sun", "0 0 * * 0"},
        {"  0\t 9  * *   1 \r\n", "0 9 * * 1"},
        {"0, 30 9 - 17 / 2 * * mon , fri", "0,30 9-17/2 * * 1,5"},
        {"@hourly", "0 * * * *"},
        {" @Daily ", "0 0 * * *"},
        {"@midnight", "0 0 * * *"},
        {"@weekly", "0 0 * * sun"},
        {"@monthly", "0 0 1 * *"},
        {"@yearly", "0 0 1 jan *"},
        {"@ANNUALLY", "0 0 1 jan *"},
    };
    for (const auto& [text, plain] : spellings) EXPECT_EQ(cron(text), cron(plain)) << text;
}

TEST(CronParse, NamesTheFieldAndTheCause) {
    const std::string count = "schedule: expected 5 fields (minute, hour, day of month, month, day of week), found ";
    const std::vector<std::pair<const char*, std::string>> refusals = {
        {" ", count + "0"},
        {"* * * *", count + "4"},
        {"0 * * * * *", count + "6"},
        {"@reboot", "schedule: \"@reboot\" is not @hourly, @daily, @midnight, @weekly, @monthly, @yearly or @annually"},
        {"60 * * * *", "minute: 60 is not between 0 and 59"},
        {"99999999999 * * * *", "minute: 99999999999 is not between 0 and 59"},
        {"1,,2 * * * *", "minute: a value is missing"},
        {"-5 * * * *", "minute: a value is missing"},
        {"*-5 * * * *", "minute: \"*\" is not a number"},
        {"*/0 * * * *", "minute: the step \"0\" is not a number between 1 and 60"},
        {"*/90 * * * *", "minute: the step \"90\" is not a number between 1 and 60"},
        {"0 24 * * *", "hour: 24 is not between 0 and 23"},
        {"0 22-2 * * *", "hour: the range 22-2 runs backwards"},
        {"0 1-2-3 * * *", "hour: \"2-3\" is not a number"},
        {"0 0 0 * *", "day of month: 0 is not between 1 and 31"},
        {"0 0 L * *", "day of month: \"L\" is not a number"},
        {"0 0 30 feb *", "day of month: day 30 never occurs in month feb"},
        {"0 0 31 4,6 */2", "day of month: day 31 never occurs in month 4,6"},
        {"0 0 * 13 *", "month: 13 is not between 1 and 12"},
        {"0 0 * ma *", "month: \"ma\" is not a number or a known name"},
        {"0 0 * août *", "month: \"ao??t\" is not a number or a known name"},
        {"0 0 * * 8", "day of week: 8 is not between 0 and 7"},
        {"0 0 * * mon-", "day of week: a value is missing"},
        {"0 0 * * %s%n", "day of week: \"%s%n\" is not a number or a known name"},
    };
    for (const auto& [text, wanted] : refusals) EXPECT_EQ(refusal(text), wanted) << text;
}

TEST(CronParse, RandomTextIsRefusedOrFires) {
    const Times pieces = {"*", "*", "*", "1", "2", "7", "30", "31", "feb", "sun", ",", "-", "/", " ", "\xff", "@"};
    std::mt19937 random{1};
    int accepted = 0;
    for (int i = 0; i < 50000; ++i) {
        std::string text;
        for (int field = 0; field < 5; ++field) {
            for (auto left = random() % 4 == 0 ? 3 : 1; left > 0; --left) text += pieces[random() % pieces.size()];
            text += ' ';
        }
        if (refusal(text) != "accepted") continue;
        ++accepted;
        EXPECT_TRUE(next_fire(cron(text), utc("2024-01-01 00:00"), {})) << text;
    }
    EXPECT_GT(accepted, 100);
}

TEST(CronParse, TellsCronFromIntervals) {
    for (const char* text : {"@daily", " @nightly", "* * *", "0 0 1 1 0"}) EXPECT_TRUE(looks_like_cron(text)) << text;
    for (const char* text : {"", "5 minutes", "1 day 2 hours", "PT5M"}) EXPECT_FALSE(looks_like_cron(text)) << text;
}

TEST(CronFire, AgreesWithAnIndependentImplementation) {
    struct Row {
        const char* text;
        const char* zone;
        const char* after;
        Times firings;
    };
    const std::vector<Row> rows = {
#include "cron_reference.inc"
    };
    for (const Row& row : rows) {
        EXPECT_EQ(firings(row.text, row.after, 3, zone(row.zone)), row.firings) << row.text << " in " << row.zone;
    }
}

TEST(CronFire, IsStrictlyAfter) {
    const Instant noon = utc("2024-05-01 12:00");
    EXPECT_EQ(show(next_fire(cron("0 12 * * *"), noon - 1us, {})), "2024-05-01 12:00");
    EXPECT_EQ(show(next_fire(cron("0 12 * * *"), noon, {})), "2024-05-02 12:00");
}

TEST(CronFire, ADayFieldThatStartsWithAStarNarrowsTheOther) {
    EXPECT_EQ(firings("0 0 */2 * mon", "2024-01-01 00:00", 2), (Times{"2024-01-15 00:00", "2024-01-29 00:00"}));
    EXPECT_EQ(firings("0 0 1-31/2 * mon", "2024-01-06 00:00", 2), (Times{"2024-01-07 00:00", "2024-01-08 00:00"}));
    EXPECT_EQ(firings("0 0 30 2 mon", "2024-01-01 00:00", 1), Times{"2024-02-05 00:00"});
}

TEST(CronFire, FindsRareDaysUpToTheHorizon) {
    EXPECT_EQ(firings("0 0 29 2 *", "2096-03-01 00:00", 1), Times{"2104-02-29 00:00"});
    EXPECT_EQ(firings("0 0 29 2 */7", "2088-03-01 00:00", 1), Times{"2128-02-29 00:00"});
    EXPECT_EQ(firings("@yearly", "9999-06-01 00:00", 1), Times{"never"});
    EXPECT_EQ(show(next_fire(cron("* * * * *"), Instant::max(), {})), "never");
}

// New York went from 02:00 to 03:00 at 07:00 UTC on 10 March 2024, and from 02:00 to 01:00 at 06:00 UTC on 3 November.
TEST(DaylightSaving, SkippedTimesFireOnceAsTheGapEnds) {
    for (const char* text : {"30 2 * * *", "*/10 2 * * *", "0 2,3 * * *"}) {
        const Times times = firings(text, "2024-03-10 00:00", 2, zone("America/New_York"));
        EXPECT_EQ(times[0], "2024-03-10 07:00") << text;
        EXPECT_TRUE(times[1].starts_with("2024-03-11 06:")) << text;
    }
}

TEST(DaylightSaving, RepeatedTimesFireOnce) {
    const TimeZone new_york = zone("America/New_York");
    EXPECT_EQ(firings("30 1 * * *", "2024-11-03 00:00", 2, new_york), (Times{"2024-11-03 05:30", "2024-11-04 06:30"}));
    EXPECT_EQ(firings("30 1 * * *", "2024-11-03 06:10", 1, new_york), Times{"2024-11-04 06:30"});
    EXPECT_EQ(firings("*/30 * * * *", "2024-11-03 05:00", 2, new_york),
              (Times{"2024-11-03 05:30", "2024-11-03 07:00"}));
}

TEST(DaylightSaving, HandlesChangesOfHalfAnHourOfADayAndAtMidnight) {
    EXPECT_EQ(firings("15 2 * * *", "2024-10-05 00:00", 2, zone("Australia/Lord_Howe")),
              (Times{"2024-10-05 15:30", "2024-10-06 15:15"}));
    EXPECT_EQ(firings("0 12 * * *", "2011-12-29 12:00", 3, zone("Pacific/Apia")),
              (Times{"2011-12-29 22:00", "2011-12-30 10:00", "2011-12-30 22:00"}));
    EXPECT_EQ(firings("@daily", "2018-11-03 12:00", 2, zone("America/Sao_Paulo")),
              (Times{"2018-11-04 03:00", "2018-11-05 02:00"}));
}

TEST(NextDue, CronRunsMissedDuringDowntimeFireOnce) {
    Worker worker{{.cadence = cron("@hourly")}, "2024-05-01 09:30"};
    EXPECT_EQ(worker.run_until("2024-05-01 11:30"), (Times{"2024-05-01 10:00", "2024-05-01 11:00"}));
    worker.stay_down_until("2024-05-03 08:20");
    EXPECT_EQ(worker.run_until("2024-05-03 09:30"), (Times{"2024-05-03 08:20", "2024-05-03 09:00"}));
    EXPECT_EQ(worker.next(), "2024-05-03 10:00");
}

TEST(NextDue, AnIntervalCountsFromTheLastRun) {
    Worker worker{{.cadence = Interval{.time = 45min}}, "2024-05-01 09:00"};
    EXPECT_EQ(worker.run_until("2024-05-01 10:30"), (Times{"2024-05-01 09:45", "2024-05-01 10:30"}));
    worker.stay_down_until("2024-05-02 08:07");
    EXPECT_EQ(worker.run_until("2024-05-02 09:00"), (Times{"2024-05-02 08:07", "2024-05-02 08:52"}));
}

TEST(NextDue, AnIntervalWithAStartKeepsItsRhythm) {
    Worker worker{{.cadence = Interval{.time = 1h}, .starts_at = utc("2024-05-01 12:15")}, "2024-05-01 09:00"};
    EXPECT_EQ(worker.run_until("2024-05-01 13:30"), (Times{"2024-05-01 12:15", "2024-05-01 13:15"}));
    worker.stay_down_until("2031-05-02 08:07");
    EXPECT_EQ(worker.run_until("2031-05-02 09:00"), (Times{"2031-05-02 08:07", "2031-05-02 08:15"}));
}

TEST(NextDue, AnIntervalMayBeOneSecond) {
    const Schedule schedule{.cadence = Interval{.time = 1s}, .starts_at = utc("1999-01-01 00:00")};
    const Instant noon = utc("2024-05-01 12:00");
    EXPECT_EQ(next_due(schedule, noon + 3ms, noon + 20ms), noon + 1s);
}

TEST(NextDue, MonthsAndDaysFollowTheZonesCalendar) {
    const Schedule monthly{.cadence = Interval{.months = 1}, .starts_at = utc("2024-01-31 06:00")};
    EXPECT_EQ(Worker(monthly, "2024-02-01 00:00").next(), "2024-02-29 06:00");
    EXPECT_EQ(Worker(monthly, "2024-02-29 06:00").next(), "2024-03-31 06:00");
    const TimeZone new_york = zone("America/New_York");
    EXPECT_EQ(Worker({Interval{.days = 1}, new_york}, "2024-03-09 17:00").next(), "2024-03-10 16:00");
    EXPECT_EQ(Worker({Interval{.time = 24h}, new_york}, "2024-03-09 17:00").next(), "2024-03-10 17:00");
}

TEST(NextDue, TheWindowIncludesBothEnds) {
    const Schedule schedule{cron("@hourly"), {}, utc("2024-05-01 12:00"), utc("2024-05-01 13:00")};
    Worker worker{schedule, "2024-05-01 09:00"};
    EXPECT_EQ(worker.run_until("2024-05-01 18:00"), (Times{"2024-05-01 12:00", "2024-05-01 13:00"}));
    EXPECT_EQ(worker.next(), "never");

    Worker late{schedule, "2024-05-01 09:00"};
    late.stay_down_until("2024-05-01 15:20");
    EXPECT_EQ(late.run_until("2024-05-01 18:00"), Times{"2024-05-01 15:20"});
}

TEST(NextDue, EmptyNegativeAndHugeIntervalsNeverFire) {
    constexpr auto most = std::numeric_limits<std::int32_t>::max();
    for (const Interval interval : {Interval{}, Interval{.days = -1}, Interval{.months = most}, Interval{.days = most},
                                    Interval{.time = chrono::microseconds::max()}}) {
        EXPECT_EQ(Worker({interval}, "2024-05-01 09:00").next(), "never");
    }
}

}  // namespace
}  // namespace helios::schedule
