// The ways to answer one block of a statement.
#pragma once

#include "helios/rewrite/match.hpp"
#include "helios/rewrite/search.hpp"

namespace helios::rewrite {

struct Option {
    Alternative alternative;
    Vec<Oid> views;
    const char* rule = nullptr;

    // Set by the search: the whole statement's plan, and its cost with that of pending changes.
    PlannedStmt* plan = nullptr;
    Cost rank = 0;
};

// What a search has done so far.
struct History {
    Vec<Oid> named;  // the tables of the statement as it was given
    Vec<Verdict>* verdicts;
    Budget budget;
    Vec<Oid> views = {};
    Vec<const char*> rules = {};
    Finding finding = {};
};

// Notes in `history` why the other candidates fail, and what that depends on.
Vec<Option> options_for(const Query* query, Demand demand, bool may_split, History& history);

}  // namespace helios::rewrite
