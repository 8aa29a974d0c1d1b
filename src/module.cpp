// Loading the library.
#include "helios/capture/transaction.hpp"
#include "helios/commands/ddl.hpp"
#include "helios/commands/refusals.hpp"
#include "helios/commands/statements.hpp"
#include "helios/pg/progress.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/rewrite/planner.hpp"
#include "helios/schedule/schedule.hpp"

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier)

void _PG_init() {            // NOLINT(bugprone-reserved-identifier)
    using namespace helios;  // NOLINT(google-build-using-namespace)
    if (!process_shared_preload_libraries_in_progress) {
        pg::fail(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "helios_mv must be loaded when the server starts",
                 "Add helios_mv to shared_preload_libraries in postgresql.conf, and restart the server.");
    }
    pg::request_progress_memory();
    catalog::define_settings();
    capture::install_transaction_hooks();
    refresh::install_immediate_upkeep();
    rewrite::install();
    commands::install_ddl_hooks();
    commands::install_utility_hook();
    commands::install_query_checks();
    schedule::install();
    MarkGUCPrefixReserved("helios");
}
}
