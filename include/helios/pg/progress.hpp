// What each backend's refresh is doing. The server's own progress report will not serve, since building an index and
// analyzing take it over.
#pragma once

#include "helios/pg/memory.hpp"

namespace helios::pg {

struct Progress {
    int pid;
    Oid database;
    Oid user;
    Oid view;
    NameData schema;  // others cannot look up a view that is still being created
    NameData name;
    NameData trigger;
    NameData phase;
    TimestampTz started_at;
    int64 rows_done;
};

// Shows `work` as a refresh of the view, in its first phase.
void with_progress(Oid view, const char* trigger, const char* phase, Fn<void()> work);

// Outside with_progress(), these do nothing.
void report_phase(const char* phase);
void report_row();

// The refreshes that are running in this database.
Vec<Progress> running_refreshes();

void request_progress_memory();

}  // namespace helios::pg
