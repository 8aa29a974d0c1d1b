// What a view or a block asks of one table, in a form that is quick to compare.
#pragma once

#include "helios/catalog/view.hpp"
#include "helios/rewrite/exprs.hpp"

namespace helios::rewrite {

// One bit for each column; a wide table's share them.
using ColumnSet = uint64;

struct Use {
    List* conditions = NIL;  // their Vars are numbered 1
    ColumnSet restricted = 0;
    ColumnSet columns = 0;

    // A hash of each column that is fixed, with its constant.
    Vec<uint32> keys() const;
};

Use use_of(int table, const Exprs& quals, const void* outputs);

// The key of views that require nothing in particular.
inline constexpr uint32 kAnyQuery = 0;

struct Summary {
    uint32 key = kAnyQuery;  // one of Use::keys(), or the fingerprint of a view that answers only its own query
    bool is_one_query = false;
    bool grouped = false;
    ColumnSet restricted = 0;
    ColumnSet columns = 0;
};

// Shared between backends, so that each need not analyze every view of a table.
Summary summary_of(const catalog::View& view, Oid table);

// Analyzes the view, if this backend has not yet.
List* conditions_of(const catalog::View& view, Oid table);

void install_summaries();

}  // namespace helios::rewrite
