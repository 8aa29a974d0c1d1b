// Computes one aggregate of a block from the rows of a grouped view. Each function gives null where it cannot.
#pragma once

#include "helios/rewrite/mapper.hpp"
#include "helios/rewrite/terms.hpp"

namespace helios::rewrite {

bool is_exact_sum(const Aggref* part);

// The same primitive aggregate of another value, without FILTER. An exact sum may be of any exact number.
Aggref* with_argument(const Aggref* part, Expr* argument);

class Aggregator {
public:
    Aggregator(const Block& block, Mapper& mapper, Grain grain) : query_(block.query), mapper_(mapper), grain_(grain) {}

    // For a group that is one stored row.
    Expr* read(const Aggref* call) const;

    // For a group of any number of stored rows.
    Expr* regroup(const Aggref* call);

private:
    Expr* stored(const Aggref* call) const;
    Expr* combine(Aggref* part);
    Expr* merge(const Aggref* call, Expr* value, Expr* filter) const;
    Expr* over_distinct(const Aggref* call);

    // The primitive aggregate `part` of `argument`, over the rows behind one stored row. Exact sums are numeric.
    Expr* within_group(const Aggref* part, Expr* argument);
    Expr* of_key(const Aggref* part, Expr* argument);
    Expr* of_cases(const Aggref* part, const CaseExpr* argument);
    Expr* of_default(const Aggref* part, const CoalesceExpr* argument);
    Expr* of_terms(const Aggref* part, const Vec<Term>& terms);
    Expr* of_product(const Aggref* part, const Exprs& factors);
    bool is_key(Expr* value);

    const Query* query_;
    Mapper& mapper_;
    Grain grain_;
};

}  // namespace helios::rewrite
