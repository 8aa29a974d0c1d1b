// Recording refreshes that failed, which takes a transaction of its own.
#include "helios/refresh/refresh.hpp"
#include "helios/schedule/schedule.hpp"
#include "helios/schedule/worker.hpp"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace helios::schedule {
namespace {

// These say something about the caller's transaction, and nothing about the view.
bool is_callers_own(int code) {
    return ERRCODE_TO_CATEGORY(code) == ERRCODE_TRANSACTION_ROLLBACK || code == ERRCODE_QUERY_CANCELED ||
           code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_OBJECT_IN_USE;
}

bool is_lock_timeout(const ErrorData* error) {
    return error != nullptr && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

// When the board is full, the oldest gives way.
void post(const Failure& failure) {
    with_board([&] { *std::ranges::min_element(board->failures, {}, &Failure::started_at) = failure; });
}

void post_and_ring(Oid view, TimestampTz started_at, const char* message) {
    Failure failure{MyDatabaseId, view, started_at};
    const auto length = static_cast<int>(strlen(message));
    memcpy(failure.message.data(), message, pg_mbcliplen(message, length, failure.message.size() - 1));
    post(failure);
    if (Database* database = entry_for(MyDatabaseId)) ring(*database);
}

Failure take_failure() {
    Failure* oldest = nullptr;
    for (Failure& failure : board->failures) {
        if (failure.database == MyDatabaseId && (!oldest || failure.started_at < oldest->started_at)) oldest = &failure;
    }
    return oldest ? std::exchange(*oldest, {}) : Failure{};
}

}  // namespace

void run_manual_refresh(Oid view, Fn<void()> refresh) {
    const TimestampTz started_at = GetCurrentTimestamp();
    MemoryContext context = CurrentMemoryContext;
    PG_TRY();
    {
        refresh();
    }
    PG_CATCH();
    {
        const ErrorData* error = in_context(context, CopyErrorData);
        if (!is_callers_own(error->sqlerrcode)) post_and_ring(view, started_at, error->message);
        PG_RE_THROW();
    }
    PG_END_TRY();
    if (catalog::get_view(view).options.has_run()) ring_at_commit();  // to have it compacted
}

const ErrorData* record_failure(Oid oid, const char* trigger, TimestampTz started_at, const char* message) {
    const ErrorData* error = pg::try_transaction([&] {
        if (catalog::find_view(oid) == nullptr || !refresh::lock_view(oid, true)) return;
        // A user's failure may lie in rows that were never committed, and must not hold the workers back.
        const bool lasts =
            strcmp(trigger, "manual") != 0 || (catalog::get_view(oid).options.refresh == catalog::Mode::Manual &&
                                               catalog::latest_state(oid).refreshed_at < started_at);
        refresh::record_failure(oid, trigger, started_at, message, lasts);
    });
    if (error != nullptr && !is_lock_timeout(error))
        elog(LOG, "could not record the failure of view %u: %s", oid, error->message);
    return error;
}

bool record_manual_failures() {
    for (Failure failure = with_board(take_failure); OidIsValid(failure.view); failure = with_board(take_failure)) {
        if (!is_lock_timeout(record_failure(failure.view, "manual", failure.started_at, failure.message.data())))
            continue;
        post(failure);
        return false;
    }
    return true;
}

}  // namespace helios::schedule
