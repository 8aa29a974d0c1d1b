#include "helios/ir/survey.hpp"

#include "helios/pg/compat.hpp"

namespace helios::ir {
namespace {

using Names = std::span<const char* const>;

// Built-in functions that are stable only because they read a setting.
constexpr std::array kZonedPrefixes = {"timestamptz_", "timestamp_",      "date_",
                                       "in_range",     "generate_series", "overlaps"};
constexpr std::array kZoned = {"date", "time", "timetz", "timestamp", "timestamptz", "extract", "make_timestamptz"};
constexpr std::array kPrintingPrefixes = {"json_agg",     "jsonb_agg",       "json_build_",
                                          "jsonb_build_", "json_object_agg", "jsonb_object_agg"};
constexpr std::array kPrinting = {"concat",          "concat_ws",     "format",        "textanycat",   "anytextcat",
                                  "array_to_string", "to_json",       "to_jsonb",      "row_to_json",  "array_to_json",
                                  "to_char",         "to_number",     "to_date",       "to_timestamp", "money",
                                  "numeric",         "quote_literal", "quote_nullable"};
constexpr std::array kSearching = {"to_tsvector", "to_tsquery", "plainto_tsquery", "phraseto_tsquery",
                                   "websearch_to_tsquery"};

bool is_among(std::string_view name, Names names, Names prefixes = {}) {
    return std::ranges::find(names, name) != names.end() ||
           std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

void note_settings(Survey& found, std::initializer_list<const char*> settings) {
    for (const char* setting : settings) {
        const auto same = [&](const char* known) { return strcmp(known, setting) == 0; };
        if (std::ranges::none_of(found.settings, same)) found.settings.push(setting);
    }
}

void note_instability(Survey& found, const char* reason) {
    const auto same = [&](const char* known) { return strcmp(known, reason) == 0; };
    if (std::ranges::none_of(found.instabilities, same)) found.instabilities.push(reason);
}

void note_printing(Survey& found) {
    found.prints_values = true;
    note_settings(found, {"TimeZone", "DateStyle", "IntervalStyle", "extra_float_digits", "bytea_output", "lc_monetary",
                          "lc_numeric", "lc_time"});
}

bool note_stable_builtin(Survey& found, std::string_view name) {
    if (is_among(name, kPrinting, kPrintingPrefixes)) {
        note_printing(found);
    } else if (is_among(name, kZoned, kZonedPrefixes)) {
        note_settings(found, {"TimeZone"});
    } else if (is_among(name, kSearching)) {
        note_settings(found, {"default_text_search_config"});
    } else {
        return false;
    }
    return true;
}

void note_function(Survey& found, Oid function);

// An aggregate is always marked immutable, whatever it is made of.
void note_parts(Survey& found, Oid aggregate) {
    HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
    if (!HeapTupleIsValid(tuple)) return;
    const auto* form = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(tuple));
    const std::array parts{form->aggtransfn,  form->aggfinalfn,     form->aggcombinefn,
                           form->aggmtransfn, form->aggminvtransfn, form->aggmfinalfn};
    ReleaseSysCache(tuple);
    for (const Oid part : parts) note_function(found, part);
}

void note_function(Survey& found, Oid function) {
    if (!OidIsValid(function) || found.functions.contains(function)) return;
    found.functions.push(function);
    if (function >= FirstNormalObjectId) note_parts(found, function);
    const char volatility = func_volatile(function);
    const bool builtin = function < FirstNormalObjectId;
    // A built-in aggregate may print its input.
    if (volatility == PROVOLATILE_IMMUTABLE && !(builtin && get_func_prokind(function) == PROKIND_AGGREGATE)) return;

    const char* name = get_func_name(function);
    if (volatility != PROVOLATILE_VOLATILE && builtin && note_stable_builtin(found, name)) return;
    if (volatility == PROVOLATILE_IMMUTABLE) return;
    note_instability(found, format("function {}() is {}", name,
                                   volatility == PROVOLATILE_STABLE ? "stable, not immutable" : "volatile"));
}

// A regclass and its like print as a name, which a rename or search_path changes.
bool is_object_name(Node* node, int /*depth*/) {
    if (!IsA(node, Var) && !IsA(node, Const) && !IsA(node, RelabelType) && !IsA(node, FuncExpr)) return false;
    const Oid type = exprType(node);
    return type < FirstNormalObjectId && std::string_view(format_type_be(type)).starts_with("reg");
}

// Text read as a date can be "today".
void note_conversion(Survey& found, const CoerceViaIO* conversion) {
    const Oid from = getBaseType(exprType(as_node(conversion->arg)));
    Oid function = InvalidOid;
    Oid parameter = InvalidOid;
    bool is_varlena = false;
    getTypeInputInfo(conversion->resulttype, &function, &parameter);
    if (func_volatile(function) != PROVOLATILE_IMMUTABLE) {
        note_instability(found,
                         format("the cast from text to {} is not immutable", format_type_be(conversion->resulttype)));
    }
    getTypeOutputInfo(from, &function, &is_varlena);

    if (func_volatile(function) != PROVOLATILE_IMMUTABLE || from == FLOAT4OID || from == FLOAT8OID ||
        from == BYTEAOID || TypeCategory(from) == TYPCATEGORY_GEOMETRIC) {
        note_printing(found);
    }
}

void note_entry(Survey& found, const RangeTblEntry* entry) {
    if (entry->rtekind == RTE_RELATION) found.relations.push_unique(entry->relid);
    if (const Oid view = pg::expanded_view(entry); OidIsValid(view)) found.relations.push_unique(view);
    if (entry->tablesample != nullptr) note_instability(found, "TABLESAMPLE picks rows by their position");
}

void note_node(Survey& found, Node* node) {
    if (const auto* entry = AS(RangeTblEntry, node)) {
        note_entry(found, entry);
    } else if (const auto* conversion = AS(CoerceViaIO, node)) {
        note_conversion(found, conversion);
    } else if (const Var* var = AS(Var, node); var != nullptr && var->varattno < 0) {
        note_instability(found, "a system column can change while its row does not");
    } else if (const Query* query = AS(Query, node)) {
        if (query->rowMarks != NIL) note_instability(found, "the query locks rows");
        for (const auto* window : each<WindowClause>(query->windowClause)) {
            note_function(found, window->startInRangeFunc);
            note_function(found, window->endInRangeFunc);
        }
    } else if (IsA(node, SQLValueFunction) || IsA(node, NextValueExpr)) {
        note_instability(found, "the query uses the current time, user or schema");
    } else {
        check_functions_in_node(
            node,
            [](Oid function, void* context) {
                note_function(*static_cast<Survey*>(context), function);
                return false;
            },
            &found);
        if (IsA(node, XmlExpr) || pg::is_sql_json(node)) note_printing(found);
    }
}

}  // namespace

Survey survey(const void* query_or_expr) {
    Survey found;
    pg::each_node(query_or_expr, [&](Node* node) { note_node(found, node); });
    if (found.prints_values && pg::any_node(query_or_expr, &is_object_name))
        note_instability(found, "the query may print the name of an object");
    return found;
}

}  // namespace helios::ir
