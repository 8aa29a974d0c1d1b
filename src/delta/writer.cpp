// Writing to a stage's store, and keeping rows to look for by key.
#include "helios/delta/run.hpp"
#include "helios/pg/progress.hpp"

namespace helios::delta {

Writer::Writer(Run& run, const Stage& stage)
    : run_(run),
      stage_(stage),
      identity_(stage.layout.key_types(), stage.layout.equalities),
      key_(Row::allocate(stage.layout.key.size())),
      memory_(CurrentMemoryContext) {}

// Opened on first use, which for an immediate view is after its locks are taken.
storage::Store& Writer::store() {
    if (store_ != nullptr) return *store_;
    in_context(memory_, [&] {
        Run::StageState& state = run_.state_of(stage_);
        store_ = storage::Store::open(stage_.store, stage_.layout, state.overlay);
        if (!stage_.scans.empty() && state.changes == nullptr && !filling_) {
            Vec<pg::Type> types = pg::types_of(stage_.outputs);
            types.push({INT8OID});
            state.changes = run_.new_buffer(types);
        }
        changes_ = state.changes;
        const catalog::Source* source = catalog::find_source({stage_.store, true});
        if (source != nullptr && state.overlay == nullptr && !filling_)
            recorder_ = make<capture::Recorder>(*source, store_->relation());
    });
    return *store_;
}

void Writer::begin_fill() {
    filling_ = run_.replaces_all_ || stage_.kind == Stage::Kind::Recompute;
    if (filling_ && store().begin_replacing())
        remains_ = make<storage::Remains>(store().relation(), stage_.layout, [&](ItemPointer tid) { discard(tid); });
    if (run_.overlay(stage_) == nullptr) store().begin_load();
}

Row Writer::key_of(Row row) const {
    for (int i = 0; i < stage_.layout.key.size(); i++) key_.set(i, row, stage_.layout.key[i]);
    return key_;
}

void Writer::find(Row key, uint64 hash, Fn<bool(Row, ItemPointer)> visit) {
    store().find(key, hash,
                 [&](Row row, ItemPointer tid) { return !identity_.same(key, key_of(row)) || visit(row, tid); });
}

void Writer::pass_on(const Row* before, const Row* after) {
    run_.rows_written_++;
    pg::report_row();
    if (changes_ != nullptr && before != nullptr) changes_->add(*before, -1);
    if (changes_ != nullptr && after != nullptr) changes_->add(*after, 1);
    if (recorder_ != nullptr) recorder_->record(before, after);
}

void Writer::discard(ItemPointer tid) {
    store().remove(tid, {});
    run_.rows_written_++;
}

void Writer::insert(Row row) {
    if (remains_ != nullptr && remains_->claim(row)) return pg::report_row();
    store().insert(row);
    pass_on(nullptr, &row);
}

void Writer::update(ItemPointer tid, Row before, Row after) {
    pass_on(&before, &after);
    store().update(tid, before, after);
}

void Writer::remove(ItemPointer tid, Row row) {
    storage::Store& opened = store();
    pass_on(&row, nullptr);
    opened.remove(tid, row);
}

// Nothing can be deleted while a parallel query feeds the fill, so that waits until now.
void Writer::close() {
    if (remains_ != nullptr) std::exchange(remains_, nullptr)->finish([&](ItemPointer tid) { discard(tid); });
    if (store_ != nullptr) std::exchange(store_, nullptr)->close();
}

KeyedRows::KeyedRows(Run& run, const Vec<pg::Type>& types, const Vec<int>& key_columns)
    : run_(run), types_(types), key_columns_(key_columns), memory_(CurrentMemoryContext) {}

void KeyedRows::add(Row row) {
    const auto is_null = [&](int column) { return row.nulls[column]; };
    Part* part = std::ranges::find_if(
        parts_, [&](const Part& known) { return std::ranges::equal(known.nulls, key_columns_, {}, {}, is_null); });
    if (part == parts_.end()) {
        in_context(memory_, [&] {
            part = &parts_.push({{}, run_.new_buffer(types_)});
            for (const int column : key_columns_) part->nulls.push(is_null(column));
        });
    }
    part->rows->add(row);
}

std::pair<ir::Rel*, Exprs> KeyedRows::match(const Part& part, const Vec<ir::Key>& keys) const {
    ir::Rel* rows = ir::make_buffer(part.rows, ir::new_columns(types_));
    Exprs quals;
    for (int i = 0; i < keys.size(); i++) {
        quals.push(part.nulls[i] ? pg::null_test(keys[i].expr, IS_NULL)
                                 : equal_keys(keys[i], rows->columns[key_columns_[i]]));
    }
    return {rows, quals};
}

}  // namespace helios::delta
