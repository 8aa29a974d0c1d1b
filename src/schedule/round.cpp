// A worker's round: which views to refresh now, and when to come back for the others.
#include "helios/refresh/freshness.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/schedule/timing.hpp"
#include "helios/schedule/worker.hpp"
#include "helios/storage/backends.hpp"

namespace helios::schedule {
namespace {

using catalog::Mode;
using catalog::State;
using catalog::View;

constexpr double kRevisitSeconds = 0.1;

// When the view next needs a refresh, and what the history is to give as its trigger.
struct Need {
    TimestampTz at = pg::kNever;
    const char* trigger = nullptr;
};

Need earlier(const Need& one, const Need& other) { return other.at < one.at ? other : one; }

// A view that capture cannot keep up with is always stale, so only a known event is a reason to refresh it.
bool needs_healing(const View& view, const delta::Program& program, const catalog::State& state) {
    const auto is_uncovered = [&](const auto& event) { return !state.frontier.covers(event.moment); };
    return view.signature != program.signature || std::ranges::any_of(view.invalidations, is_uncovered);
}

bool is_in_window(const catalog::Options& options, TimestampTz now) {
    return options.starts_at.value_or(now) <= now && now <= options.ends_at.value_or(now);
}

Need need_from_commits(const View& view) {
    const delta::Program& program = delta::program_of(view);
    const refresh::Freshness freshness = refresh::freshness_of(view, program, GetActiveSnapshot());
    if (!freshness.state) return {};

    const bool has_changes = view.options.refresh == Mode::OnCommit && freshness.pending->changes() > 0;
    if (!has_changes && !needs_healing(view, program, *freshness.state)) return {};
    const TimestampTz earliest_full = seconds_after(freshness.state->fully_refreshed_at, settings.min_refresh_interval);
    const bool must_wait = earliest_full > GetCurrentTimestamp() && refresh::would_recompute(view);
    return {must_wait ? earliest_full : 0, has_changes ? "commit" : "stale"};
}

Need need_of(const View& view, TimestampTz last_commit) {
    const std::optional<State> state = catalog::read_state(view.oid, GetActiveSnapshot());
    const auto at_once = [&](const char* trigger) {
        return state && state->failures_in_a_row > 0 ? Need{retry_at(*state, last_commit), "retry"} : Need{0, trigger};
    };
    if (view.awaits_rows()) return at_once("create");
    if (!state || !state->populated) return {};
    if (storage::why_lost(view, GetActiveSnapshot()) != nullptr) return at_once("stale");
    if (!is_automatic(view.options)) return {};

    const Need scheduled{view.options.uses_pg_cron ? pg::kNever : scheduled_at(view.options, *state), "schedule"};
    if (state->failures_in_a_row > 0) return earlier(scheduled, {retry_at(*state, last_commit), "retry"});
    if (view.options.refresh == Mode::Scheduled || !is_in_window(view.options, GetCurrentTimestamp())) return scheduled;
    return need_from_commits(view);
}

// Schedules count from the last refresh, and a failure lasts until one succeeds, even if it finds nothing to do.
void note_empty_refresh(Oid view) {
    State state = catalog::latest_state(view);
    state.refreshed_at = GetCurrentTimestamp();
    state.failures_in_a_row = 0;
    pg::with_latest_snapshot([&] { catalog::write_state(view, state); });
}

bool try_read_locks(const View& view) {
    return pg::try_lock(view.oid) && std::ranges::all_of(view.relations, pg::try_lock);
}

class Visitor {
public:
    explicit Visitor(TimestampTz last_commit) : last_commit_(last_commit) {}

    // Returns when to visit the view again.
    TimestampTz visit(Oid view) {
        const TimestampTz started_at = GetCurrentTimestamp();
        need_ = {};
        bool is_free = true;
        const TaskResult result = run_task([&] { is_free = refresh_if_due(view); });
        if (result.kind == TaskResult::Kind::Failed) return after_failure(view, started_at, *result.error);
        if (result.kind == TaskResult::Kind::Done && is_free) return need_.at;
        postponed_.push(view);
        return seconds_after(GetCurrentTimestamp(), kRevisitSeconds);
    }

private:
    // Refreshing it now could join one of its inputs' new rows with another's old ones.
    bool reads_postponed_view(const View& view) const {
        return std::ranges::any_of(postponed_, [&](Oid other) {
            const View* input = view.relations.contains(other) ? catalog::find_view(other) : nullptr;
            return input != nullptr && !input->options.real_time;
        });
    }

