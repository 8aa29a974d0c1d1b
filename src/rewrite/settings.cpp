#include "helios/rewrite/settings.hpp"

namespace helios::rewrite {

Settings settings;

namespace {

constexpr std::array<config_enum_entry, 10> kPolicies = {{{"off", kOff, false},
                                                          {"on", kOn, false},
                                                          {"force", kForce, false},
                                                          {"false", kOff, true},
                                                          {"true", kOn, true},
                                                          {"no", kOff, true},
                                                          {"yes", kOn, true},
                                                          {"0", kOff, true},
                                                          {"1", kOn, true},
                                                          {nullptr, 0, false}}};

void define_switch(const char* name, const char* description, bool& value) {
    DefineCustomBoolVariable(name, description, nullptr, &value, value, PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr,
                             nullptr);
}

void define_number(const char* name, const char* description, int& value, int most, int flags = 0) {
    DefineCustomIntVariable(name, description, nullptr, &value, value, 0, most, PGC_USERSET, flags, nullptr, nullptr,
                            nullptr);
}

}  // namespace

void define_settings() {
    DefineCustomEnumVariable("helios.rewrite", "Lets queries on tables read views instead.",
                             "\"force\" ignores cost, but never correctness.", &settings.policy, settings.policy,
                             kPolicies.data(), PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr, nullptr);
    define_number("helios.min_cost_savings_percent", "Share of a plan's estimated cost that a rewrite must save.",
                  settings.min_cost_savings_percent, 100, GUC_EXPLAIN);
    define_number("helios.max_views_to_consider", "Views that are fully matched against each query block.",
                  settings.max_views_to_consider, INT_MAX, GUC_EXPLAIN);
    define_number("helios.max_rewrite_views", "Views of a database that take part in rewriting, oldest first.",
                  settings.max_rewrite_views, INT_MAX, GUC_EXPLAIN);
    define_switch("helios.partial_matching", "Lets a view answer part of a query.", settings.partial_matching);
    define_switch("helios.view_composition", "Lets one query read several views.", settings.view_composition);
    define_switch("helios.rewrite_cache", "Remembers the outcome of matching for repeated queries.", settings.cache);
    define_number("helios.rewrite_cache_limit", "Queries that a session's rewrite cache holds.", settings.cache_limit,
                  INT_MAX);
    define_number("helios.rewrite_cache_timeout", "Age at which an entry of the rewrite cache expires.",
                  settings.cache_timeout, INT_MAX, GUC_UNIT_S);
}

}  // namespace helios::rewrite
