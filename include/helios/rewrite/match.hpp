// Matching a block with a select-project-join-group view, stage by stage.
#pragma once

#include "helios/delta/program.hpp"
#include "helios/rewrite/block.hpp"
#include "helios/rewrite/facts.hpp"
#include "helios/rewrite/premises.hpp"

namespace helios::rewrite {

// A query that can stand in for a block.
struct Alternative {
    Query* query;
    const char* strategy;
    Premises premises = {};
    bool reads_tables_too = false;  // for rows that the view lacks
};

inline constexpr const char* kOtherTables = "the query does not read all of the rows of any table that the view reads";

// Bounds the work of matching one statement, counted in the nodes of the trees that are compared.
struct Budget {
    int64 left;

    bool spend(int64 nodes) { return (left -= nodes) + nodes > 0; }
};

inline constexpr const char* kOverBudget = "the statement is too large for all of its views to be tried";

// With `may_split`, the tables may supply the rows that the view lacks.
Outcome<Alternative> match_shape(const Block& block, const catalog::View& view, const delta::Program& program,
                                 bool may_split, Budget& budget);

// A stored value, and the expression over the block's tables that it is.
struct Offer {
    Expr* expr;
    Expr* column;

    // Set for a group key whose rows are only equal by this operator, so that the column holds one spelling of many.
    Oid loose_equality = InvalidOid;
};

struct Contents {
    bool grouped = false;
    Vec<ir::Key> keys = {};
    Vec<Offer> offers = {};
};

// A view as it applies to one block: its tables have the block's numbers.
struct Instance {
    List* range_table;  // the block's, then the storage, then the tables that only the view has
    int storage;
    Join* from;
    Contents contents;

    // Conditions on the storage that leave the rows which `from` describes.
    Exprs filters = {};

    // The tables whose writes are captured, and the foreign keys between them that the description rests on.
    Vec<Oid> watched = {};
    Vec<Oid> foreign_keys = {};

    Reason reason(const char* text, const void* subject) const { return {text, subject, range_table}; }
};

// 1. tables.cpp. For each table that the view scans, the block's number for it, or 0.
using Pairing = Vec<int>;
Vec<Pairing> pair_tables(const Block& block, const delta::Shape& shape);
Outcome<Instance> instantiate(const Block& block, const catalog::View& view, const delta::Program& program,
                              const Pairing& pairing);
Offer make_offer(const Contents& contents, Expr* expr, Expr* column);

// 2. outer_joins.cpp. Keeps only those rows of the view's outer joins that the block can use.
void narrow_outer_joins(const Block& block, const Facts& facts, Instance& view);

// 3. extra_tables.cpp. Takes the tables that only the view has out of its description.
Reason remove_extra_tables(Instance& view);

// Makes inner one left join to any of `tables` that a foreign key always gives a partner. False if there is none.
bool tighten_left_join(Instance& view, Join& join, const Vec<int>& tables);

// 4. outer_joins.cpp. Returns the block's FROM clause without what the view covers.
Outcome<Join*> align_joins(const Block& block, Instance& view);

// The view as the rest of the block sees it, if it stands within `side`, the optional side of a left join.
Instance as_optional(const Block& block, const Instance& view, const Join& side);

// 5. subsumption.cpp. Sorts the view's conditions that the block does not imply.
struct Subsumption {
    Exprs preconditions;  // the block implies them whenever these hold at execution
    Exprs unproven;
};
Subsumption subsume(const Block& block, const Facts& facts, const Instance& view);

// 6. mapper.cpp computes the remaining conditions and the outputs from stored columns.
class Mapper;

// 7. grouping.cpp. Rewrites the outputs and HAVING of `query`, a copy of the block's. Returns the strategy.
struct Grain {
    bool is_same;     // each group of the block has at most one row to draw on
    bool is_one_row;  // and, having no keys, exactly one
};
Outcome<const char*> compute_outputs(const Block& block, Mapper& mapper, Grain grain, Query* query, Exprs& quals);

// 8. split.cpp. Divides the block's rows between the view and the tables.
struct Split {
    Exprs covered;     // selects the rows that the view answers for
    Exprs superseded;  // the block's conditions that `covered` implies
    Exprs remainder;   // one of these holds for each of the other rows
    Exprs preconditions;
};
void add_group_key(Query* query, TargetEntry* target, const ir::Key& key);
void split_by_conditions(const Facts& facts, const Exprs& conditions, Split& split);
Outcome<Alternative> unite(const Block& block, const Split& split, Fn<Outcome<Alternative>(const Block&)> match_part);

}  // namespace helios::rewrite
