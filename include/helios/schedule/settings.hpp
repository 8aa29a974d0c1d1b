// The settings of background refreshes.
#pragma once

namespace helios::schedule {

inline constexpr int kMaxWorkers = 128;

// Times are in seconds.
struct Settings {
    int max_concurrent_refreshes = 4;
    int max_retries = 3;
    double retry_delay = 60;
    double refresh_timeout = 3600;
    double min_refresh_interval = 10;
};

extern Settings settings;
void define_settings();

}  // namespace helios::schedule
