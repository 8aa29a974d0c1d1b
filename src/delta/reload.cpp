// Recomputing slices: the view's own stage runs again, over fewer rows.
#include "helios/delta/slices.hpp"
#include "helios/storage/runs.hpp"

namespace helios::delta {
namespace {

using ir::Rel;

Program outside_of(const Program& whole, const Vec<Slice>& slices) {
    Exprs conditions;
    for (const Slice& slice : slices)
        conditions.push(pg::negation(pg::coalesce(slice.condition, pg::bool_const(false))));
    Program program = whole;
    Stage* stage = program.stages[0] = make<Stage>(whole.top());
    stage->pipeline = nullptr;
    stage->input.rel = ir::make_select({stage->input.rel}, conditions);
    stage->input.rel->needed = whole.top().input.rel->needed;
    return program;
}

}  // namespace

// A partition may keep its columns in another order.
Rel* scan_partitions(const Vec<Oid>& partitions, const Rel* scan) {
    Vec<ir::Result> branches;
    for (const Oid partition : partitions) {
        Rel* part = make<Rel>(*scan);
        part->relid = partition;
        part->columns = ir::new_columns(pg::types_of(scan->columns));
        for (AttrNumber& attnum : part->attnums)
            attnum = get_attnum(partition, get_attname(scan->relid, attnum, false));
        branches.push({part, part->columns});
    }
    return ir::make_union(scan->columns, branches);
}

Reload::Reload(const Program& program, const Vec<Slice>& slices, Run::Target target)
    : slicing_(*program.slicing),
      whole_(program.top()),
      slices_(slices),
      program_(outside_of(program, slices)),
      run_(program_, target) {}

void Reload::recompute_slices() {
    for (const Slice& slice : slices_) {
        run_.advance();
        remove(slice);
        if (!slice.partitions.empty()) add(slice);
    }
}

void Reload::remove(const Slice& slice) {
    Rel* stored = storage::scan_whole(whole_.store, true);
    std::optional<storage::Layers> layers;
    if (whole_.layout.has_run())
        layers.emplace(whole_.store, nullptr, storage::run_of(whole_.store, GetActiveSnapshot()).value().run);
    Node* condition = pg::mutate(slice.condition, [&](Node* node, int) {
        for (int i = 0; i < slicing_.keys.size(); i++) {
            if (equal(node, slicing_.keys[i])) return as_node(stored->columns[slicing_.columns[i]]);
        }
        return static_cast<Node*>(nullptr);
    });
    Writer writer(run_, program_.top());
    run_.query({ir::make_select({layers ? layers->over(stored) : stored}, {as_expr(condition)}), stored->columns},
               [&](Row row) {
                   writer.remove(reinterpret_cast<ItemPointer>(DatumGetPointer(row.values[whole_.layout.types.size()])),
                                 row);
               });
    writer.close();
    if (layers) layers->release();
}

void Reload::add(const Slice& slice) {
    Rel* input = ir::with_replaced(whole_.input.rel, slicing_.scan, scan_partitions(slice.partitions, slicing_.scan));
    if (slice.is_part_of_them) input = ir::make_select({input}, {slice.condition});
    Stage& stage = program_.top();
    stage.rel = whole_.grouping ? ir::with_replaced(whole_.rel, whole_.rel->inputs[0], input) : input;
    run_.extend(stage);
}

}  // namespace helios::delta
