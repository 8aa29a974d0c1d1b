// Users' indexes, which are named as if they were on a view, and lie on its storage.
#include "helios/commands/statements.hpp"
#include "helios/commands/views.hpp"

namespace helios::commands {
namespace {

void refuse_whole_row(const IndexStmt* statement) {
    List* expressions = lappend(NIL, statement->whereClause);
    for (const auto* element : each<IndexElem>(statement->indexParams))
        expressions = lappend(expressions, element->expr);
    if (!pg::any_node(expressions,
                      [](Node* node, int) { return IsA(node, Var) && castNode(Var, node)->varattno == 0; }))
        return;
    pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "an index on a helios view cannot refer to its whole row",
             "Name the columns.");
}

}  // namespace

bool claim_index_name(const char* name, Oid schema, bool is_for_view, bool if_not_exists) {
    if (name == nullptr ||
        !OidIsValid(is_for_view ? get_relname_relid(name, schema) : storage::find_user_index(name, schema)))
        return true;
    if (!if_not_exists) pg::fail(ERRCODE_DUPLICATE_TABLE, format("relation \"{}\" already exists", name), nullptr);
    ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE), errmsg("relation \"%s\" already exists, skipping", name));
    return false;
}

Oid index_named(const RangeVar* name) {
    if (name == nullptr) return InvalidOid;
    const char kind = get_rel_relkind(relation_named(name));
    if (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX) return InvalidOid;
    const List* schemas =
        name->schemaname ? lappend_oid(NIL, LookupExplicitNamespace(name->schemaname, true)) : fetch_search_path(false);
    for (int i = 0; i < list_length(schemas); i++) {
        const Oid schema = list_nth_oid(schemas, i);
        if (const Oid index = schema ? storage::find_user_index(name->relname, schema) : InvalidOid) return index;
    }
    return InvalidOid;
}

bool run_index_creation(const IndexStmt* statement, const char* text, PassOn pass_on) {
    const Oid oid = relation_named(statement->relation);
    const bool is_view = catalog::find_view(oid) != nullptr;
    if (is_view) require_owner(oid);
    if (!claim_index_name(statement->idxname, get_rel_namespace(oid), is_view, statement->if_not_exists)) return true;
    if (!is_view) return false;
    LockRelationOid(oid, AccessShareLock);
    IndexStmt* aimed = transformIndexStmt(oid, copy(statement), text);
    refuse_whole_row(aimed);
    storage::aim_at_storage(aimed, oid, catalog::get_view(oid).storage());
    pass_on(as_node(aimed));
    return true;
}

}  // namespace helios::commands
