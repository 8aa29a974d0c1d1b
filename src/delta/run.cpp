// Running the stages in turn, and the changes of the operators that are linear.
#include "helios/delta/run.hpp"

#include "helios/ir/build.hpp"

namespace helios::delta {
namespace {

using ir::Op;
using ir::Rel;

void apply_stage(Run& run, const Stage& stage) {
    switch (stage.kind) {
        case Stage::Kind::Groups:
            return apply_groups(run, stage);
        case Stage::Kind::Window:
            return apply_window(run, stage);
        case Stage::Kind::Limit:
            return apply_limit(run, stage);
        case Stage::Kind::Recursion:
            return apply_recursion(run, stage);
        default:
            return apply_rows(run, stage, [&](ChangeSink sink) { run.input_changes(stage, sink); });
    }
}

}  // namespace

Expr* one() { return pg::int8_const(1); }
Expr* negated(Expr* weight) { return pg::call(F_INT8UM, {weight}); }

Expr* equal_keys(const ir::Key& key, Expr* other) {
    return pg::compare(key.equality, key.expr, other, pg::type_of(key.expr).collation);
}

Rel* scan_outputs(const Stage& stage) {
    Rel* scan = ir::make_scan(stage.store, false, ir::new_columns(pg::types_of(stage.outputs)), {});
    for (int i = 1; i <= stage.outputs.size(); i++) scan->attnums.push(static_cast<AttrNumber>(i));
    return scan;
}

Run::Run(const Program& program, Target target, const Vec<const storage::Patch*>& bases)
    : program_(program), target_(target), memory_(CurrentMemoryContext) {
    for (const Stage* stage : program.stages) {
        const storage::Patch* base = bases.empty() ? nullptr : bases[stages_.size()];
        stages_.push(
            {stage, target == Target::Overlays ? storage::Overlay::make(stage->layout, base) : nullptr, nullptr});
    }
}

bool Run::apply(const capture::Pending& pending, const WriteGate* gate) {
    pending_ = &pending;
    gate_ = gate;
    for (const Stage* stage : program_.stages) {
        if (!consistent_ || !has_changes(stage->rel)) continue;
        apply_stage(*this, *stage);
        if (stage != &program_.top()) advance();
    }
    for (pg::Buffer* buffer : buffers_) buffer->release();
    return consistent_;
}

void Run::extend(const Stage& stage) {
    if (stage.kind == Stage::Kind::Groups) {
        fill_groups(*this, stage);
    } else {
        fill_rows(*this, stage, [&](RowSink sink) { query_all({stage.rel, stage.outputs}, sink); });
    }
}

void Run::fill(Fn<void(const Stage&)> after_stage) {
    replaces_all_ = true;
    for (const Stage* stage : program_.stages) {
        extend(*stage);
        advance();
        after_stage(*stage);
        advance();
    }
}

void Run::advance() const {
    if (target_ == Target::Overlays) return;
    CommandCounterIncrement();
    UpdateActiveSnapshotCommandId();
}

void Run::release_overlays() const {
    for (const StageState& state : stages_) state.overlay->release();
}

bool Run::may_write(const aggregate::Grouper& rows) const {
    return gate_ == nullptr || (*gate_)(rows.hashes(max_locks_per_xact));
}

Run::StageState& Run::state_of(const Stage& stage) const {
    return *std::ranges::find(stages_, &stage, &StageState::stage);
}

const Run::StageState* Run::state_of_store(Oid store) const {
    const StageState* found =
        std::ranges::find(stages_, store, [](const StageState& state) { return state.stage->store; });
    return found == stages_.end() ? nullptr : found;
}

pg::Buffer* Run::new_buffer(const Vec<pg::Type>& types) {
    return in_context(memory_, [&] { return buffers_.push(make<pg::Buffer>(types)); });
}

pg::Statement Run::build(const ir::Result& result) {
    return ir::build(result, [&](const Rel* scan) -> Rel* {
        const StageState* state = state_of_store(scan->relid);
        const storage::Overlay* overlay = state ? state->overlay : nullptr;
        // The overlay's own scan of the store is the one that reads tuple identifiers.
        if (overlay == nullptr || overlay->is_empty() || scan->attnums.contains(SelfItemPointerAttributeNumber))
            return nullptr;
        return overlay->over(scan);
    });
}

void Run::query(const ir::Result& result, RowSink sink) { pg::run(build(result), sink); }

Cost Run::cost_of(const ir::Result& result) { return pg::cost_of(build(result)); }

// A recursion's scan of its own store stands for the work table.
void Run::query_all(const ir::Result& result, RowSink sink) {
    const auto work_table = [&](const Rel* scan) -> Rel* {
        const StageState* state = state_of_store(scan->relid);
        return state && scan == state->stage->work_table ? make<Rel>(Rel{.op = Op::WorkTable, .columns = scan->columns})
                                                         : nullptr;
    };
    pg::run_bulk(ir::build(result, work_table), sink);
}

void Run::evaluate(const Term& term, const Exprs& outputs, ChangeSink sink) {
    Exprs weighted = outputs;
    weighted.push(term.weight);
    const auto pass_on = [&](Row row, auto...) { sink(row, DatumGetInt64(row.values[outputs.size()])); };
    const Rel* source = term.rel;
    while (source->inputs.size() == 1) source = source->inputs[0];
    if (const Pipeline* pipeline = source->op == Op::Buffer ? Pipeline::of({term.rel, weighted}) : nullptr) {
        pipeline->run([&](ChangeSink into) { source->buffer->each([&](Row row) { into(row, 1); }); }, false, pass_on);
    } else {
        query({term.rel, weighted}, pass_on);
    }
}

Change Run::collect_as_is(const Exprs& columns, Fn<void(ChangeSink)> source) {
    Exprs weighted = columns;
    Expr* weight = weighted.push(ir::new_column({INT8OID}));
    pg::Buffer* buffer = new_buffer(pg::types_of(weighted));
    for (const Expr* column : columns) {
        const int place = ir::position(program_.table_columns, column);
        buffer->origins.push(place < 0 ? pg::Origin{} : program_.origins[place]);
    }
    source([&](Row row, int64 count) { buffer->add(row, count); });
    return buffer->empty() ? Change{} : Term{ir::make_buffer(buffer, weighted), weight};
}

Change Run::collect_summed(const Exprs& columns, Fn<void(ChangeSink)> source) {
    return collect_as_is(columns,
                         [&](ChangeSink sink) { aggregate::consolidate(pg::types_of(columns), source, sink); });
}

Change Run::collect_summed(const Exprs& columns, const Terms& terms) {
    if (terms.empty()) return std::nullopt;
    return collect_summed(columns, [&](ChangeSink sink) {
        for (const Term& term : terms) evaluate(term, columns, sink);
    });
}

Change Run::collect_as_is(const Exprs& columns, const Term& term) {
    return collect_as_is(columns, [&](ChangeSink sink) { evaluate(term, columns, sink); });
}

bool Run::has_changes(const Rel* rel) const {
    return ir::any_rel(rel, [&](const Rel* scan) {
        if (scan->op != Op::Scan) return false;
        const StageState* state = state_of_store(scan->relid);
        if (state == nullptr) return pending_->of({scan->relid, scan->inherit}).changes > 0;
        return state->changes != nullptr && scan != state->stage->work_table && !state->changes->empty();
    });
}

void Run::pipe(const Pipeline& pipeline, bool nets, ChangeSink sink) {
    const Rel* scan = pipeline.source;
    if (const StageState* state = state_of_store(scan->relid)) {
        const Row picked = Row::allocate(scan->columns.size());
        const auto stored = [&](ChangeSink into) {
            state->changes->each_change([&](Row row, int64 weight) {
                for (int i = 0; i < scan->columns.size(); i++) picked.set(i, row, scan->attnums[i] - 1);
                into(picked, weight);
            });
        };
        return pipeline.run(stored, nets, sink);
    }
    const catalog::SourceId source{scan->relid, scan->inherit};
    const capture::Tally tally = pending_->of(source);
    const auto captured = [&](ChangeSink into) {
        consistent_ &= pending_->read(source, scan->attnums, pg::types_of(scan->columns), into);
    };
    pipeline.run(captured, nets && tally.added > 0 && tally.removed > 0 && tally.changes > 1, sink);
}

const Pipeline* Run::pipeline_of(const Rel* rel) const {
    const auto* found = std::ranges::find_if(program_.pipelines, [&](const auto& known) { return known.first == rel; });
    return found == program_.pipelines.end() ? nullptr : found->second;
}

const Change* Run::known_change(const Rel* rel) const {
    const auto* found = std::ranges::find_if(known_, [&](const auto& known) { return known.first == rel; });
    return found == known_.end() ? nullptr : &found->second;
}

bool Run::may_change(const Rel* rel) const {
    const Change* known = known_change(rel);
    return known ? known->has_value() : has_changes(rel);
}

void Run::remember(const Rel* rel, const Change& change) { known_.push({rel, change}); }

Change Run::change(Rel* rel) {
    if (!has_changes(rel)) return std::nullopt;
    if (const Change* known = known_change(rel)) return *known;
    const Pipeline* pipeline = pipeline_of(rel);
    const auto piped = [&](ChangeSink sink) { pipe(*pipeline, true, sink); };
    const Change found = pipeline == nullptr            ? collect_summed(rel->needed, terms(rel))
                         : pipeline->keeps_rows_apart() ? collect_as_is(rel->needed, piped)
                                                        : collect_summed(rel->needed, piped);
    remember(rel, found);
    return found;
}

void Run::each_change(Rel* rel, ChangeSink sink) {
    if (const Pipeline* pipeline = known_change(rel) ? nullptr : pipeline_of(rel)) {
        if (has_changes(rel)) pipe(*pipeline, pipeline->may_fail(), sink);
    } else if (const Change changed = change(rel)) {
        changed->rel->buffer->each_change(sink);
    }
}

// Several terms can hold rows that never existed, and that cancel only in their sum.
Change Run::single_term(Rel* rel) {
    const Terms all = terms(rel);
    return all.size() == 1 ? all[0] : collect_summed(rel->needed, all);
}

Terms Run::terms(Rel* rel) {
    check_stack_depth();
    Terms result;
    if (!has_changes(rel)) return result;
    if (pipeline_of(rel) != nullptr || known_change(rel) != nullptr) {
        if (const Change changed = change(rel)) result.push(*changed);
    } else if (rel->op == Op::Select && rel->inputs.size() == 1) {
        for (const Term& term : terms(rel->inputs[0]))
            result.push({ir::make_select({term.rel}, rel->quals), term.weight});
    } else if (rel->op == Op::Select) {
        result = join_terms(*this, rel->inputs, rel->quals);
    } else if (rel->op == Op::Exists) {
        result = exists_terms(*this, rel->inputs[0], rel->inputs[1], rel->quals, rel->columns[0]);
    } else if (rel->op == Op::LeftJoin || rel->op == Op::FullJoin) {
        result = outer_join_terms(*this, rel);
    } else {
        for (int i = 0; i < rel->inputs.size(); i++) {
            const Exprs& exprs = rel->op == Op::Union ? rel->branches[i] : rel->exprs;
            if (const Change term = single_term(rel->inputs[i]))
                result.push({ir::make_map(term->rel, rel->columns, exprs), term->weight});
        }
    }
    return result;
}

void Run::input_changes(const Stage& stage, ChangeSink sink) {
    if (stage.pipeline != nullptr) return pipe(*stage.pipeline, true, sink);
    if (const Change term = single_term(stage.input.rel)) evaluate(*term, stage.input.outputs, sink);
}

Vec<pg::Columns> Run::unique_keys(const Rel* scan) const {
    const StageState* state = state_of_store(scan->relid);
    if (state == nullptr) {
        RangeTblEntry* table = makeNode(RangeTblEntry);
        table->relid = scan->relid;
        table->relkind = get_rel_relkind(scan->relid);
        table->inh = scan->inherit;
        LockRelationOid(scan->relid, AccessShareLock);
        return pg::unique_keys(table, pending_->first_transaction());
    }
    if (state->stage->kind != Stage::Kind::Groups) return {};
    pg::Columns columns;
    for (const ir::Key& key : state->stage->rel->keys) {
        if (key.equality != ir::key_of(key.expr).equality) return {};
        columns.push(static_cast<AttrNumber>(columns.size() + 1));
    }
    return {columns};
}

}  // namespace helios::delta
