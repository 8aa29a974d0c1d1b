#include "helios/rewrite/guard.hpp"

#include "helios/pg/compat.hpp"
#include "helios/pg/planner.hpp"
#include "helios/pg/watch.hpp"
#include "helios/rewrite/block.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/constraints.hpp"
#include "helios/rewrite/guard_node.hpp"
#include "helios/rewrite/orphans.hpp"
#include "helios/rewrite/reading.hpp"
#include "helios/rewrite/settings.hpp"
#include "helios/rewrite/stats.hpp"
#include "helios/storage/backends.hpp"

namespace helios::rewrite {
namespace {

using catalog::View;

// Counts invalidations by a hash of the relation, to tell whether an unlocked plan has outlived one.
std::array<uint32, 256> invalidations;

int invalidations_of(const PlannedStmt* plan) {
    uint32 sum = 0;
    for (int i = 0; i < list_length(plan->relationOids); i++)
        sum += invalidations[list_nth_oid(plan->relationOids, i) % invalidations.size()];
    return static_cast<int>(sum);
}

// Null if the view is gone, or its definition no longer means what its storage holds.
const delta::Program* current_program(Oid oid) {
    const View* view = catalog::find_view(oid);
    const delta::Program* program = view ? delta::try_program_of(*view) : nullptr;
    return program != nullptr && program->signature == view->signature ? program : nullptr;
}

// One execution of one guard.
class Execution {
public:
    Execution(QueryDesc* request, const PlannedStmt* guarded, Report& report)
        : request_(request),
          snapshot_(request->snapshot),
          original_(without_guard(guarded)),
          guard_(guard_of(guarded)),
          rewrite_(guard_.rewrite),
          report_(report) {}

    PlannedStmt* pick(bool only_explains) {
        Vec<Oid> views = rewrite_.views;
        views.append(guard_.named);
        if (request_->instrument_options != 0 || only_explains)
            std::ranges::for_each(views, [&](Oid view) { name_in_report(view); });
        if (rewrite_.plan != nullptr) {
            check_privileges();
            const char* obstacle = why_unusable();
            if (obstacle == nullptr && !only_explains) obstacle = try_rewrite();
            if (obstacle != nullptr) return fall_back(obstacle);
        }
        if (!only_explains) {
            if (report_.branch == nullptr) report_.branch = "storage";
            for (const Oid view : guard_.named) bring_up_to_date(catalog::get_view(view));
            if (!rewrite_.views.empty()) count_use(rewrite_.views, rewrite_.cost_saved);
        }
        for (const Oid view : views) {
            if (!catalog::get_view(view).options.is_plainly_stored()) complete(catalog::get_view(view), nullptr);
        }
        return chosen_plan();
    }

private:
    // Raises the error that the statement as written would, since another plan is about to take its place.
    void check_privileges() const { pg::may_run(original_, true); }

    void name_in_report(Oid view) const {
        const char* name = pg::relation_name(view);
        if (std::ranges::none_of(report_.views, [&](const char* known) { return strcmp(known, name) == 0; }))
            report_.views.push(name);
    }

    PlannedStmt* fall_back(const char* reason) const {
        report_.branch = "original plan";
        report_.reason = reason;
        report_.changes_merged = 0;
        return original_;
    }

    // What can be told without reading a row. Locks what the rewrite reads.
    const char* why_unusable() const {
        if (!is_enabled() || InSecurityRestrictedOperation()) return "rewriting is off";
        if (const char* reason = why_tables_must_be_read()) return reason;
        for (const auto* entry : each<RangeTblEntry>(rewrite_.plan->rtable)) {
            if (entry->rtekind == RTE_RELATION && !pg::try_lock_with_indexes(entry->relid)) return "a view is locked";
        }
        for (const Oid oid : rewrite_.views) {
            const delta::Program* program = current_program(oid);
            if (program == nullptr || !reads_storage_of(catalog::get_view(oid))) return kChanged;
            if (const char* reason = why_untrusted(catalog::get_view(oid), *program)) return reason;
        }
        return nullptr;
    }

