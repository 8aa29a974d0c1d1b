#include "helios/rewrite/choose.hpp"

#include "helios/rewrite/exact.hpp"
#include "helios/rewrite/settings.hpp"
#include "helios/rewrite/stats.hpp"

namespace helios::rewrite {
namespace {

Vec<const catalog::View*> views_on_tables_of(Query* query) {
    Vec<const catalog::View*> views;
    pg::each_node(query, [&](Node* node) {
        const auto* entry = AS(RangeTblEntry, node);
        if (entry == nullptr || entry->rtekind != RTE_RELATION) return;
        for (const catalog::View* view : catalog::views_reading(entry->relid)) views.push_unique(view);
    });
    return views;
}

const delta::Program* usable_program(const catalog::View& view) {
    if (!view.options.rewrite || view.signature == 0) return nullptr;
    const delta::Program* program = delta::try_program_of(view);
    const bool usable =
        program != nullptr && program->signature == view.signature && program->survey.instabilities.empty() &&
        (program->fully_captured || view.options.max_staleness > 0) && delta::settings_match(view, *program) &&
        ConditionalLockRelationOid(view.storage(), AccessShareLock);
    return usable ? program : nullptr;
}

}  // namespace

bool is_worth_matching(Query* query) { return is_enabled() && !views_on_tables_of(query).empty(); }

std::optional<Rewrite> choose(Query* query, const PlannedStmt* original, const Planning& planning) {
    count(Counter::Queries);
    const Cost before = original->planTree->total_cost;
    for (const catalog::View* view : views_on_tables_of(query)) {
        const delta::Program* program = usable_program(*view);
        if (program == nullptr) continue;
        const Outcome<Query*> rewritten = match_exactly(query, *view, *program);
        if (!rewritten) continue;
        PlannedStmt* plan = planning.plan(rewritten.value);
        const Cost saved = before - plan->planTree->total_cost;
        if (!is_forced() && saved < before * settings.min_cost_savings_percent / 100) continue;
        count(Counter::Rewrites);
        return Rewrite{rewritten.value, plan, {view->oid}, nullptr, saved};
    }
    count(Counter::NoMatch);
    return std::nullopt;
}

}  // namespace helios::rewrite
