#include "helios/storage/backends.hpp"

#include "helios/ir/build.hpp"

namespace helios::storage {
namespace {

using catalog::OwnTable;
using catalog::Storage;
using catalog::View;

bool has_witness(Oid storage, Snapshot snapshot) {
    bool found = false;
    const pg::Table witnesses = catalog::open(OwnTable::Witnesses, AccessShareLock);
    witnesses.scan(snapshot, storage, [&](Row, ItemPointer) { found = true; });
    witnesses.close();
    return found;
}

}  // namespace

void require_access_method(const char* name) {
    if (OidIsValid(get_table_am_oid(name, true))) return;
    pg::fail(
        ERRCODE_UNDEFINED_OBJECT, format("table access method \"{}\" is not installed", name),
        strcmp(name, "columnar") == 0
            ? "Install Citus and run CREATE EXTENSION citus_columnar, or name another with the option access_method."
            : "Install the extension that provides it. Those installed are in pg_am.");
}

// Memory storage is a table, which cannot say. The store before any other may be an old run, dropped by now.
bool is_populated(const View& view) {
    Relation store =
        table_open(view.options.storage == Storage::Memory ? view.stores[0] : view.storage(), AccessShareLock);
    const bool populated = RelationIsPopulated(store);
    table_close(store, NoLock);
    return populated;
}

void prepare_to_fill(const View& view, const Layout& layout, bool is_looked_up) {
    for (const Oid store : catalog::get_view(view.oid).stores) set_populated(store, true);
    if (layout.has_run()) start_run(view, layout, is_looked_up);
    if (layout.backend != Storage::Memory || has_witness(view.storage(), nullptr)) return;
    const pg::Table witnesses = catalog::open(OwnTable::Witnesses, RowExclusiveLock);
    witnesses.insert({ObjectIdGetDatum(view.storage())});
    witnesses.close();
}

const char* why_lost(const View& view, Snapshot snapshot) {
    if (view.options.has_run())
        return run_of(view.storage(), snapshot) ? nullptr : "its rows are newer than the snapshot";
    if (view.options.storage != Storage::Memory) return nullptr;
    if (RecoveryInProgress()) return "a standby has no memory storage";
    return has_witness(view.storage(), snapshot) ? nullptr : "its memory storage was emptied by a crash";
}

Vec<pg::Buffer*> complete(const pg::Statement& statement, const View& view, const Overlay* overlay, Snapshot snapshot) {
    if (overlay != nullptr && overlay->is_empty()) overlay = nullptr;
    const std::optional<RunEntry> entry = view.options.has_run() ? run_of(view.storage(), snapshot) : std::nullopt;
    if (!entry) {
        if (overlay != nullptr) overlay->merge_into(statement, view.storage());
        return {};
    }
    PushActiveSnapshot(snapshot);
    const Layers layers(view.storage(), overlay, entry->run);
    PopActiveSnapshot();
    layers.merge_into(statement);
    return {layers.hidden, layers.survivors};
}

void read_stored(const View& view, const Overlay* overlay, RowSink sink) {
    if (is_populated(view) && why_lost(view, GetActiveSnapshot()) != nullptr) return;
    const pg::Statement statement{pg::expand_view(view.oid), create_queryEnv()};
    const Vec<pg::Buffer*> buffers = complete(statement, view, overlay, GetActiveSnapshot());
    pg::run(statement, sink);
    for (pg::Buffer* buffer : buffers) buffer->release();
}

// On a standby the planner refuses to look at an unlogged table.
Query* for_planning(Query* query) {
    Vec<const View*> views;
    pg::each_node(query, [&](Node* node) {
        const auto* entry = AS(RangeTblEntry, node);
        const View* view = entry && entry->rtekind == RTE_RELATION ? catalog::owner_of(entry->relid) : nullptr;
        if (view != nullptr && !view->options.is_plainly_stored() && entry->relid == view->storage())
            views.push_unique(view);
    });
    for (const View* view : views) {
        if (const std::optional<RunEntry> entry =
                view->options.has_run() ? run_of(view->storage(), nullptr) : std::nullopt) {
            Layers(view->storage(), nullptr, entry->run, false).merge_into({query});
        } else if (view->options.storage == Storage::Memory && RecoveryInProgress()) {
            Exprs nulls;
            for (const Expr* column : scan_whole(view->storage())->columns)
                nulls.push(pg::null_const(pg::type_of(column)));
            read_instead({query}, view->storage(), {ir::make_select({}, {pg::bool_const(false)}), nulls});
        }
    }
    return query;
}

void forget(Oid storage) {
    for (const OwnTable which : {OwnTable::Runs, OwnTable::Witnesses}) {
        const pg::Table table = catalog::open(which, RowExclusiveLock);
        table.remove_all(storage);
        table.close();
    }
}

}  // namespace helios::storage
