#include "helios/rewrite/reading.hpp"

#include "helios/ir/build.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/merge.hpp"
#include "helios/rewrite/partitions.hpp"
#include "helios/rewrite/settings.hpp"
#include "helios/storage/backends.hpp"

namespace helios::rewrite {
namespace {

using catalog::View;
using refresh::Freshness;

constexpr const char* kTooManyChanges = "too many changes are pending";
constexpr const char* kCannotMerge = "its pending changes cannot be merged";

// A read by name merges at least this many changes, and at most this share of its tables' rows.
constexpr int64 kAlwaysMergedChanges = 10000;
constexpr double kMostMergedShare = 0.1;

Reading with_overlay(const Freshness& freshness, const storage::Overlay* overlay) {
    if (overlay == nullptr) return {kCannotMerge};
    return {nullptr, overlay, freshness.pending->changes()};
}

Reading with_slices(const StaleSlices& stale, Snapshot snapshot) {
    if (stale.slices.empty() && !stale.changed.applies_changes) return {};
    return with_overlay(stale.freshness, stale.overlay(snapshot));
}

// What a rewrite has to do before it can read a view: nothing, recompute some partitions, or merge changes.
struct CatchUp {
    const char* obstacle = nullptr;
    Cost cost = 0;
    std::optional<StaleSlices> stale = {};
    bool merges = false;
};

CatchUp catch_up_for(const View& view, const delta::Program& program, const Freshness& freshness,
                     const PlannedStmt* original) {
    if (!freshness.state || !freshness.state->populated || freshness.is_lost) return {freshness.stale_reason};
    if (freshness.staleness() <= view.options.max_staleness) return {};
    if (const auto stale = StaleSlices::find(view, program, freshness, original))
        return {.cost = stale->cost(), .stale = stale};
    if (freshness.stale_reason != nullptr) return {freshness.stale_reason};
    if (!program.is_incremental()) return {kCannotMerge};
    return {.cost = cost_of_merging(program, freshness), .merges = true};
}

bool runs_as_invoker(Oid relid) {
    Relation relation = relation_open(relid, AccessShareLock);
    const bool does = relation->rd_rel->relkind == RELKIND_VIEW && RelationHasSecurityInvoker(relation);
    relation_close(relation, NoLock);
    return does;
}

bool means_the_same_to_reader(const View& view, const delta::Program& program) {
    return delta::settings_match(view, program) && program.fully_captured && may_execute_all(program) &&
           program.calls_only_builtins() && std::ranges::none_of(program.survey.relations, runs_as_invoker);
}

}  // namespace

// Serializable transactions detect conflicts by the table rows that they read.
const char* why_tables_must_be_read() {
    if (IsolationIsSerializable()) return "the transaction is serializable";
    return IsInParallelMode() ? "the statement runs inside a parallel query" : nullptr;
}

Reading read_for_rewrite(const View& view, const delta::Program& program, Snapshot snapshot, Cost saving,
                         const PlannedStmt* original) {
    const Freshness freshness = refresh::freshness_of(view, program, snapshot);
    const CatchUp work = catch_up_for(view, program, freshness, original);
    const bool is_affordable = work.cost <= saving || is_forced();
    if (work.stale) return is_affordable ? with_slices(*work.stale, snapshot) : Reading{"too many partitions changed"};
    if (!work.merges) return {work.obstacle};
    if (!is_affordable) return {kTooManyChanges};
    if (!std::ranges::all_of(program.tables, pg::try_lock_with_indexes) ||
        !std::ranges::all_of(view.stores, pg::try_lock_with_indexes))
        return {"a table is locked"};
    return with_overlay(freshness, pending_overlay(view, program, freshness, snapshot));
}

Reading read_by_name(const View& view, Snapshot snapshot) {
    if (!view.options.real_time) return {storage::why_lost(view, snapshot)};
    const delta::Program& program = delta::program_of(view);
    if (const char* reason = why_tables_must_be_read()) return {reason};
    if (refresh::is_still_fresh(view, snapshot)) return {};
    const Freshness freshness = refresh::freshness_of(view, program, snapshot);
    if (const auto stale = StaleSlices::find(view, program, freshness, nullptr)) return with_slices(*stale, snapshot);
    if (freshness.stale_reason != nullptr || freshness.is_fresh()) return {freshness.stale_reason};
    const int64 changes = freshness.pending->changes();
    if (changes > kAlwaysMergedChanges &&
        static_cast<double>(changes) > kMostMergedShare * refresh::source_rows(program))
        return {kTooManyChanges};
    return with_overlay(freshness, pending_overlay(view, program, freshness, snapshot));
}

Cost cost_of_pending_changes(Oid view_oid) {
    const View* view = catalog::find_view(view_oid);
    const delta::Program* program = view ? delta::try_program_of(*view) : nullptr;
    if (program == nullptr || !ActiveSnapshotSet()) return 0;
    const Freshness freshness = refresh::freshness_of(*view, *program, GetActiveSnapshot());
    const CatchUp work = catch_up_for(*view, *program, freshness, nullptr);
    return work.obstacle != nullptr ? disable_cost : work.cost;
}

Query* definition_for(const pg::Statement& statement, const View& view, Snapshot snapshot, Vec<pg::Buffer*>& buffers) {
    const delta::Program& program = delta::program_of(view);
    if (means_the_same_to_reader(view, program)) return pg::expand_view(view.definition);
    pg::Buffer* rows = buffers.push(make<pg::Buffer>(pg::types_of(program.top().outputs)));
    PushActiveSnapshot(snapshot);
    delta::as_owner(view, [&] { pg::run_bulk({pg::expand_view(view.definition)}, [&](Row row) { rows->add(row); }); });
    PopActiveSnapshot();
    ir::Rel* buffer = ir::make_buffer(rows, ir::new_columns(rows->types()));
    return ir::build({buffer, buffer->columns}, statement.buffers).query;
}

}  // namespace helios::rewrite
