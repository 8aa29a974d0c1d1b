// The states of primitive aggregates. One class serves a group's stored state and a change to it.
#pragma once

#include "helios/aggregate/decompose.hpp"

namespace helios::aggregate {

// An extreme keeps this many values, so that most deletions find the next one at hand.
inline constexpr int kRunnersUp = 12;

// What an accumulator needs to know of its aggregate. Made once for many groups.
struct Recipe {
    Kind kind;
    pg::Type type;
    int16 length;
    bool by_value;
    SortSupport order;  // of an Extreme

    static const Recipe* make(Kind kind, pg::Type type, Oid sort_operator);
};

// Lives in the memory context that is current when it is called.
class Accumulator {
public:
    static Accumulator* make(const Recipe* recipe);

    // `value` is not NULL. A negative weight removes it.
    virtual void add(Datum value, int64 weight) = 0;

    // Adds a state that save() wrote.
    virtual void merge(StringInfo saved) = 0;
    virtual void save(StringInfo into) const = 0;

    // False once removals have used up an extreme's runners-up.
    virtual bool is_known() const { return true; }

    // Says that the values added were only the best of their group.
    virtual void mark_partial() {}
    virtual NullableDatum result() const = 0;

    void merge_datum(Datum saved);
    Datum saved_datum() const;

protected:
    ~Accumulator() = default;
};

// A call of the aggregate that computes the saved state of `recipe` over `value`.
Expr* state_of(Kind kind, Oid sort_operator, Expr* value);

// States are in the machine's byte order, like the tuples that hold them.
template <typename T>
void put(StringInfo into, const T& value) {
    appendBinaryStringInfoNT(into, reinterpret_cast<const char*>(&value), sizeof(T));
}

template <typename T>
T take(StringInfo from) {
    T value;
    memcpy(&value, pq_getmsgbytes(from, sizeof(T)), sizeof(T));
    return value;
}

Accumulator* make_numeric_sum(const Recipe* recipe);
Accumulator* make_float_sum(const Recipe* recipe);
Accumulator* make_extreme(const Recipe* recipe);

}  // namespace helios::aggregate
