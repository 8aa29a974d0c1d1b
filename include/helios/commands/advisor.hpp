// helios.recommend_views(): from a workload to needs, from needs to designs, and from designs to estimates.
#pragma once

#include "helios/rewrite/block.hpp"

namespace helios::commands {

struct Statement {
    const char* text;
    double calls;
    Oid role;
    Query* query = nullptr;
    Cost cost = 0;
};

// Statements that no view answers yet. One that cannot be used is an error only where the caller named it.
Vec<const Statement*> given_workload(ArrayType* texts);
Vec<const Statement*> recorded_workload();

// Runs `work` with the rights of whoever ran the statement, since planning it may call its functions.
void as_author(const Statement& statement, Fn<void()> work);

// What a view must hold to answer one grouping block. Tables are numbered in the order of their OIDs.
struct Need {
    const Statement* statement;
    Cost cost;  // of the block as it is
    Query* tables;
    rewrite::Join* from;  // its own conditions are those that could be the view's too
    Exprs keys;
    Exprs aggregates;
};

Vec<const Need*> needs_of(const Statement& statement);

// Adds the keys that let a grouped view test a condition.
void add_keys_for(Expr* condition, const Query* tables, Exprs& keys);

// A view that meets several needs.
struct Design {
    Vec<const Need*> needs;
    const char* name;
    const char* definition;
    int width;  // columns

    // Set by estimate().
    double rows = 0;
    double bytes = 0;
    Cost saving = 0;
    Cost write_cost = 0;
};

// Nothing if the needs are of different joins.
std::optional<Design> design_for(const Vec<const Need*>& needs);

// Adds to `taken` a name like `wanted` that is not yet among them.
const char* unused_name(const char* wanted, Vec<const char*>& taken, bool is_relation);

// False if the view could not be maintained incrementally, or would not pay for one of its needs.
bool estimate(Design& design);

// What maintaining the view would have cost for the updates and deletes that the server has counted.
Cost cost_of_counted_writes(const Design& design);

}  // namespace helios::commands
