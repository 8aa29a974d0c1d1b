// Finding the cheapest way to answer a statement from views.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::rewrite {

// A statement that gives the same result as the original, provided that its views are fresh.
struct Rewrite {
    // Reads each view's storage as a plain table (pg::add_trusted_table), and keeps the checks on all else.
    Query* query;
    PlannedStmt* plan;
    Vec<Oid> views;

    // What must hold for the statement's parameters at execution, or null. Has no Vars.
    Expr* precondition;
    Cost cost_saved;
};

struct Planning {
    int cursor_options;
    ParamListInfo parameters;

    // Plans a copy of a query as the original is planned.
    Fn<PlannedStmt*(const Query*)> plan;
};

// Whether the query finds one row by a unique key, which no view can do better.
bool is_key_lookup(const Query* query);

// The planner inlines SQL functions in FROM only after its hook, which must see what they read.
void inline_functions(Query* query, PlannerGlobal* dependencies);

// A quick test that changes nothing: whether choose() could find anything.
bool is_worth_matching(Query* query);

// `original` is the plan of `query`, which the current user may run. `query` may be changed.
std::optional<Rewrite> choose(Query* query, const PlannedStmt* original, const Planning& planning);

// The guard calls this for each execution that reads the views.
void count_use(std::span<const Oid> views, Cost cost_saved);

// Whether helios.rewrite allows rewriting, and whether it says to ignore cost.
bool is_enabled();
bool is_forced();

// Defines the settings and shared memory of matching. Called while the library is preloaded.
void install_matching();

}  // namespace helios::rewrite
