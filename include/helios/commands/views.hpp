// Creating, changing and dropping views, for the functions and the statements alike.
#pragma once

#include "helios/delta/program.hpp"

namespace helios::commands {

// One SELECT, analyzed and not yet rewritten. Raises an error for anything else.
Query* parse_definition(const char* text);
void check_definition(Query* query);

// Analyzes a definition as a view with these options and the current user as owner would.
delta::Program* analyze_definition(const Query* query);

Oid create_view(RangeVar* name, Query* query, const Vec<catalog::Option>& options, bool with_data);
void alter_view(Oid view, const Vec<catalog::Option>& options);
void drop_view(Oid view, bool cascade);

// Drops what belonged to a view whose own relation is gone.
void drop_remains(const catalog::View& view);

// Adds a view from a dump to the list of views, with the options in its security label.
void register_restored_view(Oid view, const char* label);

void require_owner(Oid view);
void require_maintainer(Oid view);

// The statements that would create the indexes which upkeep lacks.
Vec<const char*> missing_indexes(const delta::Program& program);

// Acts on the changes to the catalogs that this transaction has made since the last call.
void react_to_ddl();
void note_type_change();
void install_ddl_hooks();
void install_utility_hook();

inline constexpr const char* kLabelProvider = "helios";

}  // namespace helios::commands
