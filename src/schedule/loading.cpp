// Telling when a restore is over. One that has the schema alone never refreshes its views, so a worker has to; but a
// view that is filled too soon would be maintained through the whole load, without the indexes that come last.
#include "helios/pg/sql.hpp"
#include "helios/schedule/schedule.hpp"
#include "helios/schedule/timing.hpp"
#include "helios/schedule/worker.hpp"

extern "C" {
#include "utils/json.h"
}

namespace helios::schedule {

void note_loading() {
    with_board([] {
        if (Database* database = board->entry_for(MyDatabaseId)) database->loaded_at = GetCurrentTimestamp();
        if (std::ranges::count(board->loaders, MyProcPid) > 0) return;
        std::shift_right(board->loaders.begin(), board->loaders.end(), 1);
        board->loaders[0] = MyProcPid;
    });
}

void view_awaits_rows() {
    note_loading();
    ring_at_commit();
}

// A parallel restore has moments with no session at all.
bool is_being_loaded() {
    constexpr double kQuietSeconds = 1.5;
    const TimestampTz loaded_at = with_board([] { return board->entry_for(MyDatabaseId)->loaded_at; });
    if (GetCurrentTimestamp() < seconds_after(loaded_at, kQuietSeconds)) return true;

    Vec<const char*> loaders;
    for (const int pid : with_board([] { return board->loaders; })) loaders.push(format("{}", pid));
    return pg::run_sql(
               "SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid = ANY ($1::int[]) "
               "AND backend_start <= $2::timestamptz "
               "AND (state <> 'idle' OR state_change > clock_timestamp() - interval '1 second')",
               {format("{{{}}}", join(loaders, ",")),
                JsonEncodeDateTime(nullptr, TimestampTzGetDatum(loaded_at), TIMESTAMPTZOID, nullptr)}) > 0;
}

}  // namespace helios::schedule
