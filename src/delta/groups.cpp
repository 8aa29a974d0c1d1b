// Aggregation. Changes are summed by group and added to the stored states. A group goes back to its
// input rows only for an opaque aggregate, or for an extreme that has run out of runners-up.
#include "helios/aggregate/accumulator.hpp"
#include "helios/delta/slices.hpp"

namespace helios::delta {
namespace {

using aggregate::Accumulator;
using aggregate::Kind;
using ir::Rel;

// One for each partial: a count, or the state of any other kind but Opaque.
struct Slot {
    int64 count;
    Accumulator* state;

    bool is_lost() const { return state != nullptr && !state->is_known(); }
};

class Groups {
public:
    Groups(Run& run, const Stage& stage)
        : run_(run),
          stage_(stage),
          layout_(stage.layout),
          grouping_(*stage.grouping),
          partials_(grouping_.partials),
          writer_(run, stage),
          outputs_(layout_.types, grouping_.having, grouping_.computed),
          row_(Row::allocate(layout_.types.size())),
          unsettled_(run, layout_.types, layout_.key) {
        for (const Partial& partial : partials_) {
            const bool has_state = partial.state_column >= 0;
            recipes_.push(
                has_state ? aggregate::Recipe::make(partial.kind, pg::type_of(partial.argument), partial.sort_operator)
                          : nullptr);
            must_recompute_ |= partial.kind == Kind::Opaque;
        }
    }

    void apply() {
        const Vec<pg::Type> types = pg::types_of(stage_.input.outputs);
        const auto add = [&](aggregate::Group& group, Row row, int64 weight) { add_row(group, row, weight); };
        const aggregate::Grouper::Fold fold(add);
        aggregate::Grouper groups(writer_.identity(), types, &fold);
        run_.input_changes(stage_, [&](Row row, int64 weight) { groups.add(row, weight); });
        const bool may_write = run_.may_write(groups);
        groups.drain([&](const aggregate::Group& group) {
            if (may_write) apply_group(group);
        });
        for (const KeyedRows::Part& part : unsettled_.parts()) settle(part);
        close();
    }

    void fill() {
        writer_.begin_fill();
        const ir::Result all = by_shard(summary_of(stage_.rel->inputs[0]));
        each_summary([&](RowSink sink) { run_.query_all(all, sink); }, [&] { writer_.insert(row_); });
        close();
    }

private:
    void close() {
        outputs_.close();
        writer_.close();
    }

    Slot* new_slots() const {
        Slot* slots = make_array<Slot>(partials_.size());
        for (int i = 0; i < partials_.size(); i++)
            slots[i].state = recipes_[i] ? Accumulator::make(recipes_[i]) : nullptr;
        return slots;
    }

    void add_row(aggregate::Group& group, Row row, int64 weight) const {
        if (group.state == nullptr) group.state = new_slots();
        Slot* slots = static_cast<Slot*>(group.state);
        for (int i = 0; i < partials_.size(); i++) {
            const int input = partials_[i].input;
            if (input < 0 || row.nulls[input]) continue;
            slots[i].count += weight;
            if (slots[i].state != nullptr) slots[i].state->add(row.values[input], weight);
        }
    }

    void add_stored(Slot* slots, Row stored) const {
        for (int i = 0; i < partials_.size(); i++) {
            if (partials_[i].kind == Kind::Count)
                slots[i].count += DatumGetInt64(stored.values[partials_[i].value_column]);
            if (slots[i].state != nullptr) slots[i].state->merge_datum(stored.values[partials_[i].state_column]);
        }
    }

    void start_row(Row key, uint64 hash) const {
        std::fill_n(row_.nulls, layout_.types.size(), true);
        for (int i = 0; i < layout_.key.size(); i++) row_.set(layout_.key[i], key, i);
        row_.set(layout_.hash_column(), UInt64GetDatum(hash));
    }

    // Returns whether every value is known.
    bool set_states(const Slot* slots) const {
        bool known = true;
        for (int i = 0; i < partials_.size(); i++) {
            const Partial& partial = partials_[i];
            if (partial.kind == Kind::Count) row_.set(partial.value_column, Int64GetDatum(slots[i].count));
            if (slots[i].state == nullptr) continue;
            row_.set(partial.state_column, slots[i].state->saved_datum());
            known &= slots[i].state->is_known();
            const NullableDatum result = slots[i].state->result();
            if (!result.isnull) row_.set(partial.value_column, result.value);
        }
        return known;
    }

    void set_outputs() {
        const std::optional<Row> outputs = outputs_.evaluate(row_);
        if (grouping_.visible_column >= 0) row_.set(grouping_.visible_column, BoolGetDatum(outputs.has_value()));
        for (int i = 0; outputs && i < grouping_.computed_columns.size(); i++)
            row_.set(grouping_.computed_columns[i], *outputs, i);
    }

    struct Stored {
        Row row;
        ItemPointerData tid;
    };

    std::optional<Stored> find(Row key, uint64 hash) {
        std::optional<Stored> found;
        writer_.find(key, hash, [&](Row row, ItemPointer tid) {
            found = {row, *tid};
            return false;
        });
        return found;
    }

    void write(std::optional<Stored>& stored) {
        if (stored) {
            writer_.update(&stored->tid, stored->row, row_);
        } else {
            writer_.insert(row_);
        }
    }

    void apply_group(const aggregate::Group& group) {
        Slot* slots = static_cast<Slot*>(group.state);
        std::optional<Stored> stored = find(group.key, group.hash);
        if (stored) add_stored(slots, stored->row);
        if (slots[0].count < 0) {
            run_.note_inconsistency();
        } else if (slots[0].count == 0 && !layout_.key.empty()) {
            if (stored) writer_.remove(&stored->tid, stored->row);
        } else {
            start_row(group.key, group.hash);
            if (!set_states(slots) || must_recompute_) {
                unsettled_.add(row_);
                return;
            }
            set_outputs();
            write(stored);
        }
    }

