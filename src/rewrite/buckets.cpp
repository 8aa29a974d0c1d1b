// Rules: a function of a time that is constant within each bucket can be applied to the bucket instead. Rounding
// down keeps order, so `time >= edge` is `bucket >= bucket(edge)` if a new bucket begins at the edge. If none does,
// the buckets beyond the edge's own are still wholly inside the range.
#include "helios/rewrite/buckets.hpp"

extern "C" {
#include "parser/scansup.h"
#include "utils/datetime.h"
}

namespace helios::rewrite {
namespace {

// 2000-01-03, the first Monday of the server's epoch.
constexpr int64 kMonday = 2 * USECS_PER_DAY;
constexpr int kLongestMonth = 31;

struct Rounding {
    Expr* argument;
    Period period;
    bool keeps_order;  // unlike extract(), which wraps around
};

std::optional<Period> period_of_unit(const Expr* name, bool is_field) {
    const Const* unit = AS(Const, name);
    if (unit == nullptr || unit->constisnull) return std::nullopt;
    const char* spelling = TextDatumGetCString(unit->constvalue);
    char* lower_case = downcase_truncate_identifier(spelling, static_cast<int>(strlen(spelling)), false);
    int field = 0;
    int kind = DecodeUnits(0, lower_case, &field);
    if (kind == UNKNOWN_FIELD) kind = DecodeSpecial(0, lower_case, &field);
    if (kind != UNITS) return std::nullopt;
    switch (field) {
        case DTK_SECOND:
            return is_field ? std::nullopt : std::optional(Period{.length = USECS_PER_SEC});
        case DTK_MINUTE:
            return Period{.length = USECS_PER_MINUTE};
        case DTK_HOUR:
            return Period{.length = USECS_PER_HOUR};
        case DTK_DAY:
        case DTK_DOW:
        case DTK_ISODOW:
        case DTK_DOY:
            return Period{.length = USECS_PER_DAY};
        case DTK_WEEK:
        case DTK_ISOYEAR:
            return Period{.length = 7 * USECS_PER_DAY, .origin = kMonday};
        case DTK_MONTH:
            return Period{.months = 1};
        case DTK_QUARTER:
            return Period{.months = 3};
        case DTK_YEAR:
            return Period{.months = MONTHS_PER_YEAR};
        default:
            return std::nullopt;
    }
}

std::optional<Period> period_of_bins(const Expr* stride, const Expr* origin) {
    const Const* length = AS(Const, stride);
    const Const* start = AS(Const, origin);
    if (length == nullptr || start == nullptr || length->constisnull || start->constisnull) return std::nullopt;
    const Interval* interval = DatumGetIntervalP(length->constvalue);
    const Timestamp first = DatumGetTimestamp(start->constvalue);
    const double micros = static_cast<double>(interval->day) * USECS_PER_DAY + static_cast<double>(interval->time);
    if (interval->month != 0 || micros < 1 || micros > 1e15 || TIMESTAMP_NOT_FINITE(first)) return std::nullopt;
    const int64 exact = interval->day * USECS_PER_DAY + interval->time;
    return Period{.length = exact, .origin = first % exact};
}

std::optional<Rounding> rounding_in(const Expr* expr) {
    const auto* call = AS(FuncExpr, expr);
    if (call == nullptr) return std::nullopt;
    const std::span<Expr*> arguments = each<Expr>(call->args);
    const auto local = [](Expr* time, std::optional<Period> period, bool keeps_order) -> std::optional<Rounding> {
        if (!period) return std::nullopt;
        period->is_local = pg::type_of(time).oid == TIMESTAMPTZOID;
        return Rounding{time, *period, keeps_order};
    };
    switch (call->funcid) {
        case F_DATE_TIMESTAMP:
        case F_DATE_TIMESTAMPTZ:
            return local(arguments[0], Period{.length = USECS_PER_DAY}, true);
        case F_DATE_TRUNC_TEXT_TIMESTAMP:
        case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
            return local(arguments[1], period_of_unit(arguments[0], false), true);
        case F_EXTRACT_TEXT_DATE:
        case F_EXTRACT_TEXT_TIMESTAMP:
        case F_EXTRACT_TEXT_TIMESTAMPTZ:
        case F_DATE_PART_TEXT_TIMESTAMP:
        case F_DATE_PART_TEXT_TIMESTAMPTZ:
            return local(arguments[1], period_of_unit(arguments[0], true), false);
        case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
        case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
            if (const auto period = period_of_bins(arguments[0], arguments[2]))
                return Rounding{arguments[1], *period, true};
            return std::nullopt;
        default:
            return std::nullopt;
    }
}

// Rounding keeps order and stays within the day if the clocks are only ever set to a whole hour, and never back
// over midnight. Changes are examined from 1970 to 2040; later years repeat the last rule.
bool has_regular_clock() {
    constexpr pg_time_t kLast = pg_time_t{70} * 365 * SECS_PER_DAY;
    long before = 0;
    long after = 0;
    int is_summer = 0;
    for (pg_time_t time = 0, change = 0; time < kLast; time = change) {
        if (pg_next_dst_boundary(&time, &before, &is_summer, &change, &after, &is_summer, session_timezone) != 1) break;
        const bool returns_to_yesterday = (change + after) / SECS_PER_DAY < (change + before - 1) / SECS_PER_DAY;
        if (before != after && ((change + after) % SECS_PER_HOUR != 0 || returns_to_yesterday)) return false;
    }
    return true;
}

Expr* without_date_cast(Expr* time) {
    const auto* cast = AS(FuncExpr, time);
    const bool is_from_date =
        cast != nullptr && (cast->funcid == F_TIMESTAMP_DATE || cast->funcid == F_TIMESTAMPTZ_DATE);
    return is_from_date ? as_expr(linitial(cast->args)) : time;
}

Expr* interval_const(int64 micros) {
    Interval* value = make<Interval>();
    value->time = micros;
    return as_expr(makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval), PointerGetDatum(value), false, false));
}

}  // namespace

