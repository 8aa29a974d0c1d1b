// Any text is refused with a cause, or is a schedule that fires.
#include "fuzz.hpp"
#include "helios/schedule/cron.hpp"

int main() {
    using namespace helios::schedule;  // NOLINT(google-build-using-namespace)
    const Instant start = std::chrono::sys_days{std::chrono::year{2024} / 3 / 1};
    return fuzz::run(
        {"* * * * *", "*/15 9-17 * * mon-fri", "0,30 0-23/2 29 feb 0-7", "5/20 1 1,31 JAN-dec *", "@daily"},
        [&](std::string_view text) {
            looks_like_cron(text);
            const auto parsed = parse_cron(text);
            const auto* cron = std::get_if<Cron>(&parsed);
            const bool is_sound = cron ? next_fire(*cron, start, {}) > start
                                       : !std::string(std::get<CronError>(parsed).cause.data()).empty();
            if (!is_sound) std::abort();
            return cron != nullptr;
        });
}
