// Finding the extension's own tables, and hearing when they or the list of views change.
#include "helios/catalog/records.hpp"
#include "helios/pg/watch.hpp"

namespace helios::catalog {
namespace {

constexpr std::array kOwnTables = {"views",   "states", "invalidations", "change_log",
                                   "history", "runs",   "witnesses",     "bypasses"};

// All invalid where the extension is not installed.
using OwnTables = std::array<Oid, kOwnTables.size()>;

OwnTables tables{};
bool tables_are_known = false;
uint64 changes = 1;

// A change to the list is announced as one to its table, and so is the extension's end.
void on_relation_change(Datum /*unused*/, Oid relid) {
    if (OidIsValid(tables[0]) && OidIsValid(relid) && relid != tables[0]) return;
    tables_are_known = false;
    changes++;
}

OwnTables find_own_tables() {
    OwnTables found{};
    const Oid schema = get_namespace_oid(pg::kStoreSchema, true);
    if (!OidIsValid(schema) || !OidIsValid(get_extension_oid("helios_mv", true))) return found;
    for (size_t i = 0; i < kOwnTables.size(); i++) found[i] = get_relname_relid(kOwnTables[i], schema);
    return std::ranges::find(found, InvalidOid) == found.end() ? found : OwnTables{};
}

}  // namespace

bool is_installed() {
    static bool watching = false;
    if (!std::exchange(watching, true)) pg::watch_relations(on_relation_change);
    while (!tables_are_known) {
        const uint64 seen = changes;
        tables = find_own_tables();
        tables_are_known = changes == seen;
    }
    return OidIsValid(tables[0]);
}

bool is_own_table(Oid relid) { return is_installed() && std::ranges::find(tables, relid) != tables.end(); }

Oid oid_of(OwnTable table) {
    if (!is_installed()) {
        pg::fail(ERRCODE_UNDEFINED_OBJECT, "extension \"helios_mv\" is not installed in this database",
                 "Run CREATE EXTENSION helios_mv.");
    }
    return tables[static_cast<int>(table)];
}

pg::Table open(OwnTable table, LOCKMODE mode) { return {oid_of(table), mode}; }

void announce_change() {
    CacheInvalidateRelcacheByRelid(oid_of(OwnTable::Views));
    CommandCounterIncrement();
}

uint64 announcements() { return changes; }

}  // namespace helios::catalog

HELIOS_FUNCTION(helios_revoke_default_privileges) {
    const Oid schema = get_namespace_oid(helios::pg::kStoreSchema, false);
    for (const char* name : helios::catalog::kOwnTables) helios::pg::revoke_all(get_relname_relid(name, schema));
    PG_RETURN_VOID();
}
