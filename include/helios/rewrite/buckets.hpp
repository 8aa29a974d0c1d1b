// Stored times that are rounded down, such as date_trunc('day', at), and what they can tell about the exact time.
#pragma once

#include "helios/rewrite/match.hpp"

namespace helios::rewrite {

// Periods that divide the time line: a fixed length counted from an origin, or a number of calendar months.
struct Period {
    int64 length = 0;  // microseconds
    int64 origin = 0;
    int months = 0;
    bool is_local = false;  // on the clock of the session's time zone

    // Whether each of these periods lies within one of the others.
    bool divides(const Period& other) const;
};

class Bucket {
public:
    static std::optional<Bucket> of(const Offer& offer);

    // The exact time.
    Expr* source() const { return source_; }

    // A coarser rounding of the time, or a bound on it at the edge of a bucket. Null for other expressions.
    Expr* compute(Expr* expr, Exprs& preconditions) const;

    // If `qual` bounds the time anywhere, gives the whole buckets within the bound to the view.
    bool split(const Facts& facts, Expr* qual, Split& split) const;

private:
    struct Bound {
        Expr* edge;  // the first time above the bound
        bool is_lower;
    };

    std::optional<Bound> bound_in(const Expr* qual) const;
    Expr* bucket_of(Expr* time) const;
    Expr* moved(Expr* time, int steps) const;

    Expr* expr_;
    Expr* column_;
    Expr* source_;
    Period period_;
};

}  // namespace helios::rewrite
