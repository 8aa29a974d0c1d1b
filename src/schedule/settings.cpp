#include "helios/schedule/settings.hpp"

#include "helios/pg/memory.hpp"

namespace helios::schedule {
namespace {

void define_duration(const char* name, const char* description, double* seconds) {
    constexpr double kLongest = INT_MAX / 1000;  // NOLINT(bugprone-integer-division): what a timer can hold
    DefineCustomRealVariable(name, description, nullptr, seconds, *seconds, 0, kLongest, PGC_SUSET, GUC_UNIT_S, nullptr,
                             nullptr, nullptr);
}

}  // namespace

Settings settings;

void define_settings() {
    DefineCustomIntVariable("helios.max_concurrent_refreshes", "The most workers that run at once, in all databases.",
                            "Zero turns background refreshes off.", &settings.max_concurrent_refreshes,
                            settings.max_concurrent_refreshes, 0, kMaxWorkers, PGC_SIGHUP, 0, nullptr, nullptr,
                            nullptr);
    DefineCustomIntVariable("helios.max_retries", "How often a failed refresh is retried when nothing else happens.",
                            nullptr, &settings.max_retries, settings.max_retries, 0, INT_MAX, PGC_SUSET, 0, nullptr,
                            nullptr, nullptr);
    define_duration("helios.retry_delay", "The wait before a failed refresh is retried, doubled for each retry.",
                    &settings.retry_delay);
    define_duration("helios.refresh_timeout", "The longest that a background refresh may take; zero for no limit.",
                    &settings.refresh_timeout);
    define_duration("helios.min_refresh_interval", "The least time between full refreshes that commits trigger.",
                    &settings.min_refresh_interval);
}

}  // namespace helios::schedule
