// The SQL functions and aggregates that upkeep's queries call. Anyone may call them, so they trust no argument.
#include "helios/aggregate/accumulator.hpp"
#include "helios/aggregate/identity.hpp"

namespace helios::aggregate {
namespace {

// Keeps one object for all calls from one place in a query.
template <typename Make>
auto cached(FunctionCallInfo fcinfo, Make make_it) {
    FmgrInfo* call = fcinfo->flinfo;
    if (call->fn_extra == nullptr) call->fn_extra = in_context(call->fn_mcxt, [&] { return as_node(make_it()); });
    return static_cast<decltype(make_it())>(call->fn_extra);
}

Vec<pg::Type> argument_types(FunctionCallInfo fcinfo) {
    Vec<pg::Type> types;
    for (const Node* argument : each<Node>(castNode(FuncExpr, fcinfo->flinfo->fn_expr)->args))
        types.push(pg::type_of(argument));
    return types;
}

struct Description {
    Kind kind;
    pg::Type type;
    Oid sort_operator;
};

struct State {
    Description description;
    Accumulator* accumulator;
};

bool is_valid(const Description& description) {
    const Oid type = getBaseType(description.type.oid);
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    switch (description.kind) {
        case Kind::IntegerSum:
            return type == INT2OID || type == INT4OID || type == MONEYOID;
        case Kind::NumericSum:
            return type == INT8OID || type == NUMERICOID;
        case Kind::FloatSum:
            return type == FLOAT4OID || type == FLOAT8OID;
        case Kind::IntervalSum:
            return type == INTERVALOID;
        case Kind::Extreme:
            if (!SearchSysCacheExists1(OPEROID, ObjectIdGetDatum(description.sort_operator))) return false;
            op_input_types(description.sort_operator, &left, &right);
            return IsBinaryCoercible(type, left);
        default:
            return description.kind == Kind::Sample;
    }
}

// The first call's description stands for all, since later ones are not checked.
State* new_state(FunctionCallInfo fcinfo, const Description& description) {
    struct Setup {
        Description description;
        const Recipe* recipe;
    };
    const Setup* setup = cached(fcinfo, [&] {
        if (!is_valid(description)) {
            pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, "invalid kind of aggregate state",
                     "This aggregate is internal to helios_mv.");
        }
        return make<Setup>(description, Recipe::make(description.kind, description.type, description.sort_operator));
    });
    return make<State>(setup->description, Accumulator::make(setup->recipe));
}

MemoryContext group_memory(FunctionCallInfo fcinfo) {
    MemoryContext memory = nullptr;
    if (AggCheckCallContext(fcinfo, &memory) == 0) elog(ERROR, "aggregate function called in non-aggregate context");
    return memory;
}

State* state_argument(FunctionCallInfo fcinfo, int number) {
    return PG_ARGISNULL(number) ? nullptr : reinterpret_cast<State*>(PG_GETARG_POINTER(number));
}

Datum state_result(FunctionCallInfo fcinfo, const State* state) {
    fcinfo->isnull = state == nullptr;
    return PointerGetDatum(state);
}

}  // namespace
}  // namespace helios::aggregate

using namespace helios;             // NOLINT(google-build-using-namespace)
using namespace helios::aggregate;  // NOLINT(google-build-using-namespace)

HELIOS_FUNCTION(helios_state_add) {
    State* state = state_argument(fcinfo, 0);
    if (PG_ARGISNULL(3)) return state_result(fcinfo, state);
    in_context(group_memory(fcinfo), [&] {
        if (state == nullptr) {
            const pg::Type type{get_fn_expr_argtype(fcinfo->flinfo, 3), -1, PG_GET_COLLATION()};
            state = new_state(fcinfo, {static_cast<Kind>(PG_GETARG_INT32(1)), type, PG_GETARG_OID(2)});
        }
        state->accumulator->add(PG_GETARG_DATUM(3), 1);
    });
    return PointerGetDatum(state);
}

HELIOS_FUNCTION(helios_sum_add) {
    State* state = state_argument(fcinfo, 0);
    if (PG_ARGISNULL(1)) return state_result(fcinfo, state);
    in_context(group_memory(fcinfo), [&] {
        if (state == nullptr) state = new_state(fcinfo, {Kind::NumericSum, {NUMERICOID}, InvalidOid});
        state->accumulator->add(PG_GETARG_DATUM(1), 1);
    });
    return PointerGetDatum(state);
}

HELIOS_FUNCTION(helios_sum_result) { return state_argument(fcinfo, 0)->accumulator->result().value; }

