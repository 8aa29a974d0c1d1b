#include "helios/refresh/structure.hpp"

#include "helios/capture/bypasses.hpp"
#include "helios/capture/log.hpp"
#include "helios/capture/triggers.hpp"
#include "helios/ir/build.hpp"
#include "helios/pg/compat.hpp"
#include "helios/storage/backends.hpp"
#include "helios/storage/tuning.hpp"

namespace helios::refresh {

void require_trigger_privileges(const delta::Program& program, const Vec<catalog::SourceUse>& captured) {
    for (const catalog::SourceUse& source : program.sources) {
        const Oid table = source.id.relid;
        // The view may have changed hands since its capture began, and whoever restores it may lend the privilege.
        if (std::ranges::find(captured, source.id, &catalog::SourceUse::id) != captured.end()) continue;
        if (MyBackendType != B_BG_WORKER && pg_class_aclcheck(table, GetUserId(), ACL_TRIGGER) == ACLCHECK_OK) continue;
        if (catalog::owner_of(table) != nullptr ||
            pg_class_aclcheck(table, program.owner, ACL_TRIGGER) == ACLCHECK_OK || !capture::needs_triggers(source.id))
            continue;
        pg::fail(ERRCODE_INSUFFICIENT_PRIVILEGE,
                 format("permission denied to capture changes to table {}", pg::relation_name(table)),
                 "The view's owner needs the TRIGGER privilege on each table that it reads.");
    }
}

Vec<Oid> stores_of(Oid definition) {
    Vec<Oid> stores = pg::views_that_read(definition);
    stores.erase_if([&](Oid relid) {
        return get_rel_relkind(relid) != RELKIND_MATVIEW || get_rel_namespace(relid) != get_rel_namespace(definition) ||
               pg::relation_owner(relid) != pg::relation_owner(definition);
    });
    return stores;
}

Vec<Oid> provide_stores(const delta::Program& program, Oid definition, const Vec<Oid>& existing) {
    Vec<Oid> stores;
    for (const delta::Stage* stage : program.stages) {
        const bool is_top = stage == &program.top();
        const Oid* fitting = std::ranges::find_if(existing, [&](Oid store) {
            return (store == existing.back()) == is_top && !stores.contains(store) &&
                   storage::has_layout(store, stage->layout);
        });
        if (fitting != existing.end()) {
            stores.push(*fitting);
            continue;
        }
        std::string_view stem = get_rel_name(definition);
        stem = stem.substr(0, stem.rfind('_'));
        const char* name = ChooseRelationName(format("{}", stem), nullptr, is_top ? "rows" : "step",
                                              get_rel_namespace(definition), false);
        stores.push(storage::create_store(name, stage->layout, definition, pg::relation_owner(definition)));
    }
    if (const Oid anchor = storage::anchor_of(stores.back())) stores.push(std::exchange(stores.back(), anchor));
    return stores;
}

Query* public_query(const delta::Program& program, Oid storage) {
    const delta::Stage& top = program.top();
    ParseState* parser = make_parsestate(nullptr);
    Relation relation = table_open(storage, AccessShareLock);
    ParseNamespaceItem* item = addRangeTableEntryForRelation(parser, relation, AccessShareLock, nullptr, true, true);
    table_close(relation, NoLock);
    addNSItemToQuery(parser, item, true, true, true);
    List* columns = expandNSItemAttrs(parser, item, 0, true, -1);

    const int visible = top.grouping ? top.grouping->visible_column : -1;
    Query* query = pg::query_from(parser);
    if (visible >= 0) query->jointree->quals = as_node(list_nth_node(TargetEntry, columns, visible)->expr);
    query->targetList = list_truncate(columns, top.outputs.size());
    return query;
}

void install(const catalog::View& view) {
    const delta::Program& program = delta::program_of(view);
    require_trigger_privileges(program, view.sources);
    // A transaction that is replacing one of its functions would not know of this view.
    for (const Oid function : program.survey.functions) {
        if (function >= FirstNormalObjectId) LockDatabaseObject(ProcedureRelationId, function, 0, AccessShareLock);
    }
    capture::lock_out_writers(program.sources);
    if (!program.valid && delta::program_of(catalog::get_view(view.oid)).signature != program.signature) return;

    Vec<Oid> existing = stores_of(view.definition);
    existing.erase_if([&](Oid store) { return store == view.storage(); });
    existing.push(view.storage());

    catalog::View changed = view;
    changed.stores = provide_stores(program, view.definition, existing);
    changed.sources = program.sources;
    changed.relations = program.survey.relations;
    changed.signature = program.signature;
    if (view.options.filling == catalog::Filling::Withheld)
        changed.options = catalog::with_filling(view.options, catalog::Filling::Automatic);
    storage::Tuning tuning;
    if (changed.storage() != view.storage()) {
        storage::replace_view(view.oid, public_query(program, changed.storage()));
        storage::place(changed.stores, storage::placement_of(view.storage()));
        tuning = storage::tuning_to_carry(view.storage(), program.top().outputs.size(), view.oid);
    }
    storage::forget(view.storage());
    catalog::save_view(changed);
    if (view.signature != 0) catalog::invalidate(changed, "its definition or its tables changed");
    for (const Oid store : existing) {
        if (!changed.stores.contains(store)) pg::drop_relation(store, DROP_RESTRICT);
    }
    storage::tune_columns(tuning, changed.storage());
    storage::add_indexes(tuning, view.oid, changed.storage());
    for (const Oid store : changed.stores) pg::revoke_all(store);
    pg::revoke_all(changed.definition);
    for (const catalog::SourceUse& source : changed.sources)
        capture::reconcile_triggers(capture::tables_of(source.id, NoLock));
    release_sources(view.sources);
}

// Dropping a trigger takes the strongest lock, and coming to that by steps could deadlock with a writer.
// It also keeps out a transaction that is adding a view, and counting on the triggers.
void release_sources(const Vec<catalog::SourceUse>& sources, bool locks_all) {
    Vec<catalog::SourceUse> unused = sources;
    unused.erase_if([](const catalog::SourceUse& source) { return catalog::find_source(source.id) != nullptr; });
    capture::lock_out_writers(locks_all ? sources : unused,
                              unused.empty() ? ShareRowExclusiveLock : AccessExclusiveLock);
    for (const catalog::SourceUse& source : unused) {
        capture::reconcile_triggers(capture::tables_of(source.id, NoLock));
        capture::forget_bypasses(source.id.relid);
    }
    for (const catalog::SourceUse& source : sources) capture::prune_log(source.id);
}

}  // namespace helios::refresh
