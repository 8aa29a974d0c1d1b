// An exact sum of numerics that also knows its scale: that of the finest value still in it.
// Everyday values are added as 128-bit fixed-point numbers, and the rest by the server's arithmetic.
#include "helios/aggregate/accumulator.hpp"

namespace helios::aggregate {
namespace {

// A numeric's short form on disk: a header word, then digits in base 10000.
constexpr uint16 kFormMask = 0xC000;
constexpr uint16 kShortForm = 0x8000;
constexpr uint16 kNegative = 0x2000;
constexpr int kScaleShift = 7;
constexpr int kScaleMask = 0x3F;
constexpr int kWeightMask = 0x7F;
constexpr int kWeightSign = 0x40;
constexpr int kBase = 10000;

constexpr int kFractionDigits = 3;
constexpr int kHighestWeight = 4;
constexpr int64 kUnit = int64{kBase} * kBase * kBase;

// Values are counted by scale; these stand for the ones that have none.
enum Special : int16 { kNaN = -1, kInfinity = -2, kMinusInfinity = -3 };

__extension__ using Wide = __int128;

struct Fixed {
    Wide units;
    int16 scale;
};

std::optional<Fixed> to_fixed(const varlena* number) {
    const char* data = VARDATA_ANY(number);
    const auto word = [&](int index) {
        uint16 value = 0;
        memcpy(&value, data + sizeof(uint16) * index, sizeof(value));
        return value;
    };
    const uint16 header = word(0);
    const int weight = ((header & kWeightMask) ^ kWeightSign) - kWeightSign;
    const int digits = static_cast<int>(VARSIZE_ANY_EXHDR(number) / sizeof(uint16)) - 1;
    const int missing = kFractionDigits + weight + 1 - digits;
    if ((header & kFormMask) != kShortForm || weight > kHighestWeight || missing < 0) return std::nullopt;

    Wide units = 0;
    for (int i = 1; i <= digits; i++) units = units * kBase + word(i);
    for (int i = 0; i < missing; i++) units *= kBase;
    return Fixed{header & kNegative ? -units : units, static_cast<int16>(header >> kScaleShift & kScaleMask)};
}

Datum to_numeric(Wide units, int scale) {
    std::array<uint16, 11> digits{};
    int first = digits.size();
    int end = digits.size();
    Wide magnitude = units < 0 ? -units : units;
    for (; magnitude > PG_UINT64_MAX; magnitude /= kBase) digits[--first] = static_cast<uint16>(magnitude % kBase);
    for (auto rest = static_cast<uint64>(magnitude); rest > 0; rest /= kBase) digits[--first] = rest % kBase;
    const int weight = units == 0 ? 0 : end - first - kFractionDigits - 1;
    while (end > first && digits[end - 1] == 0) end--;

    digits[--first] = kShortForm | (units < 0 ? kNegative : 0) | scale << kScaleShift | (weight & kWeightMask);
    const size_t size = (end - first) * sizeof(uint16);
    auto* number = static_cast<varlena*>(palloc(VARHDRSZ + size));
    SET_VARSIZE(number, VARHDRSZ + size);
    memcpy(VARDATA(number), &digits[first], size);
    return PointerGetDatum(number);
}

Datum parse_numeric(const char* text) {
    return DirectFunctionCall3(numeric_in, CStringGetDatum(text), InvalidOid, Int32GetDatum(-1));
}

class NumericSum final : public Accumulator {
public:
    explicit NumericSum(const Recipe* recipe) : is_integer_(recipe->type.oid == INT8OID) {}

    void add(Datum value, int64 weight) override {
        if (is_integer_) {
            count(0, weight);
            add_fixed(Wide{DatumGetInt64(value)} * kUnit, weight);
        } else if (const auto fixed = to_fixed(PG_DETOAST_DATUM_PACKED(value))) {
            count(fixed->scale, weight);
            add_fixed(fixed->units, weight);
        } else {
            add_unusual(DatumGetNumeric(value), weight);
        }
    }