HELIOS_FUNCTION(helios_state_combine) {
    State* state = state_argument(fcinfo, 0);
    if (const State* other = state_argument(fcinfo, 1)) {
        const Datum saved = other->accumulator->saved_datum();
        in_context(group_memory(fcinfo), [&] {
            if (state == nullptr) state = new_state(fcinfo, other->description);
            state->accumulator->merge_datum(saved);
        });
    }
    return state_result(fcinfo, state);
}

HELIOS_FUNCTION(helios_state_send) {
    const State* state = state_argument(fcinfo, 0);
    StringInfoData bytes;
    pq_begintypsend(&bytes);
    put(&bytes, state->description);
    state->accumulator->save(&bytes);
    PG_RETURN_BYTEA_P(pq_endtypsend(&bytes));
}

HELIOS_FUNCTION(helios_state_receive) {
    bytea* sent = PG_GETARG_BYTEA_PP(0);
    StringInfoData bytes{VARDATA_ANY(sent), static_cast<int>(VARSIZE_ANY_EXHDR(sent)), 0, 0};
    const State* state = new_state(fcinfo, take<Description>(&bytes));
    state->accumulator->merge(&bytes);
    return PointerGetDatum(state);
}

HELIOS_FUNCTION(helios_state_save) { return state_argument(fcinfo, 0)->accumulator->saved_datum(); }

HELIOS_FUNCTION(helios_first_of) { return PG_GETARG_DATUM(0); }

// Equal for two lists of values exactly when they are identical, NULLs included.
HELIOS_FUNCTION(helios_image) {
    TupleDesc arguments = cached(fcinfo, [&] { return pg::describe(argument_types(fcinfo)); });
    StringInfoData bytes;
    pq_begintypsend(&bytes);
    for (int i = 0; i < PG_NARGS(); i++) {
        const auto* argument = TupleDescAttr(arguments, i);
        const std::string_view image = PG_ARGISNULL(i)
                                           ? std::string_view("")
                                           : image_of(fcinfo->args[i].value, argument->attlen, argument->attbyval);
        put(&bytes, PG_ARGISNULL(i) ? -1 : static_cast<int32>(image.size()));
        appendBinaryStringInfo(&bytes, image.data(), static_cast<int>(image.size()));
    }
    PG_RETURN_BYTEA_P(pq_endtypsend(&bytes));
}

// Equal for two lists of values that GROUP BY would put together.
HELIOS_FUNCTION(helios_key_hash) {
    const Identity* identity = cached(fcinfo, [&] {
        const Vec<pg::Type> types = argument_types(fcinfo);
        Vec<Oid> equalities;
        for (const pg::Type& type : types) equalities.push(lookup_type_cache(type.oid, TYPECACHE_EQ_OPR)->eq_opr);
        return make<Identity>(types, equalities);
    });
    const Row row = Row::allocate(PG_NARGS());
    for (int i = 0; i < PG_NARGS(); i++) {
        row.values[i] = PG_GETARG_DATUM(i);
        row.nulls[i] = PG_ARGISNULL(i);
    }
    return UInt64GetDatum(identity->hash(row));
}

HELIOS_FUNCTION(helios_single_row) {
    if (PG_GETARG_INT64(0) > 1) {
        pg::fail(ERRCODE_CARDINALITY_VIOLATION, "more than one row returned by a subquery used as an expression",
                 nullptr);
    }
    PG_RETURN_BOOL(true);
}

// Variance or standard deviation, to the digits that the server's own aggregates give.
HELIOS_FUNCTION(helios_spread) {
    const int64 rows = PG_GETARG_INT64(0);
    const int64 divisor = PG_GETARG_BOOL(3) ? rows - 1 : rows;
    if (divisor <= 0) PG_RETURN_NULL();
    const auto number = [](int64 value) { return NumericGetDatum(int64_to_numeric(value)); };
    const auto times = [](Datum left, Datum right) { return DirectFunctionCall2(numeric_mul, left, right); };
    const auto with_scale = [](Datum value, int scale) {
        return DirectFunctionCall2(numeric_round, value, Int32GetDatum(scale));
    };

    const Datum sum = PG_GETARG_DATUM(1);
    const Datum numerator = DirectFunctionCall2(numeric_sub, times(number(rows), PG_GETARG_DATUM(2)), times(sum, sum));
    if (numeric_is_nan(DatumGetNumeric(numerator))) return numerator;
    if (DatumGetBool(DirectFunctionCall2(numeric_le, numerator, number(0)))) return number(0);
    const Datum variance = DirectFunctionCall2(numeric_div, numerator, times(number(rows), number(divisor)));
    if (!PG_GETARG_BOOL(4)) return variance;
    const int scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, variance));
    return with_scale(DirectFunctionCall1(numeric_sqrt, with_scale(variance, 2 * scale + 40)), scale);
}
