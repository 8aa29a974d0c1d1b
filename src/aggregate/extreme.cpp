// The best few values of a group, each with a signed count.
//
// Once a value has been left out, the last entry is a bound: counts are exact before it, and nothing is known
// after it. Two states therefore add up as far as the tighter of their bounds.
#include "helios/aggregate/accumulator.hpp"
#include "helios/aggregate/identity.hpp"

namespace helios::aggregate {
namespace {

// Long values get fewer runners-up.
constexpr size_t kMostSavedBytes = 512;

// Counts are nearly always small, and a shorter state makes the view quicker to scan.
constexpr int8 kLongCount = PG_INT8_MIN;

void put_count(StringInfo into, int64 count) {
    const bool is_short = count > kLongCount && count <= PG_INT8_MAX;
    put(into, is_short ? static_cast<int8>(count) : kLongCount);
    if (!is_short) put(into, count);
}

int64 take_count(StringInfo from) {
    const auto count = take<int8>(from);
    return count == kLongCount ? take<int64>(from) : int64{count};
}

class Extreme final : public Accumulator {
public:
    explicit Extreme(const Recipe* recipe) : recipe_(recipe) {}

    void add(Datum value, int64 weight) override {
        const Datum plain = recipe_->length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)) : value;
        if (!is_beyond_bound(plain)) add_plain(plain, weight);
        if (plain != value) pfree(DatumGetPointer(plain));
    }

    void merge(StringInfo saved) override {
        const bool bounded = take<bool>(saved);
        while (saved->cursor < saved->len) {
            const auto count = take_count(saved);
            const Datum value = take_value(saved);
            const bool is_bound = bounded && saved->cursor == saved->len;
            const int place = add_plain(value, count, is_bound);
            if (is_bound && place >= 0) keep(place + 1);
            if (!recipe_->by_value) pfree(DatumGetPointer(value));
        }
    }

    void save(StringInfo into) const override {
        const int start = into->len;
        put(into, bounded_);
        bool has_result = false;
        for (const Entry& entry : entries_) {
            if (has_result && static_cast<size_t>(into->len - start) > kMostSavedBytes) {
                into->data[start] = true;
                return;
            }
            put_count(into, entry.count);
            put_value(into, entry.value);
            has_result |= entry.count > 0;
        }
    }

    bool is_known() const override { return !bounded_ || !result().isnull; }
    void mark_partial() override { bounded_ = true; }

    NullableDatum result() const override {
        for (const Entry& entry : entries_) {
            if (entry.count > 0) return {entry.value, false};
        }
        return {0, true};
    }

private:
    struct Entry {
        Datum value;
        int64 count;
    };

    // Values that sort alike but print differently are kept apart.
    int compare(Datum left, Datum right) const {
        const int order = recipe_->order ? ApplySortComparator(left, false, right, false, recipe_->order) : 0;
        if (order != 0) return order;
        return image_of(left, recipe_->length, recipe_->by_value)
            .compare(image_of(right, recipe_->length, recipe_->by_value));
    }

    // As nearly every value of a large group is.
    bool is_beyond_bound(Datum value) const {
        return bounded_ && recipe_->order != nullptr && !entries_.empty() &&
               ApplySortComparator(entries_.back().value, false, value, false, recipe_->order) < 0;
    }

    // Returns the value's place, or -1 if it has none.
    int add_plain(Datum value, int64 weight, bool keep_if_zero = false) {
        int place = entries_.size();
        int order = 1;
        while (place > 0 && (order = compare(entries_[place - 1].value, value)) > 0) place--;
        if (place > 0 && order == 0) {
            place--;
        } else if (place == entries_.size() && (bounded_ || place == kRunnersUp)) {
            bounded_ = true;
            return -1;
        } else {
            entries_.push({datumCopy(value, recipe_->by_value, recipe_->length), 0});
            std::rotate(entries_.begin() + place, entries_.end() - 1, entries_.end());
            if (entries_.size() > kRunnersUp) keep(kRunnersUp);
        }
        entries_[place].count += weight;
        const bool is_bound = bounded_ && place == entries_.size() - 1;
        if (entries_[place].count != 0 || is_bound || keep_if_zero) return place;
        std::rotate(entries_.begin() + place, entries_.begin() + place + 1, entries_.end());
        drop_last();
        return -1;
    }

    void keep(int count) {
        while (entries_.size() > count) drop_last();
        bounded_ = true;
    }

    void drop_last() {
        if (!recipe_->by_value) pfree(DatumGetPointer(entries_.back().value));
        entries_.truncate(entries_.size() - 1);
    }

    void put_value(StringInfo into, Datum value) const {
        if (recipe_->by_value)
            return recipe_->length == sizeof(int64) ? put(into, value) : put(into, DatumGetInt32(value));
        const auto size = static_cast<int32>(datumGetSize(value, false, recipe_->length));
        put(into, size);
        appendBinaryStringInfo(into, DatumGetPointer(value), size);
    }

    Datum take_value(StringInfo from) const {
        if (recipe_->by_value)
            return recipe_->length == sizeof(int64) ? take<Datum>(from) : Int32GetDatum(take<int32>(from));
        const auto size = take<int32>(from);
        const char* bytes = pq_getmsgbytes(from, size);
        return PointerGetDatum(memcpy(palloc(size), bytes, size));
    }

    const Recipe* recipe_;
    Vec<Entry> entries_;
    bool bounded_ = false;
};

}  // namespace

Accumulator* make_extreme(const Recipe* recipe) { return make<Extreme>(recipe); }

}  // namespace helios::aggregate
