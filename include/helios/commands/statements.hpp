// The standard statements on materialized views and their indexes. Most go on to the server, aimed at the ordinary
// view that users name or at its storage.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::commands {

// Hands a statement to the server.
using PassOn = Fn<void(Node*)>;

inline Oid relation_named(const RangeVar* name) { return name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid; }
inline const catalog::View* view_named(const RangeVar* name) { return catalog::find_view(relation_named(name)); }
inline RangeVar* as_name(const void* parts) { return makeRangeVarFromNameList(castNode(List, as_node(parts))); }

// Runs a statement that is about a view or one of its indexes, and returns false if it is about neither.
// `statement` is not changed. The three that follow do the same for some kinds of statement.
bool run_view_statement(const Node* statement, const char* text, bool is_top_level, QueryCompletion* completion,
                        PassOn pass_on);
bool run_alteration(const AlterTableStmt* statement, PassOn pass_on);
bool run_index_creation(const IndexStmt* statement, const char* text, PassOn pass_on);
bool run_aimed(const Node* statement, PassOn pass_on);

// Does for `work`, which returns the view, what the server does around the statements that it runs itself.
void as_ddl(const Node* statement, Fn<Oid()> work);

// Whether any of a list of storage parameters is a helios option.
bool has_our_option(const List* parameters);

// Moves our options out of a list of storage parameters, and returns the rest.
List* take_options(const List* parameters, bool resets, Vec<catalog::Option>& options);

// Whether the command says how rows are stored, and not what they are.
bool is_about_storage(const AlterTableCmd* command);

// The storage has more columns than the view.
void require_column(Oid view, const char* name);

// Users take a view's indexes to be in its schema, so the two share their names, which the server cannot know.
// Returns false if the statement is to be skipped.
bool claim_index_name(const char* name, Oid schema, bool is_for_view, bool if_not_exists);

// The index that users mean by a name for which the server would find none.
Oid index_named(const RangeVar* name);

// Lets the statement, if it is from a dump, register its view.
void provide_labels_for(const SecLabelStmt* statement);

void install_utility_hook();

}  // namespace helios::commands