    bool reads_storage_of(const View& view) const {
        return list_member_oid(rewrite_.plan->relationOids, view.storage()) ||
               tables_read(rewrite_.query).contains(view.storage());
    }

    // Tests the rewrite's premises and brings its views up to date, the cheapest steps first. Returns what stopped it.
    const char* try_rewrite() {
        if (!all_hold(rewrite_.premises.preconditions, request_->params)) return "the parameters lie outside the view";
        if (may_see_violations()) return "the snapshot may show rows that break a constraint";
        for (const Oid oid : rewrite_.views) {
            // Merging the previous view may have brought news of DDL.
            const delta::Program* program = current_program(oid);
            if (program == nullptr) return kChanged;
            const View& view = catalog::get_view(oid);
            const Reading reading = read_for_rewrite(view, *program, snapshot_, rewrite_.cost_saved,
                                                     guard_.named.empty() ? original_ : nullptr);
            if (reading.obstacle != nullptr) return reading.obstacle;
            merge(view, reading);
            if (const char* reason = run_probes(view, reading.overlay)) return reason;
        }
        const Stakes stakes{original_->planTree->total_cost, rewrite_.cost_saved};
        for (const Oid key : rewrite_.premises.foreign_keys) {
            if (const char* reason = why_key_may_not_hold(key, snapshot_, stakes)) return reason;
        }
        return nullptr;
    }

    bool may_see_violations() const {
        Vec<Oid> tables = tables_read(rewrite_.query);
        for (const Oid oid : rewrite_.views) {
            const View& view = catalog::get_view(oid);
            tables.erase_if([&](Oid table) { return table == view.storage(); });
            tables.append(view.relations);
        }
        return may_break_constraints(tables, snapshot_);
    }

    const char* run_probes(const View& view, const storage::Overlay* overlay) const {
        for (const Query* query : rewrite_.premises.probes) {
            if (!pg::has_relation(query->rtable, view.storage())) continue;
            const pg::Statement probe{copy(query), create_queryEnv(), request_->params};
            report_.buffers.append(storage::complete(probe, view, overlay, snapshot_));
            if (const char* reason = run_probe(probe, snapshot_, kIrregular)) return reason;
        }
        return nullptr;
    }

    void bring_up_to_date(const View& view) {
        if (completed_.contains(view.oid)) return;
        const Reading reading = read_by_name(view, snapshot_);
        if (reading.obstacle == nullptr) return merge(view, reading);

        report_.branch = "definition";
        report_.reason = reading.obstacle;
        check_privileges();
        for (RangeTblEntry* entry : guarded_entries(statement().query)) {
            if (pg::expanded_view(entry) != view.oid) continue;
            entry->subquery = definition_for(statement(), view, snapshot_, report_.buffers);
            // The reader's conditions must meet no row that the view leaves out.
            entry->security_barrier = true;
        }
        has_definitions_ = true;
    }

    void merge(const View& view, const Reading& reading) {
        if (reading.overlay == nullptr) return;
        report_.buffers.append(std::array{reading.overlay->added, reading.overlay->removed});
        report_.branch = "merged";
        report_.changes_merged += reading.changes;
        complete(view, reading.overlay);
    }

    // A plan that was made on a standby has no scan of memory storage.
    void complete(const View& view, const storage::Overlay* overlay) {
        if (completed_.contains(view.oid)) return;
        completed_.push(view.oid);
        const bool needs_only_storage = !view.options.has_run() && (overlay == nullptr || overlay->is_empty());
        if (needs_only_storage && (RecoveryInProgress() || list_member_oid(as_planned()->relationOids, view.storage())))
            return;
        report_.buffers.append(storage::complete(statement(), view, overlay, snapshot_));
    }

    // A copy of the guard's query, to change for this execution.
    const pg::Statement& statement() {
        if (statement_.query == nullptr) {
            request_->queryEnv = pg::copy_environment(request_->queryEnv);
            statement_ = {copy(rewrite_.query), request_->queryEnv};
        }
        return statement_;
    }

    PlannedStmt* as_planned() const { return rewrite_.plan ? rewrite_.plan : original_; }

