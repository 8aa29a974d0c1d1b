// Rules: a function of a time that is constant within each bucket can be applied to the bucket instead. Rounding
// down keeps order, so `time >= edge` is `bucket >= bucket(edge)` if a new bucket begins at the edge. If none does,
// the buckets beyond the edge's own are still wholly inside the range.
// Neither rule holds near an irregular change of the clocks, so the buckets of the first and the edges of the second
// must lie elsewhere.
#include "helios/rewrite/buckets.hpp"

#include "helios/pg/compat.hpp"

namespace helios::rewrite {
namespace {

// More than the clocks of any zone have ever been moved.
constexpr int64 kLargestJump = 26 * USECS_PER_HOUR;

Expr* interval_const(int64 micros) {
    Interval* value = make<Interval>();
    value->time = micros;
    return as_expr(makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval), PointerGetDatum(value), false, false));
}

bool is_date(const Expr* time) { return pg::type_of(time).oid == DATEOID; }

// A rounded time is often stored as a date, which loses nothing if the buckets are whole days.
std::optional<Rounding> stored_rounding(const Expr* expr) {
    const std::optional<Rounding> outer = rounding_in(expr);
    if (!outer || !outer->keeps_order) return std::nullopt;
    const std::optional<Rounding> inner = is_date(expr) ? rounding_in(outer->argument) : std::nullopt;
    return inner && inner->keeps_order && outer->period.divides(inner->period) ? inner : outer;
}

Expr* zone_is_unchanged() {
    return pg::compare(TextEqualOperator, pg::call(F_CURRENT_SETTING_TEXT, {text_const("TimeZone")}),
                       text_const(pg_get_timezone_name(session_timezone)), DEFAULT_COLLATION_OID);
}

// A stretch is wide enough for its ends to be read on any clock.
Expr* compared(Expr* time, const char* comparer, TimestampTz end) {
    const Oid type = pg::type_of(time).oid;
    Const* value = type == DATEOID ? makeConst(DATEOID, -1, InvalidOid, sizeof(int32),
                                               Int32GetDatum(end / USECS_PER_DAY), false, true)
                                   : makeConst(type == TIMESTAMPOID ? type : TIMESTAMPTZOID, -1, InvalidOid,
                                               sizeof(end), TimestampGetDatum(end), false, true);
    return pg::builtin_operator(comparer, time, as_expr(value));
}

bool starts_after(const Gap& gap, const Exprs& quals, Exprs& preconditions) {
    return std::ranges::any_of(comparisons_in(quals), [&](const Comparison& test) {
        return equal(test.left, gap.column) && !test.is_upper_bound() && is_statement_constant(test.right) &&
               require(compared(test.right, ">", gap.times.to), preconditions);
    });
}

// A condition on a bucket may go wrong in the gap, which is why that is probed.
bool narrows_probe(const Expr* qual, const Vec<Gap>& gaps, int storage) {
    return !pg::any_node(qual, [&](Node* node, int) {
        const Var* var = as_own_var(node);
        if (var == nullptr)
            return (IsA(node, Var) || IsA(node, Param) || IsA(node, SubLink)) && !is_statement_constant(node);
        return var->varno != storage || std::ranges::any_of(gaps, [&](const Gap& gap) {
                   return has_equal(columns_in(gap.column), columns_in(var)[0]);
               });
    });
}

}  // namespace

Premises premises_of(const Vec<Gap>& gaps, const Exprs& quals, List* range_table, int index) {
    Premises premises;
    Exprs in_a_gap;
    for (const Gap& gap : gaps) {
        if (starts_after(gap, quals, premises.preconditions)) continue;
        add_unique(in_a_gap, pg::conjunction({compared(gap.column, ">=", gap.times.from),
                                              compared(gap.column, "<=", gap.times.to)}));
    }
    if (in_a_gap.empty()) return premises;
    Exprs wanted = quals;
    wanted.erase_if([&](const Expr* qual) { return !narrows_probe(qual, gaps, index); });
    wanted.push(make_orclause(to_list(in_a_gap)));

    const RangeTblEntry* storage = rt_fetch(index, range_table);
    Query* probe = premises.probes.push(pg::empty_select());
    const int table = pg::add_trusted_table(probe, storage->relid, storage->relkind, false);
    Expr* condition = copy(pg::conjunction(wanted));
    ChangeVarNodes(as_node(condition), index, table, 0);
    finish_query(probe, {.tables = {table}, .quals = {condition}});
    return premises;
}

// A rounded date is a date again only if the buckets begin at midnight.
Bucket::Bucket(const Offer& offer, const Rounding& rounding)
    : expr_(offer.expr),
      column_(offer.column),
      rounding_(rounding),
      source_(days_of(rounding.argument).divides(rounding.period) ? without_date_cast(rounding.argument)
                                                                  : rounding.argument),
      sample_(pg::cast(column_, pg::type_of(source_).oid)) {}

Vec<Bucket> Bucket::of(const Offer& offer) {
    const std::optional<Rounding> rounding = stored_rounding(offer.expr);
    if (!rounding || !has_regular_clock(rounding->period)) return {};
    Vec<Bucket> buckets{Bucket(offer, *rounding)};

    // Local time runs backwards when the clocks are set back, but its days do not.
    const std::optional<Rounding> instant = before_zone_shift(*rounding);
    if (instant && (has_fixed_offset(instant->period.zone) ||
                    (has_regular_clock(instant->period) && days_of(rounding->argument).divides(rounding->period)))) {
        Bucket& bucket = buckets.push(buckets[0]);
        Expr* zone = as_expr(linitial(castNode(FuncExpr, rounding->argument)->args));
        bucket.rounding_ = *instant;
        bucket.source_ = instant->argument;
        bucket.sample_ = pg::call(F_TIMEZONE_TEXT_TIMESTAMP, {zone, bucket.sample_});
    }
    return buckets;
}

