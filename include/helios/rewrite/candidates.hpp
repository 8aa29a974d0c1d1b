// Which views are worth comparing with a query block.
#pragma once

#include "helios/delta/program.hpp"
#include "helios/rewrite/block.hpp"

namespace helios::rewrite {

// The tables and real-time views that a query reads, at any depth. The target of a write is not one.
Vec<Oid> tables_read(const Query* query);

// At most helios.max_views_to_consider views, the most promising first. `block` is null if the query has none.
Vec<const catalog::View*> candidates_for(const Query* query, const Block* block);

// Why the view's options keep it from rewriting.
Reason why_excluded(const catalog::View& view);

// Why the view's stored rows may not answer the current role, or null.
const char* why_untrusted(const catalog::View& view, const delta::Program& program);
bool may_execute_all(const delta::Program& program);

// A copy of the query with definitions in place of the real-time views that `view` is built on. Null if it has none.
Query* in_terms_of_tables(const Query* query, const catalog::View& view);

// The program of a view that this session can read in place of tables now. Locks what matching will look at.
Outcome<const delta::Program*> usable_program(const catalog::View& view);

}  // namespace helios::rewrite
