#include "helios/pg/remote.hpp"

extern "C" {
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
}

namespace helios::pg {
namespace {

// Citus lists its tables here, by the first column.
Oid citus_catalog() { return get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE); }

UserMapping* mapping_for(Oid role, Oid server) {
    const auto exists = [&](Oid user) {
        return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(user), ObjectIdGetDatum(server));
    };
    return exists(role) || exists(InvalidOid) ? GetUserMapping(role, server) : nullptr;
}

const char* user_in(const UserMapping* mapping) {
    for (auto* option : each<DefElem>(mapping ? mapping->options : NIL)) {
        if (strcmp(option->defname, "user") == 0) return defGetString(option);
    }
    return nullptr;
}

}  // namespace

bool is_distributed(Oid table) {
    const Oid catalog = citus_catalog();
    if (!OidIsValid(catalog)) return false;
    std::array key{scan_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table))};
    Relation tables = table_open(catalog, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(tables, get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE),
                           true, nullptr, 1, key.data());
    const bool found = HeapTupleIsValid(systable_getnext(scan));
    systable_endscan(scan);
    table_close(tables, AccessShareLock);
    return found;
}

bool is_shard(Oid table) {
    return is_distributed(table) || (get_rel_relkind(table) == RELKIND_FOREIGN_TABLE && get_rel_relispartition(table) &&
                                     GetFdwRoutineByRelId(table)->GetForeignUpperPaths != nullptr);
}

PlannedStmt* with_shard_cost(PlannedStmt* plan) {
    constexpr Cost kShardCost = 10000;
    const auto is_sharded = [](const RangeTblEntry* entry) {
        return entry->rtekind == RTE_RELATION && is_distributed(entry->relid);
    };
    if (OidIsValid(citus_catalog()) && std::ranges::any_of(each<RangeTblEntry>(plan->rtable), is_sharded))
        plan->planTree->total_cost += kShardCost;
    return plan;
}

// Where a mapping names no user, the wrapper may log each role in as itself.
bool has_same_remote_user(Oid table, Oid role, Oid other_role) {
    if (role == other_role || get_rel_relkind(table) != RELKIND_FOREIGN_TABLE) return true;
    const Oid server = GetForeignServerIdByRelId(table);
    const UserMapping* one = mapping_for(role, server);
    const UserMapping* other = mapping_for(other_role, server);
    if (one == nullptr && other == nullptr) return true;
    return user_in(one) != nullptr && user_in(other) != nullptr && strcmp(user_in(one), user_in(other)) == 0;
}

void plan_by_shard() {
    for (const char* name : {"enable_partitionwise_aggregate", "enable_partitionwise_join"})
        set_config_option(name, "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

}  // namespace helios::pg
