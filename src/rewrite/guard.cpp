#include "helios/rewrite/guard.hpp"

#include "helios/ir/build.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/watch.hpp"
#include "helios/refresh/freshness.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/guard_node.hpp"
#include "helios/rewrite/merge.hpp"
#include "helios/rewrite/partitions.hpp"
#include "helios/storage/backends.hpp"

namespace helios::rewrite {
namespace {

using catalog::View;

// Planner cost of merging one change into a view of one table, and of several.
constexpr Cost kCostPerSimpleChange = 0.1;
constexpr Cost kCostPerJoinedChange = 1.0;

// A read by name merges at least this many changes, and at most this share of its tables' rows.
constexpr int64 kAlwaysMergedChanges = 10000;
constexpr double kMostMergedShare = 0.1;

// Counts invalidations by a hash of the relation, to tell whether an unlocked plan has outlived one.
std::array<uint32, 256> invalidations;

uint32 invalidations_of(const PlannedStmt* plan) {
    uint32 sum = 0;
    for (int i = 0; i < list_length(plan->relationOids); i++)
        sum += invalidations[list_nth_oid(plan->relationOids, i) % invalidations.size()];
    return sum;
}

// A plan's private data can only be nodes.
struct Guard {
    Query* query;
    PlannedStmt* plan;  // null if the guard's child is the query's plan
    Expr* precondition;
    List* rewritten;
    List* named;
    int cursor_options;
    uint32 invalidations;
    Cost cost_saved;

    List* pack() const {
        Const* numbers = makeConst(FLOAT8OID, -1, InvalidOid, sizeof(Cost), Float8GetDatum(cost_saved), false, true);
        List* integers = lappend_int(lappend_int(NIL, cursor_options), static_cast<int>(invalidations));
        return to_list(std::array<void*, 7>{query, plan, precondition, rewritten, named, integers, numbers});
    }

    static Guard unpack(const List* data) {
        const auto* integers = static_cast<List*>(list_nth(data, 5));
        return {static_cast<Query*>(list_nth(data, 0)),
                static_cast<PlannedStmt*>(list_nth(data, 1)),
                as_expr(list_nth(data, 2)),
                static_cast<List*>(list_nth(data, 3)),
                static_cast<List*>(list_nth(data, 4)),
                linitial_int(integers),
                static_cast<uint32>(lsecond_int(integers)),
                DatumGetFloat8(list_nth_node(Const, data, 6)->constvalue)};
    }
};

List* to_oid_list(const Vec<Oid>& oids) {
    List* list = NIL;
    for (const Oid oid : oids) list = lappend_oid(list, oid);
    return list;
}

Vec<Oid> from_oid_list(const List* list) {
    Vec<Oid> oids;
    for (int i = 0; i < list_length(list); i++) oids.push(list_nth_oid(list, i));
    return oids;
}

// Serializable transactions detect conflicts by the table rows that they read.
const char* why_tables_must_be_read() {
    if (IsolationIsSerializable()) return "the transaction is serializable";
    return IsInParallelMode() ? "the statement runs inside a parallel query" : nullptr;
}

bool runs_as_invoker(Oid relid) {
    Relation relation = relation_open(relid, AccessShareLock);
    const bool does = relation->rd_rel->relkind == RELKIND_VIEW && RelationHasSecurityInvoker(relation);
    relation_close(relation, NoLock);
    return does;
}

// One execution of one guard.
class Execution {
public:
    Execution(QueryDesc* request, PlannedStmt* guarded, Report& report)
        : request_(request),
          original_(without_guard(guarded)),
          guard_(Guard::unpack(guard_data(guarded))),
          report_(report) {}

    PlannedStmt* pick(bool only_explains) {
        if (request_->instrument_options != 0 || only_explains) {
            for (const List* views : {guard_.rewritten, guard_.named}) {
                for (const Oid view : from_oid_list(views)) name_in_report(view);
            }
        }
        if (guard_.plan != nullptr) pg::may_run(original_, true);
        if (const char* reason = guard_.plan ? why_not_rewrite(only_explains) : nullptr) {
            report_.branch = "original plan";
            report_.reason = reason;
            report_.changes_merged = 0;
            return original_;
        }
        if (!only_explains) {
            if (report_.branch == nullptr) report_.branch = "storage";
            for (const Oid view : from_oid_list(guard_.named)) bring_up_to_date(catalog::get_view(view));
            const Vec<Oid> used = from_oid_list(guard_.rewritten);
            if (!used.empty()) count_use({used.begin(), used.end()}, guard_.cost_saved);
        }
        for (const List* views : {guard_.rewritten, guard_.named}) {
            for (const Oid view : from_oid_list(views)) {
                if (!catalog::get_view(view).options.is_plainly_stored()) complete(catalog::get_view(view), nullptr);
            }
        }
        return chosen_plan();
    }

private:
    void name_in_report(Oid view) const {
        const char* name = pg::relation_name(view);
        if (std::ranges::none_of(report_.views, [&](const char* known) { return strcmp(known, name) == 0; }))
            report_.views.push(name);
    }

