// What is behind a view takes no grants and no DDL, except what a restore needs: its indexes can come and go.
#include "helios/capture/triggers.hpp"
#include "helios/commands/refusals.hpp"
#include "helios/commands/statements.hpp"
#include "helios/schedule/schedule.hpp"
#include "helios/storage/layout.hpp"

namespace helios::commands {
namespace {

bool is_store_schema(const char* name) { return name != nullptr && strcmp(name, pg::kStoreSchema) == 0; }
bool is_index(Oid relid) { return get_rel_relkind(relid) == RELKIND_INDEX; }
Oid table_of(Oid relid) { return is_index(relid) ? IndexGetRelation(relid, false) : relid; }

[[noreturn]] void refuse_schema() {
    pg::fail(ERRCODE_INSUFFICIENT_PRIVILEGE,
             format("schema \"{}\" is reserved for what is behind views", pg::kStoreSchema), "Use an ordinary schema.");
}

void refuse_own_table(Oid relid) {
    if (!catalog::is_own_table(table_of(relid))) return;
    pg::fail(ERRCODE_INSUFFICIENT_PRIVILEGE, format("\"{}\" is internal to helios_mv", get_rel_name(relid)),
             "Use the functions and views of schema helios.");
}

void refuse_internal(Oid relid) {
    refuse_own_table(relid);
    const catalog::View* view = catalog::owner_of(table_of(relid));
    if (view == nullptr) return;
    pg::fail(ERRCODE_INSUFFICIENT_PRIVILEGE,
             format("\"{}\" is internal to view {}", get_rel_name(relid), pg::relation_name(view->oid)),
             "Name the view instead.");
}

// A restore tunes the stores by their own names, and with --disable-triggers takes them for tables.
bool is_needed_to_restore(const AlterTableCmd* command) {
    return is_about_storage(command) || command->subtype == AT_DisableTrigAll || command->subtype == AT_EnableTrigAll;
}

void check_alteration(const AlterTableStmt* statement) {
    const Oid relid = relation_named(statement->relation);
    if (get_rel_relkind(relid) == RELKIND_VIEW ||
        !std::ranges::all_of(each<AlterTableCmd>(statement->cmds), is_needed_to_restore))
        refuse_internal(relid);
}

void check_grant(const GrantStmt* statement) {
    if (!statement->is_grant || statement->objtype != OBJECT_TABLE) return;
    for (Node* object : each<Node>(statement->objects)) {
        if (statement->targtype == ACL_TARGET_OBJECT) refuse_internal(relation_named(AS(RangeVar, object)));
        if (statement->targtype == ACL_TARGET_ALL_IN_SCHEMA && is_store_schema(strVal(object))) refuse_schema();
    }
}

// A full refresh builds the index again.
void check_index_drop(Oid index, bool concurrently) {
    refuse_own_table(index);
    const catalog::View* view = catalog::owner_of(table_of(index));
    if (view == nullptr || !storage::is_own_index(index)) return;
    if (concurrently) refuse_internal(index);
    catalog::invalidate(*view, "an index of its storage was dropped");
}

// A script that pg_dump --clean wrote drops a view, and then the parts that went with it.
Node* checked_drop(DropStmt* statement) {
    const ObjectType type = statement->removeType;
    for (Node* name : each<Node>(statement->objects)) {
        if (type == OBJECT_EXTENSION && strcmp(strVal(name), "helios_mv") == 0) {
            for (const catalog::View* view : catalog::all_views()) schedule::view_dropped(view->oid, view->options);
        }
        if (type != OBJECT_VIEW && type != OBJECT_MATVIEW && type != OBJECT_TABLE && type != OBJECT_INDEX) continue;
        const RangeVar* relation = as_name(name);
        const Oid relid = relation_named(relation);
        is_index(relid) ? check_index_drop(relid, statement->concurrent) : refuse_internal(relid);
        if (!OidIsValid(relid) && is_store_schema(relation->schemaname) && list_length(statement->objects) == 1) {
            statement = copy(statement);
            statement->missing_ok = true;
        }
    }
    return as_node(statement);
}

// A restore creates a store's own indexes, which a refresh may have done before it.
Node* checked_index(IndexStmt* statement) {
    const Oid relid = relation_named(statement->relation);
    refuse_own_table(relid);
    if (catalog::owner_of(relid) != nullptr && statement->idxname != nullptr)
        (statement = copy(statement))->if_not_exists = true;
    return as_node(statement);
}

// A dump has the rows of memory storage, which are of no use: the view follows its tables.
Node* checked_copy(CopyStmt* statement) {
    const Oid relid = statement->is_from ? relation_named(statement->relation) : InvalidOid;
    if (catalog::owner_of(relid) == nullptr || get_rel_relkind(relid) != RELKIND_RELATION) return as_node(statement);
    A_Const* never = makeNode(A_Const);
    never->val.boolval = *makeBoolean(false);
    never->location = -1;
    (statement = copy(statement))->whereClause = as_node(never);
    return as_node(statement);
}

// A refresh may replace a view's stores, while REASSIGN OWNED or DROP OWNED goes through them one by one.
void lock_views_of(const List* roles) {
    Vec<Oid> owners;
    for (const auto* role : each<RoleSpec>(roles)) owners.push(get_rolespec_oid(role, false));
    for (const catalog::View* view : catalog::all_views()) {
        const Oid owner = pg::relation_owner(view->oid);
        if (!owners.contains(owner) || !has_privs_of_role(GetUserId(), owner)) continue;
        if (view->is_immediate()) capture::lock_out_writers(view->sources);
        LockRelationOid(view->oid, AccessExclusiveLock);
    }
}

const RangeVar* relation_changed_by(const Node* statement) {
    if (const auto* view = AS(ViewStmt, statement)) return view->replace ? view->view : nullptr;
    if (const auto* rule = AS(RuleStmt, statement)) return rule->relation;
    if (const auto* trigger = AS(CreateTrigStmt, statement)) return trigger->relation;
    if (const auto* policy = AS(CreatePolicyStmt, statement)) return policy->table;
    if (const auto* rename = AS(RenameStmt, statement)) return rename->relation;
    if (const auto* move = AS(AlterObjectSchemaStmt, statement)) return move->relation;
    if (const auto* depends = AS(AlterObjectDependsStmt, statement)) return depends->relation;
    return nullptr;
}

}  // namespace

Node* protect_internals(Node* statement) {
    if (creating_extension || !catalog::is_installed()) return statement;
    refuse_internal(relation_named(relation_changed_by(statement)));
    if (const auto* alter = AS(AlterTableStmt, statement)) check_alteration(alter);
    if (const auto* reassign = AS(ReassignOwnedStmt, statement)) lock_views_of(reassign->roles);
    if (const auto* drop = AS(DropOwnedStmt, statement)) lock_views_of(drop->roles);
    if (const auto* grant = AS(GrantStmt, statement)) check_grant(grant);
    if (const auto* refresh = AS(RefreshMatViewStmt, statement)) refuse_own_table(relation_named(refresh->relation));
    if (auto* index = AS(IndexStmt, statement)) return checked_index(index);
    if (auto* load = AS(CopyStmt, statement)) return checked_copy(load);
    if (const auto* move = AS(AlterObjectSchemaStmt, statement); move && is_store_schema(move->newschema))
        refuse_schema();
    if (const auto* rename = AS(RenameStmt, statement);
        rename && rename->renameType == OBJECT_SCHEMA && is_store_schema(rename->subname)) {
        refuse_schema();
    }
    return IsA(statement, DropStmt) ? checked_drop(castNode(DropStmt, statement)) : statement;
}

void check_family(Oid parent, Oid child) {
    refuse_internal(parent);
    refuse_internal(child);
}

// Anyone may create there, so that anyone's views can be restored.
void check_placement(Oid catalog, Oid object) {
    const char kind = catalog == RelationRelationId ? get_rel_relkind(object) : '\0';
    if (creating_extension || kind == RELKIND_VIEW || kind == RELKIND_MATVIEW || kind == RELKIND_INDEX) return;
    if (kind == RELKIND_RELATION && get_rel_persistence(object) == RELPERSISTENCE_UNLOGGED) return;  // memory storage
    const Oid schema = catalog == RelationRelationId ? get_rel_namespace(object) : get_func_namespace(object);
    if (OidIsValid(schema) && is_store_schema(get_namespace_name(schema))) refuse_schema();
}

}  // namespace helios::commands
