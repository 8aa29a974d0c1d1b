// Finding the cheapest way to answer a statement from views.
#pragma once

#include "helios/rewrite/premises.hpp"

namespace helios::rewrite {

// A statement that gives the same result as the original, provided that its views are fresh.
struct Rewrite {
    // Reads each view's storage as a plain table (pg::add_trusted_table), and keeps the checks on all else.
    Query* query;
    PlannedStmt* plan;
    Vec<Oid> views;
    Premises premises;
    Cost cost_saved;
};

struct Planning {
    int cursor_options;
    ParamListInfo parameters;

    // Plans a copy of a query as the original is planned.
    Fn<PlannedStmt*(const Query*)> plan;

    Cost cost_of_testing(const Premises& premises) const;
};

// Why no view may be used for the statement, whichever there are, or null.
const char* why_never_rewritten(const Query* query);

// Whether the query finds one row by a unique key, which no view can do better.
bool is_key_lookup(const Query* query);

// A quick test that changes nothing: whether choose() could find anything.
bool is_worth_matching(const Query* query);

// `original` is the plan of `query`, which the current user may run. `query` may be changed.
std::optional<Rewrite> choose(Query* query, const PlannedStmt* original, const Planning& planning);

}  // namespace helios::rewrite
