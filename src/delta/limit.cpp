// LIMIT and DISTINCT ON. The leading rows of each touched partition are read again from an ordered store.
#include "helios/delta/run.hpp"

namespace helios::delta {
namespace {

using ir::Rel;

// The hash is what the indexes hold; the keys themselves rule out collisions.
Exprs in_partition(const Vec<ir::Key>& keys, const Exprs& values, Expr* hash, const Rel* partitions) {
    Exprs quals{pg::compare(pg::kInt8Equality, hash, partitions->columns.back())};
    for (int i = 0; i < keys.size(); i++) {
        ir::Key key = keys[i];
        key.expr = values[i];
        Expr* other = partitions->columns[i];
        Expr* both_null = pg::conjunction({pg::null_test(key.expr, IS_NULL), pg::null_test(other, IS_NULL)});
        quals.push(pg::coalesce(equal_keys(key, other), both_null));
    }
    return quals;
}

Rel* touched_partitions(Run& run, const Stage& stage, const Term& change) {
    Vec<ir::Key> keys = stage.rel->keys;
    keys.push(ir::key_of(stage.outputs.back()));
    Rel* distinct = ir::make_aggregate(change.rel, keys, {});
    pg::Buffer* partitions = run.new_buffer(pg::types_of(distinct->columns));
    run.query({distinct, distinct->columns}, [&](Row row) { partitions->add(row); });
    return ir::make_buffer(partitions, distinct->columns);
}

}  // namespace

void apply_limit(Run& run, const Stage& stage) {
    const Change change = run.change(stage.rel->inputs[0]);
    if (!change) return;
    Rel* stored = scan_outputs(stage);
    Rel* before = stored;
    Rel* after = stage.rel;
    if (const Vec<ir::Key>& keys = stage.rel->keys; !keys.empty()) {
        Rel* partitions = touched_partitions(run, stage, *change);
        const Exprs stored_keys = ir::substitute(ir::exprs_of(keys), stage.outputs, stored->columns);
        before =
            ir::make_select({partitions, stored}, in_partition(keys, stored_keys, stored->columns.back(), partitions));

        Rel* leading = make<Rel>(*stage.rel);
        leading->keys = {};
        leading->inputs[0] =
            ir::make_select(leading->inputs, in_partition(keys, ir::exprs_of(keys), stage.outputs.back(), partitions));
        after = ir::make_select({partitions, leading});
    }
    apply_rows(run, stage, [&](ChangeSink sink) {
        run.evaluate({before, negated(one())}, stored->columns, sink);
        run.evaluate({after, one()}, stage.outputs, sink);
    });
}

}  // namespace helios::delta
