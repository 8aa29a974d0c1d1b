// One SELECT of a statement, with its simple subqueries merged in, ready to be compared with views.
#pragma once

#include "helios/catalog/view.hpp"
#include "helios/rewrite/join.hpp"
#include "helios/rewrite/outcome.hpp"

namespace helios::rewrite {

// What the query around a block can see of its rows.
enum class Demand : uint8_t { Rows, DistinctRows, AnyRow };

struct Block {
    Query* query;  // opened (pg::open_level); `from` stands in for its join tree
    Join* from;
    bool counts_duplicates;

    bool is_grouped() const;
    RangeTblEntry* table(int index) const { return rt_fetch(index, query->rtable); }
};

bool has_limit(const Query* query);

// Whether the level does no more than join, filter and compute outputs.
bool only_selects(const Query* query);

Outcome<Block> analyze_block(const Query* original, Demand demand);

// The same block with each simple NOT EXISTS as a left join that finds no partner, if it has any.
std::optional<Block> with_anti_joins(const Block& block);

// Appends the view's storage to the range table, with no permission check, and returns its index.
int add_storage(Query* query, const catalog::View& view);

// The view that the entry was expanded from, or null.
const catalog::View* view_named_by(const RangeTblEntry* entry);

// Whether the entry reads a view's stored rows together with its pending changes.
bool is_real_time_view(const RangeTblEntry* entry);

}  // namespace helios::rewrite
