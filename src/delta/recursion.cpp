// WITH RECURSIVE. The seeds of a change are what the first term and the recursive term now give differently,
// with the stored rows as the work table. They are then followed through the recursion.
//
// With UNION ALL, rows are counted round by round. With UNION, counts mean nothing in a cycle, so all that
// may depend on a lost row is deleted, and what can still be derived is put back (Gupta, Mumick and
// Subrahmanian, "Maintaining Views Incrementally", 1993).
#include "helios/delta/run.hpp"

namespace helios::delta {
namespace {

using ir::Rel;

class Recursion {
public:
    Recursion(Run& run, const Stage& stage)
        : run_(run), stage_(stage), types_(pg::types_of(stage.outputs)), weighted_(types_) {
        weighted_.push({INT8OID});
    }

    void count_by_round() {
        pg::Buffer* total = run_.new_buffer(weighted_);
        pg::Buffer* waiting = consolidated([&](ChangeSink sink) { seeds(sink); });
        const int round_column = types_.size() - 1;
        while (!waiting->empty()) {
            int32 round = PG_INT32_MAX;
            waiting->each([&](Row row) { round = std::min(round, DatumGetInt32(row.values[round_column])); });
            pg::Buffer* current = run_.new_buffer(weighted_);
            pg::Buffer* next = consolidated([&](ChangeSink sink) {
                waiting->each_change([&](Row row, int64 weight) {
                    if (DatumGetInt32(row.values[round_column]) != round) return sink(row, weight);
                    current->add(row, weight);
                    total->add(row, weight);
                });
                derive_from(current, sink);
            });
            current->release();
            std::exchange(waiting, next)->release();
        }
        apply_rows(run_, stage_, [&](ChangeSink sink) { total->each_change(sink); });
    }

    void delete_and_rederive() {
        const aggregate::Identity identity(types_, stage_.layout.equalities);
        aggregate::Grouper overlaid(identity, types_);
        overlaid.never_spill();
        if (run_.overlay(stage_) != nullptr) overlaid_ = &overlaid;
        KeyedRows candidates(run_, types_, stage_.layout.key);
        pg::Buffer* suspects = run_.new_buffer(weighted_);
        seeds([&](Row row, int64 weight) {
            if (weight < 0) suspects->add(row, 1);
            if (weight > 0) candidates.add(row);
        });
        spread([&](ChangeSink sink) { suspects->each_change(sink); }, false, [&](Row row) { candidates.add(row); });
        spread([&](ChangeSink sink) { derivable(candidates, sink); }, true, [](Row) {});
    }

private:
    // A change to a row's parent is kept apart from one that gives it another: both are seeds.
    void seeds(ChangeSink sink) {
        for (int i = 0; i < 2; i++) {
            if (const Change change = run_.change(stage_.rel->inputs[i]))
                run_.evaluate(*change, stage_.rel->branches[i], sink);
        }
    }

    pg::Buffer* consolidated(Fn<void(ChangeSink)> source) {
        pg::Buffer* rows = run_.new_buffer(weighted_);
        aggregate::consolidate(types_, source, [&](Row row, int64 weight) { rows->add(row, weight); });
        return rows;
    }

    void derive_from(pg::Buffer* rows, ChangeSink sink) {
        with_scratch_memory([&] {
            Exprs columns = stage_.work_table->columns;
            Expr* weight = columns.push(ir::new_column({INT8OID}));
            Rel* step = ir::with_replaced(stage_.rel->inputs[1], stage_.work_table, ir::make_buffer(rows, columns));
            run_.evaluate({step, weight}, stage_.rel->branches[1], sink);
        });
    }

    // One derivation will do. Looking for it row by row lets every index see the whole row, which the planner
    // underrates, so that way is taken unless it looks much dearer.
    void derivable(const KeyedRows& candidates, ChangeSink sink) {
        constexpr double kPreference = 4;
        for (const KeyedRows::Part& part : candidates.parts()) {
            for (int i = 0; i < 2; i++) {
                const Exprs& outputs = stage_.rel->branches[i];
                Vec<ir::Key> keys = stage_.rel->keys;
                for (int column = 0; column < keys.size(); column++) keys[column].expr = outputs[column];
                const auto [rows, quals] = candidates.match(part, keys);
                Rel* derivations = ir::make_select({stage_.rel->inputs[i]}, quals);
                Rel* all = ir::make_select({rows, derivations});
                Rel* first = ir::make_select({rows, ir::make_limit(derivations, {}, {}, one())});
                const bool by_row = run_.cost_of({first, outputs}) < kPreference * run_.cost_of({all, outputs});
                run_.evaluate({by_row ? first : all, one()}, outputs, sink);
            }
        }
    }

    // Inserts those of the rows that are absent, or deletes those that are present, and returns which.
    pg::Buffer* write_wave(Fn<void(ChangeSink)> rows, bool inserts) {
        pg::Buffer* written = run_.new_buffer(weighted_);
        Writer writer(run_, stage_);
        aggregate::Grouper distinct(writer.identity(), types_);
        rows([&](Row row, int64) { distinct.add(row, 1); });
        const Row stored = Row::allocate(stage_.layout.types.size());
        distinct.drain([&](const aggregate::Group& group) {
            const int64 unstored = overlaid_ ? overlaid_->weight_of(group.key) : 0;
            bool present = unstored > 0;
            writer.find(group.key, group.hash, [&](Row row, ItemPointer tid) {
                present = unstored == 0;
                if (present && !inserts) writer.remove(tid, row);
                return false;
            });
            if (present == inserts) return;
            if (overlaid_ != nullptr) overlaid_->add(group.key, inserts ? 1 : -1);
            written->add(group.key, 1);
            for (int i = 0; i < types_.size(); i++) stored.set(i, group.key, i);
            stored.set(stage_.layout.hash_column(), UInt64GetDatum(group.hash));
            if (inserts) writer.insert(stored);
        });
        writer.close();
        run_.advance();
        return written;
    }

    void spread(Fn<void(ChangeSink)> first, bool inserts, RowSink written) {
        pg::Buffer* wave = write_wave(first, inserts);
        while (!wave->empty()) {
            wave->each(written);
            pg::Buffer* next = write_wave([&](ChangeSink sink) { derive_from(wave, sink); }, inserts);
            std::exchange(wave, next)->release();
        }
    }

    Run& run_;
    const Stage& stage_;
    Vec<pg::Type> types_;
    Vec<pg::Type> weighted_;
    // What earlier waves wrote to an overlay, which looking in the store does not show.
    aggregate::Grouper* overlaid_ = nullptr;
};

}  // namespace

void apply_recursion(Run& run, const Stage& stage) {
    Recursion recursion(run, stage);
    if (stage.rel->keys.empty()) {
        recursion.count_by_round();
    } else {
        recursion.delete_and_rederive();
    }
}

}  // namespace helios::delta
