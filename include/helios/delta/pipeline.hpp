// Filters and expressions over a single table or buffer, computed with no plan.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::delta {

// Expressions are as pg::Evaluator takes them.
struct Pipeline {
    ir::Rel* source;

    // Over the source's row: the conditions that cannot raise an error, and the columns that the rest reads.
    Exprs screens;
    Exprs kept;

    // Over the kept columns.
    Exprs conditions;
    Exprs outputs;

    // Null if there is more to `result` than that.
    static const Pipeline* of(const ir::Result& result);

    // Whether different kept rows give different outputs.
    bool keeps_rows_apart() const;
    bool may_fail() const;

    // With `nets`, rows that cancel each other are dropped before any expression can fail on them.
    void run(Fn<void(ChangeSink)> rows, bool nets, ChangeSink sink) const;
};

// Expressions over columns, as pg::Evaluator takes them over a row of those columns.
Exprs over_row(const Exprs& exprs, const Exprs& columns);

// An expression with the same value that is quicker to compute, if it is a time bucket.
Expr* with_quick_bucket(Expr* expr);

bool has_subquery(const Exprs& exprs);

}  // namespace helios::delta