    // An Aggregate with a column for each partial: its value, or else its state.
    Rel* summary_of(Rel* input) const {
        Exprs calls;
        for (const Partial& partial : partials_) {
            const bool has_state = partial.state_column >= 0;
            calls.push(has_state ? aggregate::state_of(partial.kind, partial.sort_operator, partial.argument)
                                 : as_expr(partial.call));
        }
        return ir::make_aggregate(input, stage_.rel->keys, calls);
    }

    // Sets `row_` from each row of a summary in turn.
    void each_summary(Fn<void(RowSink)> summaries, Fn<void()> visit) {
        MemoryContext scratch = new_context("helios group");
        summaries([&](Row summary) {
            in_context(scratch, [&] {
                start_row(summary, writer_.identity().hash(summary));
                Slot* slots = new_slots();
                for (int i = 0, column = layout_.key.size(); i < partials_.size(); i++, column++) {
                    if (partials_[i].kind == Kind::Count) slots[i].count = DatumGetInt64(summary.values[column]);
                    if (slots[i].state == nullptr) row_.set(partials_[i].value_column, summary, column);
                    if (slots[i].state != nullptr && !summary.nulls[column])
                        slots[i].state->merge_datum(summary.values[column]);
                }
                set_states(slots);
                set_outputs();
                visit();
            });
            MemoryContextReset(scratch);
        });
        MemoryContextDelete(scratch);
    }

    void write_settled() {
        const Row key = writer_.identity().copy(writer_.key_of(row_));
        std::optional<Stored> stored = find(key, DatumGetUInt64(row_.values[layout_.hash_column()]));
        write(stored);
    }

    // The best values of each group, read in order so that an index on the keys and the value can serve.
    ir::Result best_values(const KeyedRows::Part& groups, const Partial& extreme) const {
        auto [rows, quals] = unsettled_.match(groups, stage_.rel->keys);
        Expr* value = aggregate::argument_of(extreme.call);
        quals.push(pg::null_test(value, IS_NOT_NULL));
        quals.append(pg::conjuncts(extreme.call->aggfilter));
        bool descending = false;
        const Oid equality = get_equality_op_for_ordering_op(extreme.sort_operator, &descending);
        const ir::Key order{value, equality, extreme.sort_operator, descending, false};
        Rel* best = ir::make_limit(ir::make_select({stage_.rel->inputs[0]}, quals), {}, {order},
                                   pg::int8_const(aggregate::kRunnersUp));
        return {ir::make_select({rows, best}), {value}};
    }

    Accumulator* look_up_extreme(const KeyedRows::Part& group, int partial) const {
        Accumulator* state = Accumulator::make(recipes_[partial]);
        int found = 0;
        run_.query(best_values(group, partials_[partial]), [&](Row row) {
            state->add(row.values[0], 1);
            found++;
        });
        if (found == aggregate::kRunnersUp) state->mark_partial();
        return state;
    }

    void look_up_extremes(const KeyedRows::Part& groups, Row row) {
        const KeyedRows::Part group{groups.nulls, make<pg::Buffer>(layout_.types)};
        group.rows->add(row);
        Slot* slots = new_slots();
        add_stored(slots, row);
        for (int i = 0; i < partials_.size(); i++) {
            if (slots[i].is_lost()) slots[i].state = look_up_extreme(group, i);
        }
        group.rows->release();
        start_row(writer_.key_of(row), DatumGetUInt64(row.values[layout_.hash_column()]));
        set_states(slots);
        set_outputs();
        write_settled();
    }

    // What looking up the lost extremes of these groups would cost; infinite if more than extremes is lost.
    Cost cost_of_lookups(const KeyedRows::Part& groups) const {
        if (must_recompute_) return INFINITY;
        bool* lost = make_array<bool>(partials_.size());
        groups.rows->each([&](Row row) {
            with_scratch_memory([&] {
                Slot* slots = new_slots();
                add_stored(slots, row);
                for (int i = 0; i < partials_.size(); i++) lost[i] |= slots[i].is_lost();
            });
        });
        Cost cost = 0;
        for (int i = 0; i < partials_.size(); i++) {
            if (lost[i])
                cost += partials_[i].kind == Kind::Extreme ? run_.cost_of(best_values(groups, partials_[i])) : INFINITY;
        }
        return cost;
    }

    void settle(const KeyedRows::Part& groups) {
        const auto [rows, quals] = unsettled_.match(groups, stage_.rel->keys);
        Rel* summary = summary_of(ir::make_select({rows, stage_.rel->inputs[0]}, quals));
        const ir::Result recomputation{summary, summary->columns};
        if (cost_of_lookups(groups) < run_.cost_of(recomputation)) {
            groups.rows->each([&](Row row) { with_scratch_memory([&] { look_up_extremes(groups, row); }); });
        } else {
            each_summary([&](RowSink sink) { run_.query(recomputation, sink); }, [&] { write_settled(); });
        }
    }

    Run& run_;
    const Stage& stage_;
    const storage::Layout& layout_;
    const Grouping& grouping_;
    const Vec<Partial>& partials_;
    Writer writer_;
    pg::Evaluator outputs_;
    Row row_;
    KeyedRows unsettled_;
    Vec<const aggregate::Recipe*> recipes_;
    bool must_recompute_ = false;
};

}  // namespace

void apply_groups(Run& run, const Stage& stage) { Groups(run, stage).apply(); }
void fill_groups(Run& run, const Stage& stage) { Groups(run, stage).fill(); }

}  // namespace helios::delta
