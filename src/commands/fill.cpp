// Filling a new view in a transaction of its own, so that writers wait only while its capture is installed.
#include "helios/commands/ddl.hpp"
#include "helios/commands/views.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/refresh/structure.hpp"
#include "helios/schedule/schedule.hpp"

namespace helios::commands {
namespace {

// As CREATE INDEX CONCURRENTLY does. What follows needs to see each commit as it happens.
void commit_so_far() {
    react_to_ddl();
    while (ActiveSnapshotSet()) PopActiveSnapshot();
    CommitTransactionCommand();
    StartTransactionCommand();
    XactIsoLevel = XACT_READ_COMMITTED;
}

void install_capture(Oid oid) {
    catalog::View view = catalog::get_view(oid);
    view.options = catalog::with_filling(view.options, catalog::Filling::UnderWay);
    catalog::save_view(view);
    while (catalog::get_view(oid).signature == 0) refresh::install(catalog::get_view(oid));
    schedule::view_awaits_rows();
}

}  // namespace

void fill_after_commit(Oid view) {
    PreventInTransactionBlock(true, "CREATE MATERIALIZED VIEW");
    install_capture(view);
    commit_so_far();
    const auto fill = [&] { refresh::fill(view, "create"); };
    ErrorData* error = in_context(PortalContext, [&] { return pg::attempt_despite_cancel(fill); });
    if (error == nullptr) return schedule::view_changed(view);

    pg::with_latest_snapshot([&] { pg::drop_relation(view, DROP_CASCADE); });
    commit_so_far();
    ReThrowError(error);
}

}  // namespace helios::commands
