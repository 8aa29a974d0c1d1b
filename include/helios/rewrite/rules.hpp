// Equivalences between queries that a user has declared.
#pragma once

#include "helios/rewrite/outcome.hpp"

namespace helios::rewrite {

// Kept as text, which is what survives a dump, with the search path that gives its names their meaning.
struct Rule {
    Oid holder;  // plans that depend on this relation are dropped with the rule
    const char* name;
    const char* pattern;
    const char* replacement;
    const char* search_path;
    Vec<Oid> pattern_tables;
    Vec<Oid> replacement_tables;
};

// The rules whose patterns read nothing but these tables. They stay readable until the transaction ends.
Vec<const Rule*> rules_on(const Vec<Oid>& tables);

struct ParsedRule {
    Query* pattern;
    Query* replacement;
};

// Raises an error unless both are queries, with the same column types.
ParsedRule parse_rule(const char* pattern, const char* replacement);

struct Application {
    Query* query;
    Vec<Oid> views;
};

inline constexpr const char* kOtherQuery = "the query is not the rule's pattern";

// `named` are the tables of the whole statement.
Outcome<Application> apply_rule(const Rule& rule, const Query* block, const Vec<Oid>& named);

// One SELECT, analyzed and rewritten, in which the types of $1, $2, ... are inferred into `parameter_types`.
Query* parse_select(const char* text, const char* what, Vec<Oid>& parameter_types, bool allows_insert = false);

}  // namespace helios::rewrite
