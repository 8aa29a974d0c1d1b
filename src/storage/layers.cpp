// Reading a storage together with its run, and compacting the two.
#include "helios/aggregate/grouper.hpp"
#include "helios/ir/build.hpp"
#include "helios/pg/compat.hpp"
#include "helios/storage/hiding.hpp"
#include "helios/storage/runs.hpp"

namespace helios::storage {
namespace {

using ir::Rel;

// A run is rebuilt once the changes are this share of it, or it is in many more pieces than its size calls for.
constexpr double kMostRecentShare = 0.05;
constexpr double kLeastRowsPerAppend = 10000;
constexpr int kFreeAppends = 32;

Expr* mark_const(Mark mark) {
    return as_expr(
        makeConst(INT2OID, -1, InvalidOid, sizeof(int16), Int16GetDatum(static_cast<int16>(mark)), false, true));
}

Expr* is_live(Expr* mark) {
    return pg::builtin_operator("=", pg::coalesce(mark, mark_const(Mark::Live)), mark_const(Mark::Live));
}

// The rows of `rows` whose `hash` is among `hashes`.
Rel* filtered(Rel* rows, Expr* hash, pg::Buffer* hashes) {
    Rel* known = ir::make_buffer(hashes, {ir::new_column({INT8OID})});
    Rel* marked = ir::make_exists(rows, known, {pg::compare(pg::kInt8Equality, hash, known->columns[0])});
    return ir::make_select({marked}, marked->columns);
}

void query(Rel* rows, const Exprs& columns, RowSink sink) { pg::run(ir::build({rows, columns}), sink); }

// The last two columns are the mark and the hash.
void find_survivors(const Layers& layers, const pg::Buffer& removed, pg::Buffer* hashes) {
    const int mark = removed.types().size() - 2;
    const Row unmarked = Row::allocate(removed.types().size());
    const auto run_less_removed = [&](ChangeSink sink) {
        const auto add = [&](Row row, int64 weight) {
            for (int i = 0; i < removed.types().size(); i++) unmarked.set(i, row, i);
            unmarked.set(mark, Int16GetDatum(static_cast<int16>(Mark::Live)));
            sink(unmarked, weight);
        };
        Rel* run = scan_whole(layers.run);
        query(filtered(run, run->columns.back(), hashes), run->columns, [&](Row row) { add(row, 1); });
        removed.each([&](Row row) { add(row, -1); });
    };
    aggregate::consolidate(removed.types(), run_less_removed, [&](Row row, int64 weight) {
        for (; weight > 0; weight--) layers.survivors->add(row);
    });
}

// A survivor gets a tombstone of its own, so that its key is not looked for in the run once it has left the heap.
void settle(const Layers& layers, const Layout& layout) {
    const int width = layout.types.size();
    const Row settled = Row::allocate(width);
    const auto as_settled = [&](Row row) {
        for (int i = 0; i < width; i++) settled.set(i, row, i);
        settled.set(layout.mark_column(), Int16GetDatum(static_cast<int16>(Mark::Settled)));
        return settled;
    };
    Store heap(layers.storage, layout, nullptr);
    Rel* scan = scan_whole(layers.storage, true);
    query(scan, scan->columns, [&](Row row) {
        if (mark_of(row, layout.mark_column()) == Mark::Removed)
            heap.update(reinterpret_cast<ItemPointer>(DatumGetPointer(row.values[width])), row, as_settled(row));
    });
    layers.survivors->each([&](Row row) {
        heap.insert(row);
        heap.insert(as_settled(row));
    });
    heap.close();
}

}  // namespace

Layers::Layers(Oid storage_oid, const Overlay* changes, Oid run_oid, bool reads_tombstones)
    : storage(storage_oid), overlay(changes), run(run_oid), hidden(make<pg::Buffer>(Vec<pg::Type>{{INT8OID}})) {
    Rel* scan = scan_whole(storage);
    survivors = make<pg::Buffer>(pg::types_of(scan->columns));
    if (!reads_tombstones) return;
    const int mark = scan->columns.size() - 2;
    pg::Buffer removed(survivors->types());
    pg::Buffer removed_hashes(hidden->types());
    Rel* tombstones =
        ir::make_select({overlay ? overlay->over(scan) : scan}, {pg::negation(is_live(scan->columns[mark]))});
    query(tombstones, scan->columns, [&](Row row) {
        const Row hash{&row.values[mark + 1], &row.nulls[mark + 1]};
        hidden->add(hash);
        if (mark_of(row, mark) == Mark::Settled) return;
        removed.add(row);
        removed_hashes.add(hash);
    });
    unsettled = removed.size();
    if (unsettled > 0) find_survivors(*this, removed, &removed_hashes);
    removed.release();
    removed_hashes.release();
}

// The tests come after the Union, so that the planner sees plain scans below it and reads only the columns in use.
Rel* Layers::over(const Rel* scan) const {
    Vec<ir::Result> branches;
    const auto add = [&](Rel* rows, const Exprs& whole, Expr* tid, bool can_be_hidden) {
        Exprs& outputs = branches.push({rows, {}}).outputs;
        for (const AttrNumber attnum : scan->attnums) outputs.push(attnum > 0 ? whole[attnum - 1] : tid);
        outputs.push(rows->op == ir::Op::Scan && can_be_hidden ? mark_const(Mark::Live)
                                                               : whole[survivors->types().size() - 2]);
        outputs.push(can_be_hidden ? whole.back() : pg::null_const({INT8OID}));
    };
    Expr* nowhere = as_expr(makeConst(TIDOID, -1, InvalidOid, sizeof(ItemPointerData),
                                      PointerGetDatum(make<ItemPointerData>()), false, false));
    Rel* heap = scan_whole(storage, overlay == nullptr);
    add(overlay ? overlay->over(heap) : heap, heap->columns, heap->columns.back(), false);
    Rel* older = scan_whole(run);
    add(older, older->columns, nowhere, true);
    if (!survivors->empty()) {
        Rel* kept = ir::make_buffer(survivors, ir::new_columns(survivors->types()));
        add(kept, kept->columns, nowhere, false);
    }
    Exprs columns = scan->columns;
    Expr* mark = columns.push(ir::new_column({INT2OID}));
    Expr* hash = columns.push(ir::new_column({INT8OID}));
    Rel* live = ir::make_select({ir::make_union(columns, branches)}, {is_live(mark)});
    return hiding(live, hash, hidden);
}

void Layers::merge_into(const pg::Statement& statement) const {
    Rel* scan = scan_whole(storage);
    read_instead(statement, storage, {over(scan), scan->columns});
}

void Layers::release() const {
    hidden->release();
    survivors->release();
}

bool compact(const catalog::View& view, const Layout& layout, bool is_looked_up) {
    const std::optional<RunEntry> entry = run_of(view.storage(), GetActiveSnapshot());
    double recent = 0;
    if (entry) query(scan_whole(view.storage()), {}, [&](Row) { recent++; });
    if (recent == 0) return false;

    const Layers layers(view.storage(), nullptr, entry->run);
    Relation run = table_open(entry->run, NoLock);
    const double older = pg::estimated_rows_in(run);
    table_close(run, NoLock);
    if (layout.backend == catalog::Storage::Hybrid && recent <= kMostRecentShare * older) {
        if (layers.unsettled > 0) settle(layers, layout);
        layers.release();
        return layers.unsettled > 0;
    }
    const bool rebuilds = !layers.hidden->empty() || entry->appends > kFreeAppends + older / kLeastRowsPerAppend;
    Rel* scan = scan_whole(view.storage());
    Store* store = open_with_run(view.storage(), layout, nullptr);
    store->begin_replacing();
    query(rebuilds ? layers.over(scan) : scan, scan->columns, [&](Row row) { store->insert(row); });
    layers.release();
    if (rebuilds) start_run(view, layout, is_looked_up);
    store->close();
    return true;
}

}  // namespace helios::storage
