// The planner knows little about how many groups several keys make, and nothing about buckets. So a view's size is
// estimated by running its definition on a sample.
#include "helios/capture/triggers.hpp"
#include "helios/commands/advisor.hpp"
#include "helios/pg/statement.hpp"
#include "helios/refresh/freshness.hpp"
#include "helios/rewrite/merge.hpp"
#include "helios/rewrite/rules.hpp"
#include "helios/rewrite/search.hpp"

namespace helios::commands {
namespace {

constexpr double kSampleRows = 30000;

// A view pays if it has at most this share of the rows that it sums up, and if reading it has at most this share of the
// cost.
constexpr double kLargestRowShare = 0.5;
constexpr double kLargestCostShare = 0.75;

// Planning the rewrite and checking that the view is fresh.
constexpr Cost kOverhead = 10;

// A tuple's header and line pointer, a stored value with its hidden state, and an entry of the key index.
constexpr int kRowBytes = 28;
constexpr int kColumnBytes = 20;
constexpr int kIndexBytes = 24;

double rows_of(const RangeTblEntry* table) {
    return refresh::estimated_rows(capture::tables_of({table->relid, table->inh}, AccessShareLock));
}

// Makes the query read a share of its largest table, and returns that share.
double sample(Query* query, const Need& need) {
    const auto entry_at = [&](int index) { return rt_fetch(index, need.tables->rtable); };
    const RangeTblEntry* largest =
        entry_at(std::ranges::max(need.from->tables, {}, [&](int index) { return rows_of(entry_at(index)); }));
    const double share = kSampleRows / std::max(rows_of(largest), kSampleRows);
    const auto entries = each<RangeTblEntry>(query->rtable);
    const auto entry = std::ranges::find(entries, largest->relid, &RangeTblEntry::relid);
    if (share == 1 || entry == entries.end()) return 1;

    auto* clause = (*entry)->tablesample = makeNode(TableSampleClause);
    clause->tsmhandler = F_BERNOULLI;
    clause->args = lappend(NIL, makeConst(FLOAT4OID, -1, InvalidOid, sizeof(float4),
                                          Float4GetDatum(static_cast<float4>(100 * share)), false, true));
    clause->repeatable = pg::cast(pg::int4_const(0), FLOAT8OID);
    return share;
}

struct Census {
    double rows;  // that the view sums up
    double groups;
};

// The estimator is Haas and Stokes's, as in ANALYZE. The first output after the keys is count(*).
Census take_census(Query* query, const Need& need) {
    const double share = sample(query, need);
    const int keys = list_length(query->groupClause);
    query->targetList = list_truncate(query->targetList, keys + 1);
    double rows = 0;
    double groups = 0;
    double singles = 0;
    pg::run_bulk({query}, [&](Row row) {
        rows += static_cast<double>(DatumGetInt64(row.values[keys]));
        singles += DatumGetInt64(row.values[keys]) == 1;
        groups++;
    });
    return {rows / share, rows == 0 ? 1 : rows * groups / (rows - singles + singles * share)};
}

bool is_incremental(const Query* definition) {
    const delta::Program* program = delta::analyze(copy(definition), catalog::default_options());
    return program->is_incremental() && program->shape != nullptr;
}

}  // namespace

bool estimate(Design& design) {
    const Need& first = *design.needs[0];
    Vec<Oid> no_parameters;
    Query* query = rewrite::parse_select(design.definition, "definition", no_parameters);
    if (!is_incremental(query)) return false;
    const Census census = take_census(query, first);
    design.rows = std::round(census.groups);
    design.bytes = design.rows * (kRowBytes + design.width * kColumnBytes + kIndexBytes);
    design.write_cost = rewrite::cost_per_change(list_length(first.tables->rtable) == 1);

    const Cost scan = kOverhead + design.rows * cpu_tuple_cost + std::ceil(design.bytes / BLCKSZ) * seq_page_cost;
    for (const Need* need : design.needs) {
        const Cost after = scan + design.rows * cpu_operator_cost *
                                      (need->keys.size() + need->aggregates.size() + need->from->quals.size());
        if (after > kLargestCostShare * need->cost) return false;
        design.saving += (need->cost - after) * need->statement->calls;
    }
    return design.rows <= std::max(1.0, kLargestRowShare * census.rows);
}

// Each row was inserted once, which costs about what filling the view does.
Cost cost_of_counted_writes(const Design& design) {
    int64 changes = 0;
    for (const auto* entry : each<RangeTblEntry>(design.needs[0]->tables->rtable)) {
        for (const Oid table : capture::tables_of({entry->relid, entry->inh}, AccessShareLock)) {
            changes += 2 * DatumGetInt64(OidFunctionCall1(F_PG_STAT_GET_TUPLES_UPDATED, ObjectIdGetDatum(table))) +
                       DatumGetInt64(OidFunctionCall1(F_PG_STAT_GET_TUPLES_DELETED, ObjectIdGetDatum(table)));
        }
    }
    return static_cast<double>(changes) * design.write_cost;
}

}  // namespace helios::commands
