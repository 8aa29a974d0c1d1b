// The rows of the monitoring views. A role sees those of the views that it may read.
#include "helios/commands/index_advice.hpp"
#include "helios/commands/views.hpp"
#include "helios/pg/process.hpp"
#include "helios/pg/progress.hpp"
#include "helios/pg/statement.hpp"
#include "helios/refresh/freshness.hpp"
#include "helios/storage/backends.hpp"

namespace helios::commands {
namespace {

using catalog::View;

constexpr double kMostRowsCounted = 2000;

bool is_visible(Oid view) {
    bool is_missing = false;
    return has_privs_of_role(GetUserId(), ROLE_PG_MONITOR) ||
           pg_class_aclcheck_ext(view, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK;
}

// An error can quote a row of a source, which those who may only read the view must not see.
const char* shown_error(Oid view, const char* error) {
    if (error == nullptr || has_privs_of_role(GetUserId(), ROLE_PG_MONITOR) ||
        has_privs_of_role(GetUserId(), pg::relation_owner(view)))
        return error;
    return "(shown to the view's owner and to pg_monitor)";
}

const View* visible_view(Oid view) { return is_visible(view) ? catalog::find_view(view) : nullptr; }

Datum interval_of(int64 microseconds) { return IntervalPGetDatum(make<Interval>(microseconds, 0, 0)); }

// Sets a row's columns from left to right.
class Cells {
public:
    explicit Cells(Row row) : row_(row) {}

    void add(Datum value) { row_.set(next_++, value); }
    void add_text(const char* text) { pg::set_text(row_, next_++, text); }
    void add_if(bool is_set, Datum value) {
        add(value);
        row_.nulls[next_ - 1] = !is_set;
    }

private:
    Row row_;
    int next_ = 0;
};

void add_options(Cells& cells, const catalog::Options& options) {
    const bool scheduled = options.schedule != nullptr;
    cells.add_text(catalog::name_of(options.appends_at_commit ? catalog::Mode::Immediate : options.refresh));
    cells.add_text(options.schedule);
    cells.add_text(options.timezone);
    cells.add_if(options.starts_at.has_value(), TimestampTzGetDatum(options.starts_at.value_or(0)));
    cells.add_if(options.ends_at.has_value(), TimestampTzGetDatum(options.ends_at.value_or(0)));
    cells.add(BoolGetDatum(options.enabled));
    cells.add_text(scheduled && options.uses_pg_cron ? "pg_cron" : "worker");
    cells.add_text(catalog::name_of(options.method));
    cells.add(BoolGetDatum(options.real_time));
    cells.add(BoolGetDatum(options.rewrite));
    cells.add(interval_of(options.max_staleness));
    cells.add_text(catalog::name_of(options.storage));
    cells.add_text(options.access_method);
}

struct Condition {
    const char* state;
    const char* reason;
};

Condition condition_of(const View& view, const delta::Program* program, const refresh::Freshness& freshness) {
    if (!freshness.state || !freshness.state->populated) return {"unpopulated", nullptr};
    if (pg::is_locked_by_another(pg::LockKind::Refresh, view.oid)) return {"refreshing", nullptr};
    if (freshness.state->failures_in_a_row > 0) return {"failed", shown_error(view.oid, freshness.state->last_error)};
    if (program == nullptr) return {"stale", "its tables are locked, or its definition cannot be analyzed"};
    if (freshness.stale_reason != nullptr) return {"stale", freshness.stale_reason};
    return {freshness.is_fresh() ? "fresh" : "pending",
            program->is_incremental() ? nullptr : join(program->obstacles, "; ")};
}

void add_state(Cells& cells, const View& view) {
    const delta::Program* program = delta::try_program_of(view);
    const refresh::Freshness freshness =
        program ? refresh::freshness_of(view, *program, GetActiveSnapshot())
                : refresh::Freshness{catalog::read_state(view.oid, GetActiveSnapshot()), ""};
    const Condition condition = condition_of(view, program, freshness);
    const catalog::State state = freshness.state.value_or(catalog::State{});
    cells.add_text(condition.state);
    cells.add_text(condition.reason);
    cells.add_if(program != nullptr, Int64GetDatum(freshness.pending ? freshness.pending->changes() : 0));
    cells.add_if(program != nullptr && state.populated, interval_of(state.populated ? freshness.staleness() : 0));

    cells.add_if(state.populated, TimestampTzGetDatum(state.refreshed_at));
    cells.add(Int64GetDatum(state.refresh_count));
    cells.add_if(state.refresh_count > 0,
                 Float8GetDatum(state.total_ms / static_cast<double>(std::max<int64>(state.refresh_count, 1))));
    cells.add(Int64GetDatum(state.failure_count));
    cells.add_text(shown_error(view.oid, state.last_error));
    cells.add_if(program != nullptr,
                 BoolGetDatum(program && program->is_incremental() && view.options.method != catalog::Method::Full));
    cells.add_if(program != nullptr, BoolGetDatum(program && program->fully_captured));
}

// The planner's estimate goes by pages, so it is far off for a small view. One that cannot be read keeps it.
int64 row_count(const View& view) {
    const auto run = view.options.has_run() ? storage::run_of(view.storage(), nullptr) : std::nullopt;
    const double estimate = refresh::estimated_rows({run ? run->run : view.storage()});
    if (estimate > kMostRowsCounted || !pg::try_lock(view.oid) || !pg::try_lock(view.storage()))
        return std::llround(estimate);
    int64 count = 0;
    return pg::attempt([&] { count = count_rows(view); }) ? std::llround(estimate) : count;
}

void add_progress(Cells cells, const pg::Progress& progress) {
    cells.add(Int32GetDatum(progress.pid));
    cells.add(ObjectIdGetDatum(progress.view));
    cells.add(NameGetDatum(&progress.schema));
    cells.add(NameGetDatum(&progress.name));
    cells.add_text(NameStr(progress.trigger));
    cells.add(TimestampTzGetDatum(progress.started_at));
    cells.add_text(NameStr(progress.phase));
    cells.add(Int64GetDatum(progress.rows_done));
}

}  // namespace

int64 count_rows(const View& view) {
    int64 count = 0;
    delta::as_owner(view, [&] { storage::read_stored(view, nullptr, [&](Row) { count++; }); });
    return count;
}

}  // namespace helios::commands

using namespace helios;            // NOLINT(google-build-using-namespace)
using namespace helios::commands;  // NOLINT(google-build-using-namespace)

HELIOS_FUNCTION(helios_is_visible) { PG_RETURN_BOOL(is_visible(PG_GETARG_OID(0))); }

HELIOS_FUNCTION(helios_shown_error) {
    return CStringGetTextDatum(shown_error(PG_GETARG_OID(0), TextDatumGetCString(PG_GETARG_DATUM(1))));
}

HELIOS_FUNCTION(helios_view_status) {
    const pg::ResultRows result(fcinfo);
    const View* view = visible_view(PG_GETARG_OID(0));
    if (view == nullptr) return 0;
    Cells cells(result.row);
    add_options(cells, view->options);
    add_state(cells, *view);
    result.add();
    return 0;
}

HELIOS_FUNCTION(helios_row_count) {
    const View* view = visible_view(PG_GETARG_OID(0));
    if (view == nullptr) PG_RETURN_NULL();
    PG_RETURN_INT64(row_count(*view));
}

HELIOS_FUNCTION(helios_missing_indexes) {
    const pg::ResultRows result(fcinfo);
    const View* view = visible_view(PG_GETARG_OID(0));
    const delta::Program* program = view ? delta::try_program_of(*view) : nullptr;
    if (program == nullptr || !program->is_incremental()) return 0;
    for (const char* statement : missing_indexes(*program)) {
        pg::set_text(result.row, 0, statement);
        result.add();
    }
    return 0;
}

HELIOS_FUNCTION(helios_is_own_index) {
    PG_RETURN_BOOL(get_rel_name(PG_GETARG_OID(0)) != nullptr && storage::is_own_index(PG_GETARG_OID(0)));
}

HELIOS_FUNCTION(helios_running_refreshes) {
    const pg::ResultRows result(fcinfo);
    for (const pg::Progress& progress : pg::running_refreshes()) {
        if (!is_visible(progress.view) && !has_privs_of_role(GetUserId(), progress.user)) continue;
        add_progress(Cells(result.row), progress);
        result.add();
    }
    return 0;
}

HELIOS_FUNCTION(helios_background_workers) {
    const pg::ResultRows result(fcinfo);
    for (const PGPROC& process : std::span(ProcGlobal->allProcs, MaxBackends)) {
        const int pid = process.pid;
        const char* type = pid > 0 ? GetBackgroundWorkerTypeByPid(pid) : nullptr;
        if (type == nullptr) continue;
        pg::set_text(result.row, 0, std::string_view(type).starts_with("helios_mv") ? type : "other");
        result.add();
    }
    return 0;
}
