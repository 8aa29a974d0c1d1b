#include "helios/refresh/choice.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/refresh/partitions.hpp"
#include "helios/refresh/refresh.hpp"

namespace helios::refresh {
namespace {

using catalog::Method;
using catalog::View;

// Timings of less work than this say little about what recomputing costs.
constexpr double kLeastMeasuredMs = 50;

// Until it is measured, a change is taken to cost as much as recomputing this many rows.
constexpr double kAssumedRowsPerChange = 8;

// As VACUUM or ANALYZE last found them, or -1.
double counted_rows(Oid table) {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (!HeapTupleIsValid(tuple)) return -1;
    const double rows = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->reltuples;
    ReleaseSysCache(tuple);
    return rows;
}

// Most changes are far below the threshold, which the last count shows without measuring the table's files.
bool is_above_threshold(catalog::SourceId source, const capture::Tally& tally) {
    const auto is_above = [&](double rows) {
        return static_cast<double>(tally.changes) * 100 > catalog::settings.full_refresh_threshold_percent * rows;
    };
    return tally.changes > 1 && is_above(counted_rows(source.relid) / 2) &&
           is_above(estimated_rows(capture::tables_of(source, NoLock), tally.removed));
}

// Why recomputing is likely to be quicker than applying the pending changes, or null.
const char* why_recomputing_pays(const View& view, const delta::Program& program, const Freshness& freshness) {
    for (const catalog::SourceUse& source : view.sources) {
        if (is_above_threshold(source.id, freshness.pending->of(source.id))) {
            return format("more than {}% of {} changed", catalog::settings.full_refresh_threshold_percent,
                          pg::relation_name(source.id.relid));
        }
    }
    const catalog::State& state = *freshness.state;
    const int64 changes = freshness.pending->changes();
    if (changes < kLeastMeasuredChanges || state.full_ms < kLeastMeasuredMs) return nullptr;
    const double each = state.ms_per_change > 0
                            ? state.ms_per_change
                            : kAssumedRowsPerChange * state.full_ms / std::max(source_rows(program), 1.0);
    return static_cast<double>(changes) * each > state.full_ms
               ? "recomputing has been quicker than applying this many changes"
               : nullptr;
}

}  // namespace

const char* why_full(const View& view, const delta::Program& program, const Freshness& freshness, Method method) {
    if (view.options.forgoes_stages && !freshness.is_fresh()) return join(program.obstacles, "; ");
    const bool trusts_loaders = method == Method::Incremental && program.keeps_states && !program.fully_captured;
    if (trusts_loaders && freshness.can_catch_up && freshness.replaced.empty()) return nullptr;
    if (freshness.stale_reason != nullptr)
        return program.fully_captured || trusts_loaders ? freshness.stale_reason : join(program.obstacles, "; ");
    if (method == Method::Full) return "a full refresh was asked for";
    if (freshness.pending->changes() == 0) return nullptr;
    if (!program.is_incremental()) return join(program.obstacles, "; ");
    if (method == Method::Incremental || view.options.method == Method::Incremental) return nullptr;
    if (view.options.method == Method::Full) return "the view's method is full";
    return why_recomputing_pays(view, program, freshness);
}

// Recomputing a small view is too quick to need holding back.
bool would_recompute(const View& view) {
    const delta::Program& program = delta::program_of(view);
    bool recomputes = false;
    pg::with_latest_snapshot([&] {
        const Freshness freshness = freshness_of(view, program, GetActiveSnapshot());
        const bool is_small =
            program.is_incremental() && freshness.state && freshness.state->full_ms < kLeastMeasuredMs;
        const auto changed = changed_partitions(view, program, freshness, view.options.method);
        recomputes = !is_small &&
                     (changed ? changed->obstacle : why_full(view, program, freshness, view.options.method)) != nullptr;
    });
    return recomputes;
}

}  // namespace helios::refresh
