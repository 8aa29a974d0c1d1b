// Time buckets of a fixed length, by arithmetic. date_trunc() reads its unit and takes the date apart for each row.
#include "helios/delta/pipeline.hpp"

namespace helios::delta {
namespace {

struct Unit {
    const char* name;
    int64 microseconds;
};

constexpr std::array kUnits = {Unit{"second", USECS_PER_SEC}, Unit{"minute", USECS_PER_MINUTE},
                               Unit{"hour", USECS_PER_HOUR}, Unit{"day", USECS_PER_DAY}};

}  // namespace

Expr* with_quick_bucket(Expr* expr) {
    const FuncExpr* call = AS(FuncExpr, expr);
    const Const* unit = call && call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMP ? AS(Const, linitial(call->args)) : nullptr;
    if (unit == nullptr || unit->constisnull) return expr;
    for (const auto& [name, microseconds] : kUnits) {
        if (pg_strcasecmp(name, TextDatumGetCString(unit->constvalue)) == 0)
            return pg::call(pg::support_function("floor_time"),
                            {as_expr(lsecond(call->args)), pg::int8_const(microseconds)});
    }
    return expr;
}

}  // namespace helios::delta

// Timestamps count from a midnight, and have no leap seconds.
HELIOS_FUNCTION(helios_floor_time) {
    const Timestamp time = PG_GETARG_TIMESTAMP(0);
    const int64 length = PG_GETARG_INT64(1);
    if (length < 1 || length > USECS_PER_DAY)
        helios::pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, "the length of a bucket must be from a microsecond to a day",
                         "Use date_bin().");
    if (TIMESTAMP_NOT_FINITE(time)) PG_RETURN_TIMESTAMP(time);
    const int64 rest = time % length;
    PG_RETURN_TIMESTAMP(time - (rest < 0 ? rest + length : rest));
}
