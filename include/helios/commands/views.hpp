// Creating, changing and dropping views, for the functions and the statements alike.
#pragma once

#include "helios/commands/ddl.hpp"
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

// Adds a view from a dump to the list of views, with the options in its security label.
void register_restored_view(Oid view, const char* label);

void require_owner(Oid view);
void require_maintainer(Oid view);

// The stored rows that the active snapshot sees.
int64 count_rows(const catalog::View& view);

// Gives what is behind the view the names that it and its columns now have.
void follow_names(Oid oid);

// Runs a statement that is about a view or one of its indexes. Returns false if it is about neither.
// `pass_on` hands a statement to the server. `statement` is not changed.
bool run_view_statement(const Node* statement, const char* text, bool is_top_level, QueryCompletion* completion,
                        Fn<void(Node*)> pass_on);
void refuse_writing(Oid relid);

void install_utility_hook();

}  // namespace helios::commands
