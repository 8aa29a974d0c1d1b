// The SQL functions that manage views.
#include "helios/catalog/state.hpp"
#include "helios/commands/views.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/schedule/schedule.hpp"

extern "C" {
#include "utils/json.h"
}

namespace helios::commands {
namespace {

void require_arguments(FunctionCallInfo fcinfo, std::initializer_list<const char*> names) {
    int number = 0;
    for (const char* name : names) {
        if (PG_ARGISNULL(number++))
            pg::fail(ERRCODE_NULL_VALUE_NOT_ALLOWED, format("argument \"{}\" must not be NULL", name),
                     "Give it a value.");
    }
}

RangeVar* parse_name(const char* text) {
    List* parts = NIL;
    if (!SplitIdentifierString(pstrdup(text), '.', &parts) || parts == NIL ||
        std::ranges::any_of(each<char>(parts), [](const char* part) { return part[0] == '\0'; })) {
        pg::fail(ERRCODE_INVALID_NAME, format("invalid name for a view: \"{}\"", text),
                 "Write it as in SQL: name or schema.name, in double quotes if it has spaces.");
    }
    return makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(text)));
}

const char* argument_text(FunctionCallInfo fcinfo, int number, Oid type) {
    if (type == TIMESTAMPTZOID) return JsonEncodeDateTime(nullptr, PG_GETARG_DATUM(number), type, nullptr);
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, PG_GETARG_DATUM(number));
}

// The arguments from `first` to before `end` are options under their own names; NULL means not given.
Vec<catalog::Option> option_arguments(FunctionCallInfo fcinfo, int first, int end) {
    HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
    Oid* types = nullptr;
    char** names = nullptr;
    char* modes = nullptr;
    get_func_arg_info(function, &types, &names, &modes);
    ReleaseSysCache(function);
    Vec<catalog::Option> options;
    for (int i = first; i < end; i++) {
        if (!PG_ARGISNULL(i)) options.push({names[i], argument_text(fcinfo, i, types[i])});
    }
    return options;
}

Vec<Oid> named_partitions(const catalog::View& view, catalog::Method method, Datum array) {
    const auto refuse = [](const char* message, const char* hint) {
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, message, hint);
    };
    if (method == catalog::Method::Full)
        refuse("a full refresh cannot be limited to some partitions", "Leave out the method, or the partitions.");
    const Vec<Oid> named = array_contains_nulls(DatumGetArrayTypeP(array)) ? Vec<Oid>{} : pg::from_array<Oid>(array);
    if (named.empty())
        refuse("argument \"partitions\" must not be empty or hold NULL",
               "Name at least one partition, or leave it out.");
    for (const Oid table : named) {
        if (!delta::program_of(view).tables.contains(table))
            refuse(format("view {} does not read {}", pg::relation_name(view.oid), pg::relation_name(table)),
                   "Name partitions of a table that its query reads.");
    }
    return named;
}

Datum outcome_row(FunctionCallInfo fcinfo, const refresh::Outcome& outcome) {
    TupleDesc description = nullptr;
    get_call_result_type(fcinfo, nullptr, &description);
    const Row row = Row::allocate(description->natts);
    pg::set_text(row, 0, outcome.method);
    pg::set_text(row, 1, outcome.reason);
    row.set(2, Int64GetDatum(outcome.changes));
    row.set(3, Int64GetDatum(outcome.rows_written));
    row.set(4, Float8GetDatum(outcome.duration_ms));
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(description), row.values, row.nulls));
}

}  // namespace
}  // namespace helios::commands

using namespace helios;            // NOLINT(google-build-using-namespace)
using namespace helios::commands;  // NOLINT(google-build-using-namespace)

HELIOS_FUNCTION(helios_create_view) {
    require_arguments(fcinfo, {"name", "query"});
    PreventCommandIfReadOnly("helios.create_view()");
    RangeVar* name = parse_name(TextDatumGetCString(PG_GETARG_DATUM(0)));
    Query* query = parse_definition(TextDatumGetCString(PG_GETARG_DATUM(1)));
    PG_RETURN_OID(create_view(name, query, option_arguments(fcinfo, 2, PG_NARGS())));
}

HELIOS_FUNCTION(helios_alter_view) {
    require_arguments(fcinfo, {"view"});
    PreventCommandIfReadOnly("helios.alter_view()");
    const int query = PG_NARGS() - 1;
    alter_view(PG_GETARG_OID(0), option_arguments(fcinfo, 1, query),
               PG_ARGISNULL(query) ? nullptr : parse_definition(TextDatumGetCString(PG_GETARG_DATUM(query))));
    PG_RETURN_VOID();
}

HELIOS_FUNCTION(helios_adopt_view) {
    require_arguments(fcinfo, {"matview"});
    PreventCommandIfReadOnly("helios.adopt_view()");
    adopt_view(PG_GETARG_OID(0), option_arguments(fcinfo, 1, PG_NARGS()));
    return PG_GETARG_DATUM(0);
}

HELIOS_FUNCTION(helios_drop_view) {
    require_arguments(fcinfo, {"view", "cascade"});
    PreventCommandIfReadOnly("helios.drop_view()");
    drop_view(PG_GETARG_OID(0), PG_GETARG_BOOL(1));
    PG_RETURN_VOID();
}

HELIOS_FUNCTION(helios_refresh_view) {
    require_arguments(fcinfo, {"view", "method", "cascade"});
    PreventCommandIfReadOnly("helios.refresh_view()");
    const catalog::View& view = catalog::get_view(PG_GETARG_OID(0));
    const catalog::Method method = catalog::parse_method(TextDatumGetCString(PG_GETARG_DATUM(1)));
    require_maintainer(view.oid);
    const Vec<Oid> partitions = PG_ARGISNULL(3) ? Vec<Oid>{} : named_partitions(view, method, PG_GETARG_DATUM(3));
    const bool cascade = PG_GETARG_BOOL(2);
    for (const catalog::View* member : cascade ? refresh::family_of(view) : std::span<const catalog::View* const>())
        require_maintainer(member->oid);
    refresh::Outcome outcome{};
    schedule::run_manual_refresh(view.oid, [&] {
        outcome = (cascade ? refresh::run_cascade : refresh::run)(view.oid, method, "manual", partitions);
    });
    return outcome_row(fcinfo, outcome);
}

HELIOS_FUNCTION(helios_verify_view) {
    require_arguments(fcinfo, {"view"});
    require_maintainer(catalog::get_view(PG_GETARG_OID(0)).oid);
    if (!catalog::latest_state(PG_GETARG_OID(0)).populated) {
        pg::fail(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                 format("view {} has not been populated", pg::relation_name(PG_GETARG_OID(0))),
                 "Fill it with helios.refresh_view().");
    }
    PG_RETURN_INT64(refresh::verify(PG_GETARG_OID(0)));
}
