// Making accumulators, and the sums that plain integer arithmetic keeps exact.
#include "helios/aggregate/accumulator.hpp"

#include "helios/pg/compat.hpp"

namespace helios::aggregate {
namespace {

class IntegerSum final : public Accumulator {
public:
    explicit IntegerSum(const Recipe* recipe) : length_(recipe->length) {}

    void add(Datum value, int64 weight) override {
        const int64 number = length_ == 2   ? DatumGetInt16(value)
                             : length_ == 4 ? DatumGetInt32(value)
                                            : DatumGetInt64(value);
        count_ += weight;
        sum_ += number * weight;
    }
    void merge(StringInfo saved) override {
        count_ += take<int64>(saved);
        sum_ += take<int64>(saved);
    }
    void save(StringInfo into) const override {
        put(into, count_);
        put(into, sum_);
    }
    NullableDatum result() const override { return {Int64GetDatum(sum_), count_ == 0}; }

private:
    int16 length_;
    int64 count_ = 0;
    int64 sum_ = 0;
};

class IntervalSum final : public Accumulator {
public:
    void add(Datum value, int64 weight) override {
        const Interval* interval = DatumGetIntervalP(value);
        totals_[kCount] += weight;
        if (const int sign = pg::interval_infinity(interval); sign != 0) {
            totals_[sign < 0 ? kMinusInfinities : kInfinities] += weight;
            return;
        }
        totals_[kTime] += interval->time * weight;
        totals_[kDays] += interval->day * weight;
        totals_[kMonths] += interval->month * weight;
    }
    void merge(StringInfo saved) override {
        for (int64& total : totals_) total += take<int64>(saved);
    }
    void save(StringInfo into) const override { put(into, totals_); }

    NullableDatum result() const override {
        if (!std::in_range<int32>(totals_[kDays]) || !std::in_range<int32>(totals_[kMonths])) {
            pg::fail(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, "interval out of range", nullptr);
        }
        Datum sum = IntervalPGetDatum(helios::make<Interval>(totals_[kTime], static_cast<int32>(totals_[kDays]),
                                                             static_cast<int32>(totals_[kMonths])));
        for (const Total infinity : {kInfinities, kMinusInfinities}) {
            if (totals_[infinity] == 0) continue;
            const char* text = infinity == kInfinities ? "infinity" : "-infinity";
            sum = DirectFunctionCall2(
                interval_pl, sum,
                DirectFunctionCall3(interval_in, CStringGetDatum(text), InvalidOid, Int32GetDatum(-1)));
        }
        return {sum, totals_[kCount] == 0};
    }

private:
    enum Total : uint8_t { kCount, kTime, kDays, kMonths, kInfinities, kMinusInfinities, kTotals };
    std::array<int64, kTotals> totals_{};
};

}  // namespace

const Recipe* Recipe::make(Kind kind, pg::Type type, Oid sort_operator) {
    Recipe* recipe = helios::make<Recipe>(kind, pg::Type{getBaseType(type.oid), type.typmod, type.collation}, int16{0},
                                          false, nullptr);
    get_typlenbyval(type.oid, &recipe->length, &recipe->by_value);
    if (kind == Kind::Extreme) {
        recipe->order = helios::make<SortSupportData>();
        recipe->order->ssup_cxt = CurrentMemoryContext;
        recipe->order->ssup_collation = type.collation;
        PrepareSortSupportFromOrderingOp(sort_operator, recipe->order);
    }
    return recipe;
}

Accumulator* Accumulator::make(const Recipe* recipe) {
    switch (recipe->kind) {
        case Kind::IntegerSum:
            return helios::make<IntegerSum>(recipe);
        case Kind::NumericSum:
            return make_numeric_sum(recipe);
        case Kind::FloatSum:
            return make_float_sum(recipe);
        case Kind::IntervalSum:
            return helios::make<IntervalSum>();
        default:
            return make_extreme(recipe);
    }
}

void Accumulator::merge_datum(Datum saved) {
    const bytea* bytes = DatumGetByteaPP(saved);
    StringInfoData reader{const_cast<char*>(VARDATA_ANY(bytes)), static_cast<int>(VARSIZE_ANY_EXHDR(bytes)), 0, 0};
    merge(&reader);
}

Datum Accumulator::saved_datum() const {
    constexpr int kUsualSize = 128;
    StringInfoData bytes{make_array<char>(kUsualSize), VARHDRSZ, kUsualSize, 0};
    save(&bytes);
    SET_VARSIZE(bytes.data, bytes.len);
    return PointerGetDatum(bytes.data);
}

Expr* state_of(Kind kind, Oid sort_operator, Expr* value) {
    Expr* order = as_expr(makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(sort_operator), false, true));
    return as_expr(pg::aggregate_call(pg::support_function("state"), BYTEAOID,
                                      {pg::int4_const(static_cast<int32>(kind)), order, value}));
}

}  // namespace helios::aggregate
