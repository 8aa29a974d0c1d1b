// The settings of query rewriting.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::rewrite {

enum Policy : int { kOff, kOn, kForce };

struct Settings {
    int policy = kOn;
    int min_cost_savings_percent = 10;
    int max_views_to_consider = 20;
    int max_rewrite_views = 500;
    bool partial_matching = true;
    bool view_composition = true;
    bool cache = true;
    int cache_limit = 10000;
    int cache_timeout = SECS_PER_DAY;
};

extern Settings settings;

// Whether helios.rewrite allows rewriting, and whether it says to ignore cost.
inline bool is_enabled() { return settings.policy != kOff; }
inline bool is_forced() { return settings.policy == kForce; }

void define_settings();

}  // namespace helios::rewrite
