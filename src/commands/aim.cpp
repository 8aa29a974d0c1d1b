// Statements that the server can run as they are, once they name the right object.
#include "helios/commands/statements.hpp"
#include "helios/commands/views.hpp"
#include "helios/pg/compat.hpp"

namespace helios::commands {
namespace {

using catalog::View;

bool may_vacuum(Oid view) {
    return pg::may_maintain(view, GetUserId()) || has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER);
}

// Changes a copy of a statement so that the server finds what it is about.
class Aim {
public:
    bool changed = false;
    Oid renamed = InvalidOid;

    void at(Node* statement) {
        if (auto* rename = AS(RenameStmt, statement)) at_renamed(rename);
        if (auto* move = AS(AlterObjectSchemaStmt, statement)) at_view(move->objectType, move->relation);
        if (auto* depends = AS(AlterObjectDependsStmt, statement)) at_view(depends->objectType, depends->relation);
        if (auto* comment = AS(CommentStmt, statement)) at_object(comment->objtype, comment->object);
        if (auto* label = AS(SecLabelStmt, statement)) at_object(label->objtype, label->object);
        if (auto* vacuum = AS(VacuumStmt, statement)) at_stores(vacuum);
        if (auto* cluster = AS(ClusterStmt, statement)) at_clustered(cluster);
        if (auto* alter = AS(AlterTableStmt, statement); alter && alter->objtype == OBJECT_INDEX)
            at_index(alter->relation);
        if (auto* reindex = AS(ReindexStmt, statement)) at_reindexed(reindex);
        if (auto* drop = AS(DropStmt, statement); drop && drop->removeType == OBJECT_INDEX) {
            for (Node*& name : each<Node>(drop->objects)) at_object(drop->removeType, name);
        }
    }

private:
    template <typename T>
    void set(T& field, T value) {
        field = value;
        changed = true;
    }

    void at_view(ObjectType& type, const RangeVar* name) {
        if (type == OBJECT_MATVIEW && view_named(name) != nullptr) set(type, OBJECT_VIEW);
    }

    void at_storage(RangeVar*& name) {
        if (const View* view = view_named(name)) set(name, pg::name_of(view->storage()));
    }

    void at_index(RangeVar*& name) {
        if (const Oid index = index_named(name)) set(name, pg::name_of(index));
    }

    void at_object(ObjectType& type, Node*& name) {
        if (type == OBJECT_MATVIEW) at_view(type, as_name(name));
        const Oid index = type == OBJECT_INDEX ? index_named(as_name(name)) : InvalidOid;
        if (!OidIsValid(index)) return;
        const RangeVar* found = pg::name_of(index);
        set(name, as_node(to_list(std::array{makeString(found->schemaname), makeString(found->relname)})));
    }

    void at_renamed(RenameStmt* statement) {
        if (const Oid index = statement->renameType == OBJECT_INDEX || statement->renameType == OBJECT_TABLE
                                  ? index_named(statement->relation)
                                  : InvalidOid) {
            const Oid schema = get_rel_namespace(catalog::owner_of(IndexGetRelation(index, false))->oid);
            claim_index_name(statement->newname, schema, true, false);
            statement->newname = pstrdup(storage::stored_index_name(statement->newname, schema));
            at_index(statement->relation);
        } else if (const View* view = view_named(statement->relation)) {
            set(renamed, view->oid);
            at_view(statement->renameType == OBJECT_COLUMN ? statement->relationType : statement->renameType,
                    statement->relation);
        }
    }

    void at_reindexed(ReindexStmt* statement) {
        if (statement->kind == REINDEX_OBJECT_INDEX) return at_index(statement->relation);
        if (const View* view = view_named(statement->relation)) require_maintainer(view->oid);
        at_storage(statement->relation);
    }

    void at_clustered(ClusterStmt* statement) {
        const View* view = view_named(statement->relation);
        if (view == nullptr) return;
        require_maintainer(view->oid);
        if (statement->indexname != nullptr)
            statement->indexname =
                pstrdup(storage::stored_index_name(statement->indexname, get_rel_namespace(view->oid)));
        at_storage(statement->relation);
    }

    // Given by OID too, so that the server skips an old run that is dropped meanwhile.
    static List* other_stores(const View& view) {
        List* relations = NIL;
        for (const Oid store : view.stores) {
            if (char* name = store != view.storage() ? get_rel_name(store) : nullptr)
                relations = lappend(relations,
                                    makeVacuumRelation(makeRangeVar(pstrdup(pg::kStoreSchema), name, -1), store, NIL));
        }
        return relations;
    }

    void at_stores(VacuumStmt* statement) {
        List* relations = NIL;
        for (auto* relation : each<VacuumRelation>(statement->rels)) {
            const View* view = view_named(relation->relation);
            if (view != nullptr && !may_vacuum(view->oid)) view = nullptr;  // and the server says so
            if (view != nullptr && relation->va_cols == NIL) relations = list_concat(relations, other_stores(*view));
            for (const auto* column : each<String>(view ? relation->va_cols : NIL))
                require_column(view->oid, column->sval);
            if (view != nullptr) at_storage(relation->relation);
            relations = lappend(relations, relation);
        }
        statement->rels = relations;
    }
};

}  // namespace

bool run_aimed(const Node* statement, PassOn pass_on) {
    constexpr std::array kTags = {
        T_RenameStmt, T_AlterObjectSchemaStmt, T_AlterObjectDependsStmt, T_CommentStmt, T_SecLabelStmt,
        T_VacuumStmt, T_ClusterStmt,           T_AlterTableStmt,         T_ReindexStmt, T_DropStmt};
    if (std::ranges::find(kTags, nodeTag(statement)) == kTags.end()) return false;
    Node* aimed = copy(statement);
    Aim aim;
    aim.at(aimed);
    if (!aim.changed) return false;
    pass_on(aimed);
    if (!OidIsValid(aim.renamed)) return true;
    CommandCounterIncrement();
    follow_names(aim.renamed);
    return true;
}

}  // namespace helios::commands
