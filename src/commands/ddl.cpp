// Noting changes to the catalogs as they are made, to act on them when the statement ends.
#include "helios/commands/ddl.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/commands/views.hpp"

extern "C" {
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
}

namespace helios::commands {
namespace {

struct PendingNote {
    Note note;
    SubTransactionId subtransaction;
};

Vec<PendingNote> pending;
object_access_hook_type next_object_access = nullptr;

void note(Event event, Oid object, Oid detail = InvalidOid) {
    in_context(TopTransactionContext, [&] { pending.push({{event, object, detail}, GetCurrentSubTransactionId()}); });
}

void note_drop(Oid catalog_oid, Oid object, int column, int flags) {
    if (catalog_oid == TriggerRelationId && (flags & PERFORM_DELETION_INTERNAL) == 0)
        note(Event::TriggerDropped, capture::table_captured_by(object));
    if (catalog_oid != RelationRelationId || catalog::count_views() == 0) return;
    if (column != 0) return note(Event::ColumnsChanged, object);
    if (const catalog::View* view = catalog::find_view(object)) {
        require_unused(*view, "DROP");
        note(Event::ViewDropped, object);
    }
    for (const Oid ancestor : capture::with_ancestors(object)) {
        if (ancestor != object) note(Event::FamilyChanged, ancestor);
    }
}

void note_creation(Oid catalog_oid, Oid object, int column) {
    if ((catalog_oid == RelationRelationId && column == 0) || catalog_oid == ProcedureRelationId)
        note(Event::ObjectCreated, object, catalog_oid);
    if (catalog_oid == AttrDefaultRelationId) note(Event::DefaultSet, object, column);
    if (catalog_oid == TriggerRelationId) note(Event::TriggerCreated, object);
    if (catalog_oid == RewriteRelationId) note(Event::RuleCreated, object);
}

void note_alteration(Oid catalog_oid, Oid object, Oid auxiliary) {
    if (catalog_oid == RelationRelationId) note(Event::RelationAltered, object);
    if (catalog_oid == InheritsRelationId) note(Event::FamilyChanged, auxiliary, object);
    if (catalog_oid == TriggerRelationId) note(Event::TriggerAltered, object);
    if (catalog_oid == TypeRelationId) note(Event::TypeAltered, object);
    if (catalog_oid == TSConfigRelationId || catalog_oid == TSDictionaryRelationId)
        note(Event::TypeAltered, REGCONFIGOID);
    if (catalog_oid == NamespaceRelationId) note(Event::SchemaAltered, object);
}

void on_object_access(ObjectAccessType access, Oid catalog_oid, Oid object, int column, void* argument) {
    if (next_object_access != nullptr) next_object_access(access, catalog_oid, object, column, argument);
    if (access == OAT_DROP) note_drop(catalog_oid, object, column, static_cast<ObjectAccessDrop*>(argument)->dropflags);
    if (access == OAT_POST_CREATE) note_creation(catalog_oid, object, column);
    if (access == OAT_POST_ALTER)
        note_alteration(catalog_oid, object, static_cast<ObjectAccessPostAlter*>(argument)->auxiliary_id);
    if (access != OAT_POST_CREATE && access != OAT_POST_ALTER) return;
    if (catalog_oid == RelationRelationId && column != 0) note(Event::ColumnsChanged, object);
    if (catalog_oid == ProcedureRelationId) note(Event::FunctionChanged, object);
}

// Those of outer subtransactions stay, since what is done about them here could be rolled back.
Vec<Note> take_notes(SubTransactionId since) {
    Vec<Note> notes;
    while (!pending.empty() && pending.back().subtransaction >= since) {
        notes.push(pending.back().note);
        pending.truncate(pending.size() - 1);
    }
    std::sort(notes.begin(), notes.end());
    notes.truncate(static_cast<int>(std::unique(notes.begin(), notes.end()) - notes.begin()));
    return notes;
}

}  // namespace

void react_to_ddl() {
    while (true) {
        const Vec<Note> notes = take_notes(GetCurrentSubTransactionId());
        if (notes.empty()) return;
        CommandCounterIncrement();
        if (!catalog::is_installed()) return;
        pg::with_latest_snapshot([&] { act_on(notes); });
    }
}

void install_ddl_hooks() {
    next_object_access = std::exchange(
        object_access_hook, [](ObjectAccessType access, Oid catalog_oid, Oid object, int column, void* argument) {
            pg::barrier([&] { on_object_access(access, catalog_oid, object, column, argument); });
        });
    RegisterXactCallback(
        [](XactEvent event, void*) {
            if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) pending = {};
        },
        nullptr);
    RegisterSubXactCallback(
        [](SubXactEvent event, SubTransactionId aborted, SubTransactionId, void*) {
            if (event != SUBXACT_EVENT_ABORT_SUB) return;
            pending.erase_if([&](const PendingNote& noted) { return noted.subtransaction >= aborted; });
        },
        nullptr);
}

}  // namespace helios::commands
