// Aggregating a table whose partitions are on other servers. The planner sends an aggregate to them only if no group
// spans two. Here each gives its part of every group, and the parts are combined.
#include "helios/capture/triggers.hpp"
#include "helios/delta/slices.hpp"
#include "helios/pg/remote.hpp"

namespace helios::delta {
namespace {

using ir::Rel;

bool can_be_combined(const Expr* call) {
    const aggregate::Kind kind = aggregate::kind_of(AS(Aggref, call));
    return kind != aggregate::Kind::Opaque && kind != aggregate::Kind::Sample;
}

// The partitions, if some are foreign shards and the current user may read each of them by name.
Vec<Oid> shards_of(const Rel* scan) {
    if (!scan->is_foreign || get_rel_relkind(scan->relid) != RELKIND_PARTITIONED_TABLE) return {};
    Vec<Oid> leaves = capture::tables_of({scan->relid, scan->inherit}, AccessShareLock);
    leaves.erase_if([](Oid table) { return get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE; });
    const auto may_read = [](Oid table) { return pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK; };
    return std::ranges::any_of(leaves, pg::is_shard) && std::ranges::all_of(leaves, may_read) ? leaves : Vec<Oid>{};
}

}  // namespace

ir::Result by_shard(Rel* summary) {
    const Pipeline* pipeline = Pipeline::of({summary->inputs[0], {}});
    const Vec<Oid> shards = pipeline ? shards_of(pipeline->source) : Vec<Oid>{};
    if (shards.empty() || !std::ranges::all_of(summary->exprs, can_be_combined)) return {summary, summary->columns};

    Vec<ir::Result> branches;
    for (const Oid shard : shards) {
        Rel* part = ir::with_replaced(summary, pipeline->source, scan_partitions({shard}, pipeline->source));
        branches.push({part, part->columns});
    }
    Rel* parts = ir::make_union(ir::new_columns(pg::types_of(summary->columns)), branches);
    Vec<ir::Key> keys = summary->keys;
    for (int i = 0; i < keys.size(); i++) keys[i].expr = parts->columns[i];
    ir::Result all{ir::make_aggregate(parts, keys, {}), {}};
    all.outputs = all.rel->columns;
    for (int i = 0; i < summary->exprs.size(); i++) {
        Expr* total = aggregate::combined(AS(Aggref, summary->exprs[i]), parts->columns[keys.size() + i]);
        all.outputs.push(as_expr(pg::mutate(total, [&](Node* node, int) {
            return IsA(node, Aggref) ? as_node(ir::column_for(all.rel, as_expr(node))) : nullptr;
        })));
    }
    return all;
}

}  // namespace helios::delta
