// An exact sum of floats, as one long fixed-point number. It is rounded only when it is read,
// so removing a value leaves no trace of it.
#include "helios/aggregate/accumulator.hpp"

namespace helios::aggregate {
namespace {

constexpr int kDigitBits = 32;
constexpr int kMantissaBits = 53;
constexpr int kLowestExponent = -1074 - kMantissaBits;

// Covers every finite double, with room for carries.
constexpr int kDigits = 72;

__extension__ using Wide = __int128;

// Digit i counts units of 2^(32 i + kLowestExponent). Only those from `first` on are stored.
struct LongNumber {
    int first = 0;
    Vec<int64> digits;

    int64& digit(int place) {
        if (digits.empty()) first = place;
        for (; place < first; first--) {
            digits.push(0);
            std::rotate(digits.begin(), digits.end() - 1, digits.end());
        }
        while (place >= first + digits.size()) digits.push(0);
        return digits[place - first];
    }

    // Digits stay within 32 bits and a sign, so carries are rare.
    void add(int place, Wide amount) {
        for (; amount != 0; place++) {
            amount += digit(place);
            digit(place) = static_cast<int64>(amount % (Wide{1} << kDigitBits));
            amount /= Wide{1} << kDigitBits;
        }
    }

    // The top 64 bits or more, with the lowest set if any below is, round as the whole number would.
    template <typename Float>
    Float rounded() const {
        const auto* top =
            std::find_if(std::make_reverse_iterator(digits.end()), std::make_reverse_iterator(digits.begin()),
                         [](int64 value) { return value != 0; })
                .base();
        if (top == digits.begin()) return 0;
        const int sign = top[-1] < 0 ? -1 : 1;
        std::array<uint32, kDigits> magnitude{};
        int64 borrow = 0;
        int size = 0;
        for (const int64* value = digits.begin(); value != top; value++) {
            borrow += *value * sign;
            magnitude[size++] = static_cast<uint32>(borrow);
            borrow >>= kDigitBits;
        }
        Wide leading = 0;
        while (size > 0 && leading >> (2 * kDigitBits) == 0) leading = leading << kDigitBits | magnitude[--size];
        if (std::any_of(magnitude.begin(), magnitude.begin() + size, [](uint32 value) { return value != 0; }))
            leading |= 1;
        return std::ldexp(static_cast<Float>(sign * leading), (first + size) * kDigitBits + kLowestExponent);
    }
};

class FloatSum final : public Accumulator {
public:
    explicit FloatSum(const Recipe* recipe) : is_single_(recipe->type.oid == FLOAT4OID) {}

    void add(Datum datum, int64 weight) override {
        const double value = is_single_ ? DatumGetFloat4(datum) : DatumGetFloat8(datum);
        counts_[kAll] += weight;
        if (!std::isfinite(value)) {
            counts_[std::isnan(value) ? kNaNs : value > 0 ? kInfinities : kMinusInfinities] += weight;
        } else if (value == 0) {
            counts_[kMinusZeros] += std::signbit(value) ? weight : 0;
        } else {
            int exponent = 0;
            const auto mantissa = static_cast<int64>(std::ldexp(std::frexp(value, &exponent), kMantissaBits));
            const int shift = exponent - kMantissaBits - kLowestExponent;
            sum_.add(shift / kDigitBits, Wide{mantissa} * weight * (int64{1} << shift % kDigitBits));
        }
    }

    void merge(StringInfo saved) override {
        for (int64& count : counts_) count += take<int64>(saved);
        for (int place = take<int16>(saved); saved->cursor < saved->len; place++) sum_.add(place, take<int64>(saved));
    }

    void save(StringInfo into) const override {
        std::span<const int64> digits(sum_.digits.begin(), sum_.digits.end());
        while (!digits.empty() && digits.back() == 0) digits = digits.first(digits.size() - 1);
        while (!digits.empty() && digits.front() == 0) digits = digits.subspan(1);
        put(into, counts_);
        put(into, static_cast<int16>(sum_.first + (digits.data() - sum_.digits.begin())));
        for (const int64 digit : digits) put(into, digit);
    }

    NullableDatum result() const override {
        return {is_single_ ? Float4GetDatum(total<float>()) : Float8GetDatum(total<double>()), counts_[kAll] == 0};
    }

private:
    enum Count : uint8_t { kAll, kNaNs, kInfinities, kMinusInfinities, kMinusZeros, kCounts };

    template <typename Float>
    Float total() const {
        using Limits = std::numeric_limits<Float>;
        if (counts_[kNaNs] > 0 || (counts_[kInfinities] > 0 && counts_[kMinusInfinities] > 0))
            return Limits::quiet_NaN();
        if (counts_[kInfinities] > 0) return Limits::infinity();
        if (counts_[kMinusInfinities] > 0) return -Limits::infinity();
        if (counts_[kMinusZeros] == counts_[kAll]) return -Float{0};
        const auto sum = sum_.rounded<Float>();
        if (std::isinf(sum)) float_overflow_error();
        return sum;
    }

    bool is_single_;
    std::array<int64, kCounts> counts_{};
    LongNumber sum_;
};

}  // namespace

Accumulator* make_float_sum(const Recipe* recipe) { return make<FloatSum>(recipe); }

}  // namespace helios::aggregate
