// Each rule is a view of constants, which pg_dump writes and no publication includes. Anyone may create views in that
// schema, so one counts only while its owner may declare rules.
#include "helios/pg/compat.hpp"
#include "helios/pg/watch.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/rules.hpp"
#include "helios/storage/layout.hpp"

extern "C" {
#include "catalog/pg_extension.h"
}

namespace helios::rewrite {
namespace {

enum Column : uint8_t { kName, kPattern, kReplacement, kSearchPath, kPatternTables, kReplacementTables, kColumns };
using Fields = std::array<const char*, kColumns>;
constexpr Fields kColumnNames = {"name",        "pattern",        "replacement",
                                 "search_path", "pattern_tables", "replacement_tables"};

// The names of the views begin with this.
constexpr const char* kPrefix = "rewrite rule";

struct Loaded {
    MemoryContext memory = nullptr;
    Vec<Rule> rules = {};
};

Loaded loaded;
bool is_current = false;

// Each table as its schema and its name. A regclass would have to exist before the rule is restored.
const char* print_tables(const Vec<Oid>& tables) {
    Vec<const char*> names;
    for (const Oid relid : tables) {
        if (get_rel_persistence(relid) == RELPERSISTENCE_TEMP) {
            pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED,
                     format("a rewrite rule cannot use temporary table {}", pg::relation_name(relid)),
                     "Use a permanent table.");
        }
        names.push(quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid)));
    }
    return join(names, ".");
}

// A table that is gone gives InvalidOid.
Vec<Oid> find_tables(const char* printed) {
    List* parts = NIL;
    SplitIdentifierString(pstrdup(printed), '.', &parts);
    const std::span<char*> names = each<char>(parts);
    Vec<Oid> tables;
    for (size_t i = 0; i + 1 < names.size(); i += 2) {
        const Oid schema = GetSysCacheOid1(NAMESPACENAME, Anum_pg_namespace_oid, CStringGetDatum(names[i]));
        tables.push(get_relname_relid(names[i + 1], schema));
    }
    return tables;
}

Oid declaring_function() {
    constexpr std::array<Oid, 3> kTypes = {TEXTOID, TEXTOID, TEXTOID};
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("add_rewrite_rule"),
                           PointerGetDatum(buildoidvector(kTypes.data(), kTypes.size())),
                           ObjectIdGetDatum(get_namespace_oid("helios", true)));
}

Vec<Oid> rule_views() {
    std::array<ScanKeyData, 2> keys;
    const auto name = [](char last) {
        return DirectFunctionCall1(namein, CStringGetDatum(format("{}{}", kPrefix, last)));
    };
    ScanKeyInit(&keys[0], Anum_pg_class_relname, BTGreaterEqualStrategyNumber, F_NAMEGE, name('_'));
    ScanKeyInit(&keys[1], Anum_pg_class_relname, BTLessStrategyNumber, F_NAMELT, name('_' + 1));
    Relation relations = table_open(RelationRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(relations, ClassNameNspIndexId, true, nullptr, keys.size(), keys.data());
    Vec<Oid> views;
    while (HeapTuple tuple = systable_getnext(scan)) {
        const auto* form = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple));
        if (form->relkind == RELKIND_VIEW && form->relnamespace == get_namespace_oid(pg::kStoreSchema, true) &&
            pg::may_execute(declaring_function(), form->relowner)) {
            views.push(form->oid);
        }
    }
    systable_endscan(scan);
    table_close(relations, AccessShareLock);
    return views;
}

// Takes no lock, so that no query waits for a rule to be dropped.
std::optional<Fields> fields_of(Oid view) {
    HeapTuple tuple = SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum("_RETURN"));
    if (tuple == nullptr) return std::nullopt;
    bool is_null = false;
    const char* action = TextDatumGetCString(SysCacheGetAttr(RULERELNAME, tuple, Anum_pg_rewrite_ev_action, &is_null));
    ReleaseSysCache(tuple);
    const auto targets = each<TargetEntry>(linitial_node(Query, static_cast<List*>(stringToNode(action)))->targetList);
    if (targets.size() != kColumns) return std::nullopt;
    Fields fields{};
    for (int i = 0; i < kColumns; i++) {
        if ((fields[i] = text_of(targets[i]->expr)) == nullptr) return std::nullopt;
    }
    return fields;
}

