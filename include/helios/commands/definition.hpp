// A view's query: reading it, checking it, and saying how it would be maintained.
#pragma once

#include "helios/delta/program.hpp"

namespace helios::commands {

// One SELECT, analyzed and not yet rewritten. Raises an error for anything else.
Query* parse_definition(const char* text);
void check_definition(Query* query);
Vec<const char*> column_names(const Query* query);

// Raise an error for a query that is beyond what a view may have.
void check_length(size_t bytes);
void check_limits(const Query* query);

// Raises an error if `definition`, which is or is to become that of `view`, reads it at any depth.
void refuse_cycle(Oid view, Oid definition);

// Analyzes a definition as a view with the current user as its owner would.
delta::Program* analyze_definition(const Query* query, const catalog::Options& options = {});

// Raises an error if the options ask for a method that the program does not have.
void check_method(const catalog::Options& options, const delta::Program& program);

// Says in a notice why the view is recomputed, or which indexes its upkeep lacks.
void tell_what_matters(const char* name, const catalog::Options& options, const delta::Program& program);

}  // namespace helios::commands
