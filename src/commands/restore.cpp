// Adding a view from a dump to the list of views, with the options in its security label.
#include "helios/commands/statements.hpp"
#include "helios/refresh/structure.hpp"
#include "helios/schedule/schedule.hpp"
#include "helios/storage/layout.hpp"

namespace helios::commands {
namespace {

Oid only_internal_relation(Oid reader, char kind) {
    Vec<Oid> read = OidIsValid(reader) ? pg::relations_read_by(reader) : Vec<Oid>{};
    read.erase_if([&](Oid relid) { return storage::anchor_of(relid) == reader; });
    if (read.size() == 1 && get_rel_relkind(read[0]) == kind &&
        get_rel_namespace(read[0]) == get_namespace_oid(pg::kStoreSchema, false) &&
        pg::relation_owner(read[0]) == pg::relation_owner(reader) && catalog::owner_of(read[0]) == nullptr) {
        return read[0];
    }
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, "only a view from a dump can be given this label",
             "Create views with helios.create_view().");
}

void register_restored_view(Oid view, const char* label) {
    if (catalog::find_view(view) != nullptr || label == nullptr || get_rel_relkind(view) != RELKIND_VIEW) {
        pg::fail(ERRCODE_WRONG_OBJECT_TYPE, "this label cannot be set or changed by hand",
                 "Change options with helios.alter_view().");
    }
    const catalog::Options options = catalog::parse_options(label);
    const bool is_table = options.storage == catalog::Storage::Memory;
    const Oid storage = only_internal_relation(view, is_table ? RELKIND_RELATION : RELKIND_MATVIEW);
    const Oid definition = only_internal_relation(is_table ? storage::anchor_of(storage) : storage, RELKIND_VIEW);
    Vec<Oid> stores = refresh::stores_of(definition);
    stores.erase_if([&](Oid store) { return store == storage; });
    stores.push(storage);
    catalog::save_view({view, definition, stores, {}, {}, 0, options, {}});
    schedule::view_awaits_rows();
}

// pg_upgrade carries the list of views over as it is.
void on_label(const ObjectAddress* object, const char* label) {
    if (IsBinaryUpgrade) return;
    pg::barrier(
        [&] { register_restored_view(object->classId == RelationRelationId ? object->objectId : InvalidOid, label); });
}

}  // namespace

// Only in a session that names it: SECURITY LABEL without FOR works only while there is a single provider.
void provide_labels_for(const SecLabelStmt* statement) {
    static bool is_registered = false;
    if (statement->provider == nullptr || strcmp(statement->provider, catalog::kLabelProvider) != 0) return;
    if (!std::exchange(is_registered, true)) register_label_provider(catalog::kLabelProvider, on_label);
}

}  // namespace helios::commands
