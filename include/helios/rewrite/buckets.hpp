// Stored times that are rounded down, such as date_trunc('day', at), and what they can tell about the exact time.
#pragma once

#include "helios/rewrite/match.hpp"
#include "helios/rewrite/periods.hpp"

namespace helios::rewrite {

// A range of times in which a column of the storage must have no value.
struct Gap {
    Expr* column;
    Stretch times;
};

// What a rewrite needs for the gaps of those rows that pass `quals`. The storage is entry `index` of the range table.
Premises premises_of(const Vec<Gap>& gaps, const Exprs& quals, List* range_table, int index);

class Bucket {
public:
    // The ways to read a stored value as a rounded time.
    static Vec<Bucket> of(const Offer& offer);

    // The exact time.
    Expr* source() const { return source_; }

    // A coarser rounding of the time, or a bound on it at the edge of a bucket. Null for other expressions.
    Expr* compute(Expr* expr, Exprs& preconditions, Vec<Gap>& gaps) const;

    // If `qual` bounds the time anywhere, gives the whole buckets within the bound to the view.
    bool split(const Facts& facts, Expr* qual, Split& split) const;

private:
    struct Bound {
        Expr* edge;  // the first time above the bound, or if not exact, one that is safely within it
        bool is_lower;
        bool is_exact;
    };

    Bucket(const Offer& offer, const Rounding& rounding);

    bool determines(Rounding wanted) const;
    std::optional<Bound> bound_in(const Expr* qual) const;
    Bound bound_of(const Comparison& test) const;
    bool require_regular(Expr* edge, Exprs& preconditions) const;
    Expr* bucket_of(Expr* time) const;
    Expr* moved(Expr* time, int steps) const;

    Expr* expr_;
    Expr* column_;
    Rounding rounding_;
    Expr* source_;
    Expr* sample_;  // a time within the stored bucket, of the source's type
};

}  // namespace helios::rewrite
