// Expressions that have one value throughout each hour, day or month of some clock.
#pragma once

#include "helios/rewrite/exprs.hpp"

namespace helios::rewrite {

// Periods that divide the time line: a fixed length counted from an origin, or a number of calendar months.
struct Period {
    int64 length = 0;  // microseconds
    int64 origin = 0;
    int months = 0;
    const pg_tz* zone = nullptr;  // whose clock the periods follow; null if the time is taken as it is

    // Whether each of these periods lies within one of the others.
    bool divides(const Period& other) const;

    // On a clock that is never changed.
    int64 longest() const;
};

// The days of a time's type, which for a timestamptz are those of the session's time zone.
Period days_of(const Expr* time);

Expr* without_date_cast(Expr* time);

struct Rounding {
    Expr* argument;
    Period period;
    bool keeps_order;         // unlike extract(), which wraps around
    bool reads_zone = false;  // that of the session
};

std::optional<Rounding> rounding_in(const Expr* expr);

// A rounding of `time AT TIME ZONE 'name'`, as one of the time itself.
std::optional<Rounding> before_zone_shift(const Rounding& rounding);

// The times around a zone's irregular changes of the clocks, where rounding may not keep their order or their day.
struct Stretch {
    TimestampTz from;
    TimestampTz to;  // DT_NOEND if such changes recur for ever
};

// It has room for one whole period on either side.
std::optional<Stretch> irregular_stretch(const Period& period);
// Whether there is an end to that stretch.
bool has_regular_clock(const Period& period);
bool has_fixed_offset(const pg_tz* zone);

}  // namespace helios::rewrite
