// What the capture triggers do when they fire.
#include "helios/capture/bypasses.hpp"
#include "helios/capture/transaction.hpp"
#include "helios/capture/triggers.hpp"

namespace helios::capture {
namespace {

void on_truncate(catalog::SourceId id, Relation table) {
    const catalog::Source* source = catalog::find_source(id);
    if (source == nullptr) return;
    const char* reason = format("table {} was truncated", quote_identifier(RelationGetRelationName(table)));
    for (const catalog::View* view : source->views)
        catalog::invalidate(*view, reason, id.relid, RelationGetRelid(table));
}

Row row_in(TupleTableSlot* slot, const Recorder& recorder) {
    slot_getsomeattrs(slot, recorder.width());
    return {slot->tts_values, slot->tts_isnull};
}

// A statement's call has its own FmgrInfo for each table and trigger.
const Recorder* recorder_for(FmgrInfo* call, Fn<catalog::SourceId()> id, Oid relid) {
    if (const catalog::Source* source = call->fn_extra == nullptr ? catalog::find_source(id()) : nullptr) {
        Relation table = table_open(relid, NoLock);
        call->fn_extra = in_context(call->fn_mcxt, [&] { return make<Recorder>(*source, table); });
        if (bypasses_foreign_keys(table)) mark_bypass(source->id.relid);
        table_close(table, NoLock);
    }
    return static_cast<Recorder*>(call->fn_extra);
}

void on_row(const Recorder& recorder, const TriggerData* event) {
    const Row first = row_in(event->tg_trigslot, recorder);
    if (TRIGGER_FIRED_BY_INSERT(event->tg_event)) {
        recorder.record(nullptr, &first);
    } else if (TRIGGER_FIRED_BY_DELETE(event->tg_event)) {
        recorder.record(&first, nullptr);
    } else {
        const Row second = row_in(event->tg_newslot, recorder);
        recorder.record(&first, &second);
    }
}

}  // namespace
}  // namespace helios::capture

HELIOS_FUNCTION(helios_capture) {
    using namespace helios;  // NOLINT(google-build-using-namespace)
    const auto* event = reinterpret_cast<TriggerData*>(fcinfo->context);
    if (!CALLED_AS_TRIGGER(fcinfo) || !event->tg_trigger->tgisinternal) {
        pg::fail(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "only helios_mv may install its capture trigger",
                 "Create a view with helios.create_view().");
    }
    if (TRIGGER_FIRED_BY_TRUNCATE(event->tg_event)) {
        capture::on_truncate(capture::source_of(*event->tg_trigger), event->tg_relation);
    } else if (const capture::Recorder* recorder = capture::recorder_for(
                   fcinfo->flinfo, [&] { return capture::source_of(*event->tg_trigger); },
                   RelationGetRelid(event->tg_relation))) {
        capture::on_row(*recorder, event);
    }
    return PointerGetDatum(nullptr);
}

// A view that needs the rows may have come since the trigger was made.
HELIOS_FUNCTION(helios_needs_new_row) {
    using namespace helios;  // NOLINT(google-build-using-namespace)
    const capture::Recorder* recorder = capture::recorder_for(
        fcinfo->flinfo, [&] { return catalog::SourceId::decode(PG_GETARG_INT64(1)); }, PG_GETARG_OID(2));
    if (recorder != nullptr && !recorder->keeps_rows()) recorder->record(nullptr, nullptr);
    PG_RETURN_BOOL(recorder != nullptr && recorder->keeps_rows());
}
