// Stages that keep plain rows.
#include "helios/delta/run.hpp"

namespace helios::delta {
namespace {

constexpr int64 kMostUnsortedChanges = 30000;

Row with_hash(const Stage& stage, Row outputs, uint64 hash, Row into) {
    for (int i = 0; i < stage.outputs.size(); i++) into.set(i, outputs, i);
    into.set(stage.layout.hash_column(), UInt64GetDatum(hash));
    return into;
}

// Many rows come out in the order of their hashes, in which each misses the caches on its way down the key index.
void drain_in_index_order(Run& run, const storage::Layout& layout, aggregate::Grouper& rows,
                          Fn<void(aggregate::Group&)> visit) {
    Vec<pg::Type> types = layout.key_types();
    const aggregate::Identity identity(types, layout.equalities);
    types.push({INT8OID});
    pg::Buffer net(types);
    rows.drain([&](aggregate::Group& group) {
        if (group.weight != 0) net.add(group.key, group.weight);
    });

    pg::Buffer sorted(types);
    ir::Rel* scan = ir::make_buffer(&net, ir::new_columns(types));
    run.query({ir::make_limit(scan, {}, {ir::key_of(scan->columns[layout.prefix[0]])}, nullptr), scan->columns},
              [&](Row row) { sorted.add(row); });
    net.release();

    MemoryContext scratch = new_context("helios row");
    sorted.each_change([&](Row key, int64 weight) {
        in_context(scratch, [&] {
            aggregate::Group group{identity.hash(key), key, weight, nullptr};
            visit(group);
        });
        MemoryContextReset(scratch);
    });
    MemoryContextDelete(scratch);
    sorted.release();
}

}  // namespace

// Duplicates are stored as they are, so that reading the view is reading a table.
void apply_rows(Run& run, const Stage& stage, Fn<void(ChangeSink)> changes) {
    const storage::Layout& layout = stage.layout;
    const Vec<pg::Type> types = layout.key_types();
    Writer writer(run, stage);
    aggregate::Grouper rows(writer.identity(), types);
    int64 count = 0;
    changes([&](Row row, int64 weight) {
        rows.add(writer.key_of(row), weight);
        count++;
    });
    const bool may_write = run.may_write(rows);

    const Row stored = Row::allocate(layout.types.size());
    const auto write = [&](aggregate::Group& group) {
        if (!may_write) return;
        for (int i = 0; i < layout.key.size(); i++) stored.set(layout.key[i], group.key, i);
        stored.set(layout.hash_column(), UInt64GetDatum(group.hash));
        for (; group.weight > 0; group.weight--) writer.insert(stored);
        if (group.weight == 0) return;
        writer.find(group.key, group.hash, [&](Row row, ItemPointer tid) {
            writer.remove(tid, row);
            return ++group.weight < 0;
        });
        if (group.weight < 0) run.note_inconsistency();
    };
    if (count > kMostUnsortedChanges && !layout.prefix.empty()) {
        drain_in_index_order(run, layout, rows, write);
    } else {
        rows.drain(write);
    }
    writer.close();
}

void fill_rows(Run& run, const Stage& stage, Fn<void(RowSink)> rows) {
    Writer writer(run, stage);
    writer.begin_fill();
    const Row stored = Row::allocate(stage.layout.types.size());
    MemoryContext scratch = new_context("helios row");
    rows([&](Row row) {
        const uint64 hash = in_context(scratch, [&] { return writer.identity().hash(writer.key_of(row)); });
        writer.insert(with_hash(stage, row, hash, stored));
        MemoryContextReset(scratch);
    });
    writer.close();
}

}  // namespace helios::delta
