// Window functions. The touched partitions are recomputed from their stored rows and the change.
#include "helios/delta/run.hpp"

namespace helios::delta {
namespace {

// A partition is found by the hash of its keys, the last output. A collision only recomputes one more.
pg::Buffer* touched_rows(Run& run, const Stage& stage, const Term& change) {
    ir::Rel* scan = scan_outputs(stage);
    ir::Rel* touched = scan;
    if (!stage.rel->keys.empty()) {
        touched = ir::make_exists(scan, change.rel,
                                  {pg::compare(pg::kInt8Equality, scan->columns.back(), stage.outputs.back())});
        touched = ir::make_select({touched}, touched->columns);
    }
    pg::Buffer* rows = run.new_buffer(pg::types_of(scan->columns));
    run.query({touched, scan->columns}, [&](Row row) { rows->add(row); });
    return rows;
}

}  // namespace

void apply_window(Run& run, const Stage& stage) {
    const Change change = run.change(stage.input.rel);
    if (!change) return;
    const pg::Buffer* before = touched_rows(run, stage, *change);

    const Vec<pg::Type> types = pg::types_of(stage.input.outputs);
    pg::Buffer* input = run.new_buffer(types);
    const auto stored_and_changed = [&](ChangeSink sink) {
        before->each([&](Row row) { sink(row, 1); });
        run.evaluate(*change, stage.input.outputs, sink);
    };
    aggregate::consolidate(types, stored_and_changed, [&](Row row, int64 weight) {
        if (weight < 0) run.note_inconsistency();
        for (; weight > 0; weight--) input->add(row);
    });

    ir::Rel* window = make<ir::Rel>(*stage.rel);
    window->inputs[0] = ir::make_buffer(input, stage.input.outputs);
    apply_rows(run, stage, [&](ChangeSink sink) {
        before->each([&](Row row) { sink(row, -1); });
        run.evaluate({window, one()}, stage.outputs, sink);
    });
}

}  // namespace helios::delta