bool Bucket::require_regular(Expr* edge, Exprs& preconditions) const {
    const std::optional<Stretch> stretch = irregular_stretch(rounding_.period);
    return !stretch ||
           require(
               make_orclause(to_list(std::array{compared(edge, "<", stretch->from), compared(edge, ">", stretch->to)})),
               preconditions);
}

Expr* Bucket::bucket_of(Expr* time) const { return folded(replace(expr_, source_, time)); }

Expr* Bucket::moved(Expr* time, int steps) const {
    return pg::builtin_operator("+", time, is_date(source_) ? pg::int4_const(steps) : interval_const(steps));
}

Bucket::Bound Bucket::bound_of(const Comparison& test) const {
    const Oid type = pg::type_of(source_).oid;
    const bool is_lower = test.is_lower_bound();
    const bool is_past = test.strategy == BTGreaterStrategyNumber || test.strategy == BTLessEqualStrategyNumber;
    const auto shifted = [&](int64 micros) {
        return pg::cast(pg::builtin_operator("+", test.right, interval_const(micros)), type);
    };

    // The server compares by converting to the wider type, which for a timestamptz depends on the session's zone.
    if (test.right_type == TIMESTAMPTZOID && type != TIMESTAMPTZOID)
        return {shifted(is_lower ? kLargestJump : -kLargestJump), is_lower, false};
    if (test.right_type == TIMESTAMPOID && type == DATEOID)
        return {moved(shifted(is_past ? 0 : -1), 1), is_lower, true};
    Expr* edge = pg::cast(test.right, type);
    return {is_past ? moved(edge, 1) : edge, is_lower, true};
}

std::optional<Bucket::Bound> Bucket::bound_in(const Expr* qual) const {
    for (const Comparison& test : comparisons_in(qual)) {
        if (equal(test.left, source_) && test.strategy != BTEqualStrategyNumber && is_statement_constant(test.right))
            return bound_of(test);
    }
    return std::nullopt;
}

bool Bucket::determines(Rounding wanted) const {
    if (equal(wanted.argument, rounding_.argument)) return rounding_.period.divides(wanted.period);
    if (!is_date(source_) || !equal(without_date_cast(wanted.argument), source_)) return false;
    // A date is the same day on any clock, provided that one clock both converts and rounds it.
    if (wanted.period.zone != days_of(wanted.argument).zone) return false;
    wanted.period.zone = days_of(rounding_.argument).zone;
    return rounding_.period.divides(wanted.period);
}

Expr* Bucket::compute(Expr* expr, Exprs& preconditions, Vec<Gap>& gaps) const {
    if (const std::optional<Rounding> wanted = rounding_in(expr)) {
        const std::optional<Rounding> instant = before_zone_shift(*wanted);
        if (!determines(*wanted) && !(instant && determines(*instant))) return nullptr;
        if (wanted->reads_zone && !rounding_.reads_zone) require(zone_is_unchanged(), preconditions);
        if (const std::optional<Stretch> stretch = irregular_stretch(rounding_.period)) gaps.push({column_, *stretch});
        return replace(expr, source_, sample_);
    }
    if (const auto* test = AS(NullTest, expr); test != nullptr && equal(test->arg, source_)) {
        return pg::null_test(copy(column_), test->nulltesttype);
    }
    const std::optional<Bound> bound = bound_in(expr);
    if (!bound || !bound->is_exact || !require_regular(bound->edge, preconditions) ||
        !require(pg::builtin_operator("<", bucket_of(moved(bound->edge, -1)), bucket_of(bound->edge)), preconditions)) {
        return nullptr;
    }
    return pg::builtin_operator(bound->is_lower ? ">=" : "<", copy(column_), bucket_of(bound->edge));
}

bool Bucket::split(const Facts& facts, Expr* qual, Split& split) const {
    const std::optional<Bound> bound = bound_in(facts.canonical(qual));
    if (!bound || !require_regular(bound->edge, split.preconditions)) return false;
    const Period& period = rounding_.period;
    int64 reach = period.longest();
    if (period.zone != nullptr || is_date(source_)) reach += reach < USECS_PER_DAY ? 2 * USECS_PER_HOUR : USECS_PER_DAY;
    Expr* limit = pg::builtin_operator(bound->is_lower ? "+" : "-", bound->edge, interval_const(reach));
    // The query itself would not overflow on an edge at the end of time.
    if (!require(pg::null_test(limit, IS_NOT_NULL), split.preconditions)) return false;

    // An infinite edge does not move, so the bound itself decides for the rows in its bucket.
    Expr* edge_bucket = bucket_of(bound->edge);
    const char* beyond = bound->is_lower ? "<=" : ">=";
    split.superseded.push(qual);
    split.covered.push(pg::builtin_operator(bound->is_lower ? ">" : "<", expr_, edge_bucket));
    // The first condition follows from the second, and lets an index on the time find the rows.
    split.remainder.push(pg::conjunction(
        {pg::builtin_operator(beyond, source_, limit), pg::builtin_operator(beyond, expr_, edge_bucket)}));
    return true;
}

}  // namespace helios::rewrite