    PlannedStmt* chosen_plan() {
        const bool is_outdated = guard_.plan != nullptr && invalidations_of(guard_.plan) != guard_.invalidations;
        if (statement_.query == nullptr && !is_outdated) return guard_.plan ? guard_.plan : original_;
        pg::may_run(original_, true);
        const int options = guard_.cursor_options;
        if (has_definitions_) return pg_plan_query(statement_.query, request_->sourceText, options, request_->params);
        return pg::cached_plan(statement().query, options, [&](Query* query) { return plan_plainly(query, options); });
    }

    // A copy of the guard's query, to change for this execution.
    const pg::Statement& statement() {
        if (statement_.query == nullptr) {
            request_->queryEnv = pg::copy_environment(request_->queryEnv);
            statement_ = {copy(guard_.query), request_->queryEnv};
        }
        return statement_;
    }

    // A plan that was made on a standby has no scan of memory storage.
    void complete(const View& view, const storage::Overlay* overlay) {
        const bool is_as_planned = !view.options.has_run() && (overlay == nullptr || overlay->is_empty());
        if (completed_.contains(view.oid)) return;
        completed_.push(view.oid);
        if (is_as_planned && (RecoveryInProgress() ||
                              list_member_oid((guard_.plan ? guard_.plan : original_)->relationOids, view.storage())))
            return;
        report_.buffers.append(storage::complete(statement(), view, overlay, request_->snapshot));
    }

    bool precondition_holds() const {
        if (guard_.precondition == nullptr) return true;
        ExprContext* context = CreateStandaloneExprContext();
        context->ecxt_param_list_info = request_->params;
        bool holds = false;
        const ErrorData* error = pg::attempt([&] {
            bool is_null = false;
            const Datum value = ExecEvalExpr(
                ExecInitExprWithParams(expression_planner(guard_.precondition), request_->params), context, &is_null);
            holds = !is_null && DatumGetBool(value);
        });
        FreeExprContext(context, error == nullptr);
        return holds;
    }

    const char* why_not_rewrite(bool only_explains) {
        if (!is_enabled() || InSecurityRestrictedOperation()) return "rewriting is off";
        if (const char* reason = why_tables_must_be_read()) return reason;
        for (const auto* entry : each<RangeTblEntry>(guard_.plan->rtable)) {
            if (entry->rtekind == RTE_RELATION && !pg::try_lock(entry->relid)) return "a view is locked";
        }
        if (!only_explains && !precondition_holds()) return "the parameters lie outside the view";
        for (const Oid oid : from_oid_list(guard_.rewritten)) {
            const View* view = catalog::find_view(oid);
            const delta::Program* program = view ? delta::try_program_of(*view) : nullptr;
            if (program == nullptr || program->signature != view->signature || !reads(view->storage()))
                return "a view has changed";
            const char* reason = why_untrusted(*view, *program);
            if (reason == nullptr && !only_explains) reason = why_not_answer(*view, *program);
            if (reason != nullptr) return reason;
        }
        return nullptr;
    }

    bool reads(Oid storage) const {
        return list_member_oid(guard_.plan->relationOids, storage) || pg::any_node(guard_.query, [&](Node* node, int) {
                   const auto* entry = AS(RangeTblEntry, node);
                   return entry != nullptr && entry->relid == storage;
               });
    }

    const char* why_not_answer(const View& view, const delta::Program& program) {
        const refresh::Freshness freshness = refresh::freshness_of(view, program, request_->snapshot);
        if (!freshness.state || !freshness.state->populated || freshness.is_lost) return freshness.stale_reason;
        if (freshness.staleness() <= view.options.max_staleness) return nullptr;
        if (const auto stale = StaleSlices::find(view, program, freshness, guard_.named == NIL ? original_ : nullptr))
            return stale->cost() > guard_.cost_saved && !is_forced() ? "too many partitions changed"
                                                                     : why_not_mix(*stale);
        if (freshness.stale_reason != nullptr) return freshness.stale_reason;
        const Cost cost = static_cast<double>(freshness.pending->changes()) *
                          (program.is_simple() ? kCostPerSimpleChange : kCostPerJoinedChange);
        if (cost > guard_.cost_saved && !is_forced()) return "too many changes are pending";
        if (!std::ranges::all_of(program.tables, pg::try_lock) || !std::ranges::all_of(view.stores, pg::try_lock))
            return "a table is locked";
        return why_not_merge(view, program, freshness);
    }

    const char* why_not_mix(const StaleSlices& stale) {
        if (stale.slices.empty() && !stale.changed.applies_changes) return nullptr;
        return why_not_overlay(stale.view, stale.freshness, stale.overlay(request_->snapshot));
    }

    const char* why_not_merge(const View& view, const delta::Program& program, const refresh::Freshness& freshness) {
        return why_not_overlay(view, freshness, pending_overlay(view, program, freshness, request_->snapshot));
    }