void load_rules() {
    static bool watching = false;
    if (!std::exchange(watching, true)) {
        pg::watch_relations([](Datum, Oid) { is_current = false; });
        for (const int catalog : {PROCOID, AUTHOID, AUTHMEMROLEMEM}) {
            CacheRegisterSyscacheCallback(catalog, [](Datum, int, uint32) { is_current = false; }, 0);
        }
    }
    // A caller may still be reading the old ones.
    if (loaded.memory != nullptr) MemoryContextSetParent(loaded.memory, TopTransactionContext);
    loaded = {};
    is_current = true;
    Loaded fresh{AllocSetContextCreate(CurrentMemoryContext, "helios rules", ALLOCSET_START_SMALL_SIZES)};
    in_context(fresh.memory, [&] {
        for (const Oid view : rule_views()) {
            const std::optional<Fields> row = fields_of(view);
            if (!row) continue;
            fresh.rules.push({view, (*row)[kName], (*row)[kPattern], (*row)[kReplacement], (*row)[kSearchPath],
                              find_tables((*row)[kPatternTables]), find_tables((*row)[kReplacementTables])});
        }
    });
    MemoryContextSetParent(fresh.memory, CacheMemoryContext);
    loaded = std::move(fresh);
}

std::span<const Rule> all_rules() {
    if (!is_current || loaded.memory == nullptr) load_rules();
    return {loaded.rules.begin(), loaded.rules.end()};
}

void store_rule(const Fields& fields) {
    Query* query = pg::empty_select();
    Vec<const char*> names;
    for (int i = 0; i < kColumns; i++) {
        query->targetList =
            lappend(query->targetList, makeTargetEntry(text_const(fields[i]), static_cast<AttrNumber>(i + 1),
                                                       pstrdup(names.push(kColumnNames[i])), false));
    }
    char* name = ChooseRelationName(kPrefix, nullptr, "declared", get_namespace_oid(pg::kStoreSchema, false), false);
    const ObjectAddress view{RelationRelationId,
                             storage::create_view(makeRangeVar(pstrdup(pg::kStoreSchema), name, -1), query, names), 0};
    const ObjectAddress extension{ExtensionRelationId, get_extension_oid("helios_mv", false), 0};
    recordDependencyOn(&view, &extension, DEPENDENCY_AUTO);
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

// Locks out others who would change the rules.
const Rule* find_for_change(const char* command, const char* name) {
    PreventCommandIfReadOnly(command);
    LockDatabaseObject(ProcedureRelationId, declaring_function(), 0, ExclusiveLock);
    const std::span<const Rule> rules = all_rules();
    const auto found = std::ranges::find_if(rules, [&](const Rule& rule) { return strcmp(rule.name, name) == 0; });
    return found == rules.end() ? nullptr : &*found;
}

}  // namespace

Vec<const Rule*> rules_on(const Vec<Oid>& tables) {
    Vec<const Rule*> rules;
    if (tables.empty()) return rules;
    for (const Rule& rule : all_rules()) {
        if (std::ranges::all_of(rule.pattern_tables, [&](Oid relid) { return tables.contains(relid); }))
            rules.push(&rule);
    }
    return rules;
}

HELIOS_FUNCTION(helios_declared_rules) {
    const pg::ResultRows result(fcinfo);
    for (const Rule& rule : all_rules()) {
        int column = 0;
        for (const char* text : {rule.name, rule.pattern, rule.replacement, rule.search_path})
            pg::set_text(result.row, column++, text);
        result.add();
    }
    PG_RETURN_VOID();
}

HELIOS_FUNCTION(helios_add_rewrite_rule) {
    const char* name = text_argument(fcinfo, 0, "rule's name");
    const char* pattern = text_argument(fcinfo, 1, "pattern");
    const char* replacement = text_argument(fcinfo, 2, "replacement");
    const ParsedRule rule = parse_rule(pattern, replacement);
    pg::may_read(rule.pattern, true);
    pg::may_read(rule.replacement, true);
    const Vec<Oid> tables = tables_read(rule.pattern);
    if (tables.empty())
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, "the pattern reads no table", "Give the pattern a FROM clause.");
    if (find_for_change("add_rewrite_rule()", name) != nullptr) {
        pg::fail(ERRCODE_DUPLICATE_OBJECT, format("rewrite rule \"{}\" already exists", name),
                 "Drop it first with helios.drop_rewrite_rule().");
    }
    store_rule({name, pattern, replacement, fixed_search_path(), print_tables(tables),
                print_tables(tables_read(rule.replacement))});
    // Cached plans and matches may have a better alternative now.
    for (const Oid relid : tables) CacheInvalidateRelcacheByRelid(relid);
    CommandCounterIncrement();
    PG_RETURN_VOID();
}

HELIOS_FUNCTION(helios_drop_rewrite_rule) {
    const char* name = text_argument(fcinfo, 0, "rule's name");
    const Rule* rule = find_for_change("drop_rewrite_rule()", name);
    if (rule == nullptr) {
        pg::fail(ERRCODE_UNDEFINED_OBJECT, format("rewrite rule \"{}\" does not exist", name),
                 "helios.rewrite_rules lists the rules.");
    }
    pg::drop_relation(rule->holder, DROP_RESTRICT);
    PG_RETURN_VOID();
}

}  // namespace helios::rewrite
