// The table of rules, this backend's copy of it, and the functions that change it.
#include "helios/pg/compat.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/rules.hpp"

namespace helios::rewrite {
namespace {

enum Column : uint8_t { kRuleName, kPattern, kReplacement, kSearchPath, kPatternTables, kReplacementTables };

struct Loaded {
    MemoryContext memory = nullptr;
    Oid table = InvalidOid;
    Vec<Rule> rules = {};
};

Loaded loaded;
bool is_current = false;

Vec<Oid> oids_in(Datum array) {
    ArrayType* values = DatumGetArrayTypeP(array);
    Vec<Oid> oids;
    oids.append(std::span(reinterpret_cast<const Oid*>(ARR_DATA_PTR(values)),
                          ArrayGetNItems(ARR_NDIM(values), ARR_DIMS(values))));
    return oids;
}

Datum array_of(const Vec<Oid>& relations) {
    Vec<Datum> items;
    for (const Oid relid : relations) items.push(ObjectIdGetDatum(relid));
    return PointerGetDatum(construct_array(items.begin(), items.size(), REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT));
}

void each_rule(const pg::Table& table, pg::Table::Visitor visit) {
    pg::with_latest_snapshot([&] { table.scan(GetActiveSnapshot(), std::span<ScanKeyData>(), visit); });
}

void load_rules() {
    static bool watching = false;
    if (!std::exchange(watching, true)) {
        CacheRegisterRelcacheCallback(
            [](Datum, Oid relid) { is_current &= OidIsValid(relid) && relid != loaded.table; }, 0);
    }
    if (loaded.memory != nullptr) MemoryContextSetParent(loaded.memory, TopTransactionContext);
    loaded = {.table = rules_table()};
    if (!OidIsValid(loaded.table)) return;
    const pg::Table table(loaded.table, AccessShareLock);
    is_current = true;
    Loaded fresh{new_context("helios rules"), loaded.table};
    each_rule(table, [&](Row row, ItemPointer) {
        in_context(fresh.memory, [&] {
            const auto string = [&](Column column) { return TextDatumGetCString(row.values[column]); };
            fresh.rules.push({string(kRuleName), string(kPattern), string(kReplacement), string(kSearchPath),
                              oids_in(row.values[kPatternTables]), oids_in(row.values[kReplacementTables])});
        });
    });
    table.close();
    MemoryContextSetParent(fresh.memory, CacheMemoryContext);
    loaded = std::move(fresh);
}

// With "$user" resolved, and temporary tables unable to stand in for others.
const char* fixed_search_path() {
    Vec<const char*> names;
    const List* schemas = fetch_search_path(false);
    for (int i = 0; i < list_length(schemas); i++) {
        const Oid schema = list_nth_oid(schemas, i);
        if (!isAnyTempNamespace(schema)) names.push(quote_identifier(get_namespace_name(schema)));
    }
    names.push("pg_temp");
    return join(names, ", ");
}

const char* text_argument(FunctionCallInfo fcinfo, int number, const char* name) {
    if (PG_ARGISNULL(number))
        pg::fail(ERRCODE_NULL_VALUE_NOT_ALLOWED, format("the {} must not be null", name), "Pass it as text.");
    return text_to_cstring(PG_GETARG_TEXT_PP(number));
}

std::optional<ItemPointerData> find_rule(const pg::Table& table, const char* name) {
    std::optional<ItemPointerData> found;
    each_rule(table, [&](Row row, ItemPointer tid) {
        if (strcmp(TextDatumGetCString(row.values[kRuleName]), name) == 0) found = *tid;
    });
    return found;
}

// Runs `change` with other writers locked out. It returns the tables whose cached plans and matches are affected.
void change_rules(const char* command, Fn<Vec<Oid>(const pg::Table&)> change) {
    PreventCommandIfReadOnly(command);
    const pg::Table table(rules_table(), ShareRowExclusiveLock);
    for (const Oid relid : change(table)) CacheInvalidateRelcacheByRelid(relid);
    CacheInvalidateRelcacheByRelid(rules_table());
    table.close();
    CommandCounterIncrement();
}

Vec<Oid> lasting_tables(const Query* query) {
    Vec<Oid> tables = tables_read(query);
    for (const Oid relid : tables) {
        if (get_rel_persistence(relid) != RELPERSISTENCE_TEMP) continue;
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED,
                 format("a rewrite rule cannot use temporary table {}", pg::relation_name(relid)),
                 "Use a permanent table.");
    }
    return tables;
}

}  // namespace

Oid rules_table() { return get_relname_relid("rewrite_rules", get_namespace_oid(pg::kStoreSchema, false)); }

Vec<const Rule*> rules_on(const Vec<Oid>& tables) {
    Vec<const Rule*> rules;
    if (tables.empty()) return rules;
    if (!is_current || loaded.memory == nullptr) load_rules();
    for (const Rule& rule : loaded.rules) {
        if (std::ranges::all_of(rule.pattern_tables, [&](Oid relid) { return tables.contains(relid); }))
            rules.push(&rule);
    }
    return rules;
}

HELIOS_FUNCTION(helios_add_rewrite_rule) {
    const char* name = text_argument(fcinfo, 0, "rule's name");
    const ParsedRule rule = parse_rule(text_argument(fcinfo, 1, "pattern"), text_argument(fcinfo, 2, "replacement"));
    pg::may_read(rule.pattern, true);
    pg::may_read(rule.replacement, true);
    const Vec<Oid> tables = lasting_tables(rule.pattern);
    if (tables.empty())
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, "the pattern reads no table", "Give the pattern a FROM clause.");
    change_rules("add_rewrite_rule()", [&](const pg::Table& table) {
        if (find_rule(table, name)) {
            pg::fail(ERRCODE_DUPLICATE_OBJECT, format("rewrite rule \"{}\" already exists", name),
                     "Drop it first with helios.drop_rewrite_rule().");
        }
        table.insert({PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), PG_GETARG_DATUM(2),
                      CStringGetTextDatum(fixed_search_path()), array_of(tables),
                      array_of(lasting_tables(rule.replacement))});
        return tables;
    });
    PG_RETURN_VOID();
}

HELIOS_FUNCTION(helios_drop_rewrite_rule) {
    const char* name = text_argument(fcinfo, 0, "rule's name");
    change_rules("drop_rewrite_rule()", [&](const pg::Table& table) {
        std::optional<ItemPointerData> tid = find_rule(table, name);
        if (!tid)
            pg::fail(ERRCODE_UNDEFINED_OBJECT, format("rewrite rule \"{}\" does not exist", name),
                     "helios.rewrite_rules lists the rules.");
        table.remove(&*tid);
        return Vec<Oid>{};
    });
    PG_RETURN_VOID();
}

}  // namespace helios::rewrite