bool Period::divides(const Period& other) const {
    if (is_local != other.is_local) return false;
    if (months > 0) return other.months > 0 && other.months % months == 0;
    if (other.months > 0) return USECS_PER_DAY % length == 0 && origin % length == 0;
    return other.length % length == 0 && (other.origin - origin) % length == 0;
}

std::optional<Bucket> Bucket::of(const Offer& offer) {
    // A rounded time is often stored as a date, which loses nothing if the buckets are whole days.
    std::optional<Rounding> rounding = rounding_in(offer.expr);
    if (rounding && pg::type_of(offer.expr).oid == DATEOID) {
        const std::optional<Rounding> inner = rounding_in(rounding->argument);
        if (inner && inner->keeps_order && rounding->period.divides(inner->period)) rounding = inner;
    }
    if (!rounding || !rounding->keeps_order || (rounding->period.is_local && !has_regular_clock())) return std::nullopt;
    Bucket bucket;
    bucket.expr_ = offer.expr;
    bucket.column_ = offer.column;
    bucket.source_ = without_date_cast(rounding->argument);
    bucket.period_ = rounding->period;
    // A rounded date is a date again only if the buckets begin at midnight.
    const Period day{.length = USECS_PER_DAY, .is_local = pg::type_of(rounding->argument).oid == TIMESTAMPTZOID};
    if (!day.divides(bucket.period_)) bucket.source_ = rounding->argument;
    return bucket;
}

Expr* Bucket::bucket_of(Expr* time) const { return folded(replace(expr_, source_, time)); }

Expr* Bucket::moved(Expr* time, int steps) const {
    const bool is_date = pg::type_of(source_).oid == DATEOID;
    return pg::builtin_operator("+", time, is_date ? pg::int4_const(steps) : interval_const(steps));
}

std::optional<Bucket::Bound> Bucket::bound_in(const Expr* qual) const {
    const Oid type = pg::type_of(source_).oid;
    for (const Comparison& test : comparisons_in(qual)) {
        if (!equal(test.left, source_) || test.strategy == BTEqualStrategyNumber || !is_statement_constant(test.right))
            continue;
        // The server compares by converting to the wider type.
        if (test.right_type != type && test.right_type != DATEOID && type != TIMESTAMPTZOID) continue;
        const Const* constant = AS(Const, test.right);
        if (constant != nullptr && test.right_type == DATEOID &&
            DatumGetInt32(constant->constvalue) > TIMESTAMP_END_JULIAN / 2)
            continue;
        Expr* edge = pg::cast(test.right, type);
        const bool is_past = test.strategy == BTGreaterStrategyNumber || test.strategy == BTLessEqualStrategyNumber;
        return Bound{is_past ? moved(edge, 1) : edge, test.is_lower_bound()};
    }
    return std::nullopt;
}

Expr* Bucket::compute(Expr* expr, Exprs& preconditions) const {
    if (std::optional<Rounding> wanted = rounding_in(expr)) {
        const bool of_date = equal(without_date_cast(wanted->argument), source_) && pg::type_of(source_).oid == DATEOID;
        const bool is_binned = !wanted->period.is_local && pg::type_of(wanted->argument).oid == TIMESTAMPTZOID;
        if (of_date && !is_binned) wanted->period.is_local = period_.is_local;
        if ((!of_date && !equal(wanted->argument, source_)) || !period_.divides(wanted->period)) return nullptr;
        return replace(expr, source_, pg::cast(copy(column_), pg::type_of(source_).oid));
    }
    const std::optional<Bound> bound = bound_in(expr);
    if (!bound ||
        !require(pg::builtin_operator("<", bucket_of(moved(bound->edge, -1)), bucket_of(bound->edge)), preconditions)) {
        return nullptr;
    }
    return pg::builtin_operator(bound->is_lower ? ">=" : "<", copy(column_), bucket_of(bound->edge));
}

bool Bucket::split(const Facts& facts, Expr* qual, Split& split) const {
    const std::optional<Bound> bound = bound_in(facts.canonical(qual));
    if (!bound) return false;
    // An infinite edge does not move, so the bound itself decides for the rows in its bucket.
    Expr* edge_bucket = bucket_of(bound->edge);
    split.superseded.push(qual);
    split.covered.push(pg::builtin_operator(bound->is_lower ? ">" : "<", expr_, edge_bucket));

    // The second condition follows from the first, and lets an index on the time find the rows.
    int64 reach = period_.months > 0 ? period_.months * kLongestMonth * USECS_PER_DAY : period_.length;
    if (period_.is_local || pg::type_of(source_).oid == DATEOID)
        reach += reach < USECS_PER_DAY ? 2 * USECS_PER_HOUR : USECS_PER_DAY;
    Expr* limit = pg::builtin_operator(bound->is_lower ? "+" : "-", bound->edge, interval_const(reach));
    split.remainder.push(pg::conjunction({pg::builtin_operator("=", expr_, edge_bucket),
                                          pg::builtin_operator(bound->is_lower ? "<=" : ">=", source_, limit)}));
    return true;
}

}  // namespace helios::rewrite
