// What a rewrite takes for granted, and the guard therefore tests at each execution.
#pragma once

#include "helios/pg/statement.hpp"

namespace helios::rewrite {

struct Premises {
    Exprs preconditions = {};    // on the statement's parameters, the time and settings; they have no Vars
    Vec<Query*> probes = {};     // each reads one view's storage, and must find no row
    Vec<Oid> foreign_keys = {};  // every row must have its partner

    void add(const Premises& more);
};

// Adds a condition on statement constants, unless it is always true. False if it is false at present.
bool require(Expr* condition, Exprs& preconditions);

// An error counts as a failed test.
bool all_hold(const Exprs& preconditions, ParamListInfo parameters);

// Null if the probe, whose query is changed, finds no row; `if_found` if it does; another reason if it raises an error.
const char* run_probe(const pg::Statement& probe, Snapshot snapshot, const char* if_found);

}  // namespace helios::rewrite
