// Creating, changing and dropping views, for the functions and the statements alike.
#pragma once

#include "helios/commands/definition.hpp"
#include "helios/storage/tuning.hpp"

namespace helios::commands {

// The options `given` may include with_data. With `may_commit`, the view is filled in a second transaction.
Oid create_view(RangeVar* name, Query* query, Vec<catalog::Option> given, const storage::Placement& placement = {},
                bool may_commit = false);
void fill_after_commit(Oid view);

// Without a `query`, the view keeps its own.
void alter_view(Oid oid, const Vec<catalog::Option>& given, Query* query = nullptr);
void adopt_view(Oid oid, const Vec<catalog::Option>& given);
void drop_view(Oid view, bool cascade);

// Drops what belonged to a view whose own relation is gone.
void drop_remains(const catalog::View& view);

void require_owner(Oid view);
void require_maintainer(Oid view);

// The server checks the relation that a statement names, but a query on a view has only its stores open.
void require_unused(const catalog::View& view, const char* command);

// The stored rows that the active snapshot sees.
int64 count_rows(const catalog::View& view);

// A free name for one of the relations behind a view.
const char* internal_name(const char* view, const char* kind);

// Gives what is behind the view the names that it and its columns now have.
void follow_names(Oid oid);

}  // namespace helios::commands