    const char* why_not_overlay(const View& view, const refresh::Freshness& freshness,
                                const storage::Overlay* overlay) {
        if (overlay == nullptr) return "its pending changes cannot be merged";
        report_.buffers.append(std::array{overlay->added, overlay->removed});
        complete(view, overlay);
        report_.branch = "merged";
        report_.changes_merged += freshness.pending->changes();
        return nullptr;
    }

    const char* why_not_real_time(const View& view, const delta::Program& program) {
        if (const char* reason = why_tables_must_be_read()) return reason;
        if (refresh::is_still_fresh(view, request_->snapshot)) return nullptr;
        const refresh::Freshness freshness = refresh::freshness_of(view, program, request_->snapshot);
        if (const auto stale = StaleSlices::find(view, program, freshness, nullptr)) return why_not_mix(*stale);
        if (freshness.stale_reason != nullptr || freshness.is_fresh()) return freshness.stale_reason;
        const int64 changes = freshness.pending->changes();
        if (changes > kAlwaysMergedChanges &&
            static_cast<double>(changes) > kMostMergedShare * refresh::source_rows(program)) {
            return "too many changes are pending";
        }
        return why_not_merge(view, program, freshness);
    }

    void bring_up_to_date(const View& view) {
        if (completed_.contains(view.oid)) return;
        const char* reason = view.options.real_time ? why_not_real_time(view, delta::program_of(view))
                                                    : storage::why_lost(view, request_->snapshot);
        if (reason == nullptr) return;
        const delta::Program& program = delta::program_of(view);

        report_.branch = "definition";
        report_.reason = reason;
        pg::may_run(original_, true);
        for (RangeTblEntry* entry : real_time_entries(statement().query)) {
            if (pg::expanded_view(entry) != view.oid) continue;
            entry->subquery = definition_of(view, program);
            // The reader's conditions must meet no row that the view leaves out.
            entry->security_barrier = true;
        }
        has_definitions_ = true;
    }

    // The definition joins the reader's statement, unless it would mean something else there.
    Query* definition_of(const View& view, const delta::Program& program) {
        if (delta::settings_match(view, program) && program.fully_captured && may_execute_all(program) &&
            program.calls_only_builtins() && std::ranges::none_of(program.survey.relations, runs_as_invoker)) {
            return pg::expand_view(view.definition);
        }
        pg::Buffer* rows = report_.buffers.push(make<pg::Buffer>(pg::types_of(program.top().outputs)));
        PushActiveSnapshot(request_->snapshot);
        delta::as_owner(view,
                        [&] { pg::run_bulk({pg::expand_view(view.definition)}, [&](Row row) { rows->add(row); }); });
        PopActiveSnapshot();
        ir::Rel* buffer = ir::make_buffer(rows, ir::new_columns(rows->types()));
        return ir::build({buffer, buffer->columns}, statement().buffers).query;
    }

    QueryDesc* request_;
    PlannedStmt* original_;
    Guard guard_;
    Report& report_;
    pg::Statement statement_{nullptr};

    bool has_definitions_ = false;
    Vec<Oid> completed_;
};

PlannedStmt* pick_plan(QueryDesc* request, bool only_explains) {
    auto* report = make<Report>();
    PlannedStmt* plan = request->plannedstmt;
    while (guard_data(plan) != NIL) plan = Execution(request, plan, *report).pick(only_explains);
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
    if (guard_data(request->plannedstmt) == NIL) return next_executor_start(request, flags);
    MemoryContext memory = new_context("helios guard");
    request->plannedstmt = in_context(
        memory, [&] { return pg::barrier([&] { return pick_plan(request, (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0); }); });
    next_executor_start(request, flags);
    MemoryContextSetParent(memory, request->estate->es_query_cxt);
}

}  // namespace

PlannedStmt* guard_real_time(PlannedStmt* plan, Query* query, const Vec<Oid>& views, int cursor_options) {
    return with_guard(plan, Guard{query, nullptr, nullptr, NIL, to_oid_list(views), cursor_options, 0, 0}.pack());
}

PlannedStmt* guard_rewrite(PlannedStmt* original, const Rewrite& rewrite, const Vec<Oid>& views, int cursor_options) {
    const PlannedStmt* plan = rewrite.plan;
    const Guard guard{rewrite.query,      rewrite.plan,   rewrite.precondition,   to_oid_list(rewrite.views),
                      to_oid_list(views), cursor_options, invalidations_of(plan), rewrite.cost_saved};
    PlannedStmt* guarded = with_guard(original, guard.pack());
    guarded->planTree->startup_cost = plan->planTree->startup_cost;
    guarded->planTree->total_cost = plan->planTree->total_cost;
    guarded->relationOids = list_concat(list_concat_copy(original->relationOids, plan->relationOids), guard.rewritten);
    guarded->invalItems = list_concat_copy(original->invalItems, plan->invalItems);
    guarded->transientPlan |= plan->transientPlan;
    guarded->dependsOnRole |= plan->dependsOnRole;
    return guarded;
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
