#include "helios/pg/error.hpp"

namespace helios::pg {

void fail(int sqlstate, const char* message, const char* hint, const char* detail) {
    ereport(ERROR, errcode(sqlstate), errmsg("%s", message), detail ? errdetail("%s", detail) : 0,
            hint ? errhint("%s", hint) : 0);
    pg_unreachable();
}

ErrorData* attempt_despite_cancel(Fn<void()> work) {
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData* volatile error = nullptr;

    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        work();
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;

    return error;
}

ErrorData* attempt(Fn<void()> work) {
    ErrorData* error = attempt_despite_cancel(work);
    if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED) ReThrowError(error);
    return error;
}

void finally(Fn<void()> work, Fn<void()> cleanup) {
    PG_TRY();
    {
        work();
    }
    PG_CATCH();
    {
        cleanup();
        PG_RE_THROW();
    }
    PG_END_TRY();
    cleanup();
}

}  // namespace helios::pg