    PlannedStmt* chosen_plan() {
        const bool is_outdated = rewrite_.plan != nullptr && invalidations_of(rewrite_.plan) != guard_.invalidations;
        if (statement_.query == nullptr && !is_outdated) return as_planned();
        check_privileges();
        const int options = guard_.cursor_options;
        if (has_definitions_) return pg_plan_query(statement_.query, request_->sourceText, options, request_->params);
        return pg::cached_plan(statement().query, options, [&](Query* query) {
            return pg::next_planner(query, "helios_mv merge", options, nullptr);
        });
    }

    static constexpr const char* kChanged = "a view has changed";
    static constexpr const char* kIrregular = "the view holds times near an irregular change of the clocks";

    QueryDesc* request_;
    Snapshot snapshot_;
    PlannedStmt* original_;
    Guard guard_;
    const Rewrite& rewrite_;
    Report& report_;
    pg::Statement statement_{nullptr};
    bool has_definitions_ = false;
    Vec<Oid> completed_;
};

PlannedStmt* pick_plan(QueryDesc* request, bool only_explains) {
    auto* report = make<Report>();
    PlannedStmt* plan = request->plannedstmt;
    while (is_guarded(plan)) plan = Execution(request, plan, *report).pick(only_explains);
    const bool needs_node = only_explains || request->instrument_options != 0 || !report->buffers.empty();
    plan = needs_node ? with_report(plan, report) : make<PlannedStmt>(*plan);
    plan->queryId = request->plannedstmt->queryId;
    plan->stmt_location = request->plannedstmt->stmt_location;
    plan->stmt_len = request->plannedstmt->stmt_len;
    return plan;
}

ExecutorStart_hook_type next_executor_start = nullptr;

// The pick lives as long as the executor's state; nothing reads a request's statement after ExecutorEnd.
void executor_start(QueryDesc* request, int flags) {
    if (!is_guarded(request->plannedstmt)) return next_executor_start(request, flags);
    MemoryContext memory = new_context("helios guard");
    request->plannedstmt = in_context(
        memory, [&] { return pg::barrier([&] { return pick_plan(request, (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0); }); });
    next_executor_start(request, flags);
    MemoryContextSetParent(memory, request->estate->es_query_cxt);
}

}  // namespace

PlannedStmt* guard_named(PlannedStmt* plan, Query* query, const Vec<Oid>& views, int cursor_options) {
    return with_guard(plan, {{query, nullptr, {}, {}, 0}, views, cursor_options, 0});
}

PlannedStmt* guard_rewrite(PlannedStmt* original, const Rewrite& rewrite, const Vec<Oid>& views, int cursor_options) {
    const PlannedStmt* plan = rewrite.plan;
    PlannedStmt* guarded = with_guard(original, {rewrite, views, cursor_options, invalidations_of(plan)});
    guarded->planTree->startup_cost = plan->planTree->startup_cost;
    guarded->planTree->total_cost = plan->planTree->total_cost;
    guarded->relationOids = list_concat_copy(original->relationOids, plan->relationOids);
    for (const Oid view : rewrite.views) guarded->relationOids = lappend_oid(guarded->relationOids, view);
    guarded->invalItems = list_concat_copy(original->invalItems, plan->invalItems);
    guarded->transientPlan |= plan->transientPlan;
    guarded->dependsOnRole |= plan->dependsOnRole;
    return guarded;
}

Vec<RangeTblEntry*> guarded_entries(Query* query) {
    Vec<RangeTblEntry*> entries;
    pg::each_entry(query, [&](const Query*, RangeTblEntry* entry) {
        const catalog::View* view = view_named_by(entry);
        if (view == nullptr || (!view->options.real_time && view->options.is_plainly_stored())) return;
        if (pg::has_relation(entry->subquery->rtable, view->storage())) entries.push(entry);
    });
    return entries;
}

void install_guard() {
    register_guard_node();
    next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = executor_start;
    pg::watch_relations([](Datum, Oid relid) {
        for (size_t i = 0; i < invalidations.size(); i++)
            invalidations[i] += !OidIsValid(relid) || relid % invalidations.size() == i ? 1 : 0;
    });
}

}  // namespace helios::rewrite
