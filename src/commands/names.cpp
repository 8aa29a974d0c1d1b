// The names of what is behind a view, which follow its own.
#include "helios/commands/views.hpp"

namespace helios::commands {
namespace {

void rename_relation(Oid relid, const char* view, const char* kind) {
    if (strcmp(get_rel_name(relid), makeObjectName(view, nullptr, kind)) == 0) return;
    RenameRelationInternal(relid, internal_name(view, kind), true, false);
    CommandCounterIncrement();
}

void rename_column(Oid relid, const char* from, const char* to) {
    RenameStmt* statement = makeNode(RenameStmt);
    statement->relation = pg::name_of(relid);
    statement->subname = pstrdup(from);
    statement->newname = pstrdup(to);
    renameatt(statement);
    CommandCounterIncrement();
}

// In two steps, since an output and a hidden column may trade names. Returns whether any changed.
bool rename_columns(Oid relid, const Vec<const char*>& names) {
    const Vec<const char*> before = pg::column_names_of(relid);
    const auto interim = [&](int i) { return format("helios_renaming_{}_{}", relid, i); };
    Vec<int> changed;
    for (int i = 0; i < std::min(names.size(), before.size()); i++) {
        if (strcmp(before[i], names[i]) != 0) rename_column(relid, before[i], interim(changed.push(i)));
    }
    for (const int i : changed) rename_column(relid, interim(i), names[i]);
    return !changed.empty();
}

}  // namespace

const char* internal_name(const char* view, const char* kind) {
    return ChooseRelationName(view, nullptr, kind, get_namespace_oid(pg::kStoreSchema, false), false);
}

void follow_names(Oid oid) {
    const catalog::View view = catalog::get_view(oid);
    const char* name = get_rel_name(oid);
    rename_relation(view.definition, name, "query");
    for (const Oid store : view.stores) rename_relation(store, name, store == view.storage() ? "rows" : "step");
    if (!rename_columns(view.definition, pg::column_names_of(oid))) return;

    catalog::save_view(view);
    rename_columns(view.storage(), delta::program_of(catalog::get_view(oid)).top().layout.names);
}

}  // namespace helios::commands
