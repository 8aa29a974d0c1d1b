#include "helios/pg/process.hpp"

extern "C" {
#include "storage/sinval.h"
}

namespace helios::pg {

BackgroundWorker describe_worker(const char* type, const char* function) {
    BackgroundWorker worker{};
    worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
    worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
    worker.bgw_restart_time = BGW_NEVER_RESTART;
    strlcpy(worker.bgw_library_name, "helios_mv", sizeof worker.bgw_library_name);
    strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
    strlcpy(worker.bgw_name, type, sizeof worker.bgw_name);
    strlcpy(worker.bgw_type, type, sizeof worker.bgw_type);
    return worker;
}

void use_background_settings() {
    const auto set = [](const char* name, const char* value) {
        SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
    };
    set("application_name", MyBgworkerEntry->bgw_type);
    set("role", "none");
    set("search_path", "pg_catalog, pg_temp");
    set("default_transaction_isolation", "read committed");
    set("default_transaction_read_only", "off");
    set("exit_on_error", "off");
    set("zero_damaged_pages", "off");
    set("stats_fetch_consistency", "none");
#if PG_VERSION_NUM >= 170000
    set("transaction_timeout", "0");
#endif
}

void sleep_until(TimestampTz time) {
    constexpr long kLongest = 60 * 60 * 1000;
    const long milliseconds =
        time == kNever ? kLongest : std::min(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), time), kLongest);
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);

    QueryCancelPending = false;  // there is nothing to cancel
    CHECK_FOR_INTERRUPTS();
    if (catchupInterruptPending) in_context(CurrentMemoryContext, ProcessCatchupInterrupt);
}

bool reload_settings_if_asked() {
    if (!ConfigReloadPending) return false;
    ConfigReloadPending = false;
    ProcessConfigFile(PGC_SIGHUP);
    return true;
}

ErrorData* try_transaction(Fn<void()> work) {
    MemoryContext context = CurrentMemoryContext;
    ErrorData* volatile error = nullptr;
    PG_TRY();
    {
        SetCurrentStatementStartTimestamp();
        StartTransactionCommand();
        barrier(work);
        CommitTransactionCommand();
    }
    PG_CATCH();
    {
        HOLD_INTERRUPTS();
        disable_all_timeouts(false);
        QueryCancelPending = false;
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        AbortOutOfAnyTransaction();
        FlushErrorState();
        RESUME_INTERRUPTS();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(context);
    return error;
}

}  // namespace helios::pg