    void merge(StringInfo saved) override {
        add_fixed(take<Wide>(saved), 1);
        for (auto remaining = take<int16>(saved); remaining > 0; remaining--) {
            const auto scale = take<int16>(saved);
            count(scale, take<int64>(saved));
        }
        if (const int size = saved->len - saved->cursor; size > 0) {
            add_to_rest(PointerGetDatum(memcpy(palloc(size), pq_getmsgbytes(saved, size), size)), 1);
        }
    }

    void save(StringInfo into) const override {
        put(into, units());
        put(into,
            static_cast<int16>(std::ranges::count_if(counts_, [](ScaleCount entry) { return entry.count != 0; })));
        for (const ScaleCount& entry : counts_) {
            if (entry.count == 0) continue;
            put(into, entry.scale);
            put(into, entry.count);
        }
        if (rest_ != 0) appendBinaryStringInfo(into, DatumGetPointer(rest_), VARSIZE(DatumGetPointer(rest_)));
    }

    NullableDatum result() const override {
        if (has(kNaN) || (has(kInfinity) && has(kMinusInfinity))) return {parse_numeric("NaN"), false};
        if (has(kInfinity) || has(kMinusInfinity)) return {parse_numeric(has(kInfinity) ? "inf" : "-inf"), false};
        int scale = -1;
        for (const ScaleCount& entry : counts_) {
            if (entry.count != 0) scale = std::max<int>(scale, entry.scale);
        }
        if (scale < 0) return {0, true};
        if (rest_ == 0 && scale <= kScaleMask) return {to_numeric(units(), scale), false};
        Datum sum = to_numeric(units(), kScaleMask);
        if (rest_ != 0) sum = DirectFunctionCall2(numeric_add, sum, rest_);
        return {DirectFunctionCall2(numeric_round, sum, Int32GetDatum(scale)), false};
    }

private:
    struct ScaleCount {
        int16 scale;
        int64 count;
    };

    Wide units() const { return std::bit_cast<Wide>(units_); }

    bool has(Special special) const {
        return std::ranges::any_of(counts_,
                                   [&](ScaleCount entry) { return entry.scale == special && entry.count != 0; });
    }

    void count(int16 scale, int64 weight) {
        ScaleCount* entry = std::ranges::find(counts_, scale, &ScaleCount::scale);
        (entry == counts_.end() ? counts_.push({scale, 0}) : *entry).count += weight;
    }

    void add_fixed(Wide addend, int64 weight) {
        Wide sum = addend;
        if ((weight != 1 && __builtin_mul_overflow(addend, weight, &sum)) ||
            __builtin_add_overflow(sum, units(), &sum)) {
            add_to_rest(to_numeric(addend, kScaleMask), weight);
        } else {
            units_ = std::bit_cast<decltype(units_)>(sum);
        }
    }

    void add_unusual(Numeric number, int64 weight) {
        const Datum value = NumericGetDatum(number);
        if (numeric_is_nan(number)) {
            count(kNaN, weight);
        } else if (numeric_is_inf(number)) {
            const bool positive = DatumGetBool(DirectFunctionCall2(numeric_gt, value, to_numeric(0, 0)));
            count(positive ? kInfinity : kMinusInfinity, weight);
        } else {
            count(static_cast<int16>(DatumGetInt32(DirectFunctionCall1(numeric_scale, value))), weight);
            add_to_rest(value, weight);
        }
    }

    void add_to_rest(Datum value, int64 weight) {
        Numeric factor = int64_to_numeric(weight);
        const Datum product = DirectFunctionCall2(numeric_mul, value, NumericGetDatum(factor));
        pfree(factor);
        if (const Datum before = std::exchange(rest_, product); before != 0) {
            rest_ = DirectFunctionCall2(numeric_add, before, product);
            pfree(DatumGetPointer(before));
            pfree(DatumGetPointer(product));
        }
    }

    bool is_integer_;
    std::array<uint64, 2> units_{};  // a Wide, which memory contexts do not align
    Datum rest_ = 0;
    Vec<ScaleCount> counts_;
};

}  // namespace

Accumulator* make_numeric_sum(const Recipe* recipe) { return make<NumericSum>(recipe); }

}  // namespace helios::aggregate
