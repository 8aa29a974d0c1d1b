// Aggregates as expressions over simpler ones that can be added to, subtracted from and combined.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::aggregate {

enum class Kind : uint8_t {
    Count,
    IntegerSum,
    NumericSum,
    FloatSum,
    IntervalSum,
    Extreme,  // min, max, bool_and, bool_or: any aggregate with a sort operator
    Sample,
    Opaque,  // can only be recomputed from the group's rows
};

// The kind of a primitive aggregate; Opaque for all others, avg() included.
Kind kind_of(const Aggref* aggregate);
Expr* argument_of(const Aggref* aggregate);

// The aggregate as an expression over primitives, which keep its FILTER: avg(x) is sum(x) / count(x).
// `part` gives what stands for a primitive, or null; the result is then null too, as it is for an opaque aggregate.
Expr* decompose(const Aggref* aggregate, Fn<Expr*(Aggref* primitive)> part);

// The primitive aggregate of all rows, from its `value` over each part of them. A count of no parts is NULL.
Expr* combined(const Aggref* primitive, Expr* value, Expr* filter = nullptr);

// The operator by which the extreme sorts first.
Oid sort_operator(Oid aggregate_function);

}  // namespace helios::aggregate
