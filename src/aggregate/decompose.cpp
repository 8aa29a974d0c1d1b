#include "helios/aggregate/decompose.hpp"

#include "helios/ir/rel.hpp"

namespace helios::aggregate {
namespace {

using Part = Fn<Expr*(Aggref*)>;

struct Sum {
    Oid input;
    Oid function;
    Oid result;
    Kind kind;
};

constexpr std::array kSums = {Sum{INT2OID, F_SUM_INT2, INT8OID, Kind::IntegerSum},
                              Sum{INT4OID, F_SUM_INT4, INT8OID, Kind::IntegerSum},
                              Sum{MONEYOID, F_SUM_MONEY, MONEYOID, Kind::IntegerSum},
                              Sum{INT8OID, F_SUM_INT8, NUMERICOID, Kind::NumericSum},
                              Sum{NUMERICOID, F_SUM_NUMERIC, NUMERICOID, Kind::NumericSum},
                              Sum{FLOAT4OID, F_SUM_FLOAT4, FLOAT4OID, Kind::FloatSum},
                              Sum{FLOAT8OID, F_SUM_FLOAT8, FLOAT8OID, Kind::FloatSum},
                              Sum{INTERVALOID, F_SUM_INTERVAL, INTERVALOID, Kind::IntervalSum}};

Aggref* sum_of(Expr* value, Expr* filter) {
    const Sum& sum = *std::ranges::find(kSums, getBaseType(pg::type_of(value).oid), &Sum::input);
    return pg::aggregate_call(sum.function, sum.result, {value}, filter);
}

Aggref* count_of(const Aggref* aggregate) {
    return pg::aggregate_call(F_COUNT_ANY, INT8OID, {argument_of(aggregate)}, aggregate->aggfilter);
}

// The same steps as the server's final functions take, so that the digits agree.
Expr* average(const Aggref* aggregate, Part part) {
    Expr* value = argument_of(aggregate);
    if (aggregate->aggtype == FLOAT8OID) value = pg::cast(value, FLOAT8OID);
    Expr* sum = part(sum_of(value, aggregate->aggfilter));
    Expr* count = part(count_of(aggregate));
    if (sum == nullptr || count == nullptr) return nullptr;
    return pg::builtin_operator("/", pg::cast(sum, aggregate->aggtype),
                                pg::cast(count, aggregate->aggtype == NUMERICOID ? NUMERICOID : FLOAT8OID));
}

Expr* spread(const Aggref* aggregate, std::string_view name, Part part) {
    Expr* number = pg::cast(argument_of(aggregate), NUMERICOID);
    Expr* count = part(count_of(aggregate));
    Expr* sum = part(sum_of(argument_of(aggregate), aggregate->aggfilter));
    Expr* squares = part(sum_of(pg::builtin_operator("*", number, number), aggregate->aggfilter));
    if (count == nullptr || sum == nullptr || squares == nullptr) return nullptr;
    return pg::call(pg::support_function("spread"),
                    {count, pg::cast(sum, NUMERICOID), squares, pg::bool_const(!name.ends_with("_pop")),
                     pg::bool_const(name.starts_with("stddev"))});
}

bool is_plain(const Aggref* aggregate) {
    return aggregate->aggkind == AGGKIND_NORMAL && aggregate->aggdistinct == NIL && aggregate->aggorder == NIL;
}

}  // namespace

Expr* argument_of(const Aggref* aggregate) { return linitial_node(TargetEntry, aggregate->args)->expr; }

Oid sort_operator(Oid aggregate_function) {
    HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate_function));
    if (!HeapTupleIsValid(tuple)) elog(ERROR, "cache lookup failed for aggregate %u", aggregate_function);
    const Oid found = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(tuple))->aggsortop;
    ReleaseSysCache(tuple);
    return found;
}

Kind kind_of(const Aggref* aggregate) {
    if (aggregate->aggkind == AGGKIND_NORMAL && list_length(aggregate->args) == 1 &&
        OidIsValid(sort_operator(aggregate->aggfnoid))) {
        return Kind::Extreme;
    }
    if (!is_plain(aggregate)) return Kind::Opaque;
    if (aggregate->aggfnoid == F_COUNT_ || aggregate->aggfnoid == F_COUNT_ANY) return Kind::Count;
    if (ir::is_sample(aggregate)) return Kind::Sample;
    const auto* sum = std::ranges::find(kSums, aggregate->aggfnoid, &Sum::function);
    return sum == kSums.end() ? Kind::Opaque : sum->kind;
}

Expr* combined(const Aggref* primitive, Expr* value, Expr* filter) {
    if (kind_of(primitive) != Kind::Extreme) return pg::cast(as_expr(sum_of(value, filter)), primitive->aggtype);
    Aggref* extreme = pg::aggregate_call(primitive->aggfnoid, primitive->aggtype, {value}, filter);
    extreme->aggcollid = primitive->aggcollid;
    extreme->inputcollid = primitive->inputcollid;
    return as_expr(extreme);
}

Expr* decompose(const Aggref* aggregate, Part part) {
    if (kind_of(aggregate) != Kind::Opaque) return part(copy(aggregate));
    if (!is_plain(aggregate) || aggregate->aggfnoid >= FirstNormalObjectId) return nullptr;
    const std::string_view name = get_func_name(aggregate->aggfnoid);
    if (name == "avg") return average(aggregate, part);
    const bool is_spread = name.starts_with("var") || name.starts_with("stddev");
    return is_spread && aggregate->aggtype == NUMERICOID ? spread(aggregate, name, part) : nullptr;
}

}  // namespace helios::aggregate