    bool is_loading() {
        if (!is_loading_) is_loading_ = is_being_loaded();
        return *is_loading_;
    }

    // Returns the view if it is due.
    const View* assess(Oid oid) {
        const View* view = catalog::find_view(oid);
        need_ = {};
        if (view != nullptr) pg::with_latest_snapshot([&] { need_ = need_of(*view, last_commit_); });
        return need_.at <= GetCurrentTimestamp() ? view : nullptr;
    }

    // Returns false if the view is busy.
    bool refresh_if_due(Oid oid) {
        const View* view = catalog::find_view(oid);
        if (view == nullptr) return true;
        if (!try_read_locks(*view) || (view->awaits_rows() && is_loading())) return false;
        GetTransactionSnapshot();
        view = assess(oid);
        if (view == nullptr) return true;
        if (reads_postponed_view(*view) || !refresh::lock_view(oid, false)) return false;

        // Its options may have changed before the lock was had.
        if (catalog::find_view(oid) != view) view = assess(oid);
        if (view != nullptr) refresh(*view);
        return true;
    }

    void refresh(const View& view) {
        const bool is_timed = strcmp(need_.trigger, "schedule") == 0 || strcmp(need_.trigger, "retry") == 0;
        report_task("refresh", view.oid);
        const refresh::Outcome outcome = view.awaits_rows()
                                             ? refresh::fill(view.oid, need_.trigger)
                                             : refresh::run(view.oid, view.options.method, need_.trigger);
        if (is_timed && strcmp(outcome.method, "none") == 0) note_empty_refresh(view.oid);
        CommandCounterIncrement();
        need_.at = view.options.uses_pg_cron ? pg::kNever : scheduled_at(view.options, catalog::latest_state(view.oid));
    }

    // The next visit works out when to retry.
    TimestampTz after_failure(Oid view, TimestampTz started_at, const ErrorData& error) const {
        run_task([&] {
            ereport(WARNING, errcode(error.sqlerrcode),
                    errmsg("could not refresh view %s: %s", pg::relation_name(view), error.message));
        });
        const char* trigger = need_.trigger ? need_.trigger : "stale";
        const bool recorded = record_failure(view, trigger, started_at, error.message) == nullptr;
        return seconds_after(GetCurrentTimestamp(), recorded ? 0 : settings.retry_delay);
    }

    TimestampTz last_commit_;
    Vec<Oid> postponed_;
    Need need_;
    std::optional<bool> is_loading_;
};

// The views that `wanted` accepts, in dependency order. Nothing if they could not be listed just now.
std::optional<Vec<Oid>> list_views(Fn<bool(const View&)> wanted) {
    Vec<Oid> views;
    MemoryContext caller = CurrentMemoryContext;
    const TaskResult result = run_task([&] {
        if (!catalog::is_installed()) return;
        for (const View* view : refresh::in_dependency_order(catalog::all_views())) {
            if (wanted(*view)) in_context(caller, [&] { views.push(view->oid); });
        }
    });
    if (result.kind == TaskResult::Kind::Failed) ReThrowError(result.error);
    return result.kind == TaskResult::Kind::Done ? std::optional{views} : std::nullopt;
}

}  // namespace

Round refresh_views(TimestampTz last_commit) {
    Round round;
    const auto views = list_views([&](const View& view) {
        round.has_views = true;
        return is_automatic(view.options) || view.awaits_rows() || view.options.storage == catalog::Storage::Memory;
    });
    if (!views) return {seconds_after(GetCurrentTimestamp(), kRevisitSeconds), true};

    report_other_tasks(views->size() > 1);
    Visitor visitor(last_commit);
    for (const Oid view : *views) round.due = std::min(round.due, visitor.visit(view));
    report_other_tasks(false);
    return round;
}

}  // namespace helios::schedule
