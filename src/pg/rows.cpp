#include "helios/pg/rows.hpp"

namespace helios::pg {

TupleDesc describe(const Vec<Type>& types) {
    TupleDesc description = CreateTemplateTupleDesc(types.size());
    AttrNumber number = 0;
    for (const Type& type : types) {
        TupleDescInitEntry(description, ++number, "c", type.oid, type.typmod, 0);
        TupleDescInitEntryCollation(description, number, type.collation);
    }
    return description;
}

Vec<Type> types_of(const Exprs& exprs) {
    Vec<Type> types;
    for (const Expr* expr : exprs) types.push(type_of(expr));
    return types;
}

Buffer::Buffer(const Vec<Type>& types)
    : context_(CurrentMemoryContext),
      owner_(CurrentResourceOwner),
      types_(types),
      description_(describe(types)),
      weighted_(Row::allocate(types.size())) {}

Tuplestorestate* Buffer::store() {
    if (store_ == nullptr) {
        ResourceOwner caller = std::exchange(CurrentResourceOwner, owner_);
        store_ = in_context(context_, [] { return tuplestore_begin_heap(false, false, work_mem); });
        CurrentResourceOwner = caller;
    }
    return store_;
}

void Buffer::add(Row row) {
    tuplestore_putvalues(store(), description_, row.values, row.nulls);
    size_++;
}

void Buffer::add(Row row, int64 weight) {
    const int width = description_->natts - 1;
    std::copy_n(row.values, width, weighted_.values);
    std::copy_n(row.nulls, width, weighted_.nulls);
    weighted_.set(width, Int64GetDatum(weight));
    add(weighted_);
}

void Buffer::each(RowSink sink) const {
    if (empty()) return;
    TupleTableSlot* slot = MakeSingleTupleTableSlot(description_, &TTSOpsMinimalTuple);
    tuplestore_select_read_pointer(store_, 0);
    tuplestore_rescan(store_);
    while (tuplestore_gettupleslot(store_, true, false, slot)) {
        CHECK_FOR_INTERRUPTS();
        slot_getallattrs(slot);
        sink({slot->tts_values, slot->tts_isnull});
        tuplestore_select_read_pointer(store_, 0);
    }
    ExecDropSingleTupleTableSlot(slot);
}

void Buffer::each_change(ChangeSink sink) const {
    each([&](Row row) { sink(row, DatumGetInt64(row.values[description_->natts - 1])); });
}

void Buffer::release() {
    if (store_ != nullptr) tuplestore_end(std::exchange(store_, nullptr));
    size_ = 0;
}

ResultRows::ResultRows(FunctionCallInfo fcinfo) : result_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)) {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    row = Row::allocate(result_->setDesc->natts);
}

Evaluator::Evaluator(const Vec<Type>& input, const Exprs& conditions, const Exprs& outputs)
    : result_(Row::allocate(outputs.size())) {
    bool computes = !conditions.empty();
    for (Expr* output : outputs) {
        const Var* column = AS(Var, output);
        copied_columns_.push(column ? column->varattno - 1 : -1);
        programs_.push(column ? nullptr : ExecInitExpr(output, nullptr));
        computes |= column == nullptr;
    }
    if (!computes) return;

    condition_ = ExecInitQual(to_list(conditions), nullptr);
    context_ = CreateStandaloneExprContext();
    slot_ = context_->ecxt_outertuple = MakeSingleTupleTableSlot(describe(input), &TTSOpsVirtual);
    ExecStoreAllNullTuple(slot_);
}

std::optional<Row> Evaluator::evaluate(Row row) {
    if (context_ != nullptr) {
        if (!context_->ecxt_per_tuple_memory->isReset) ResetExprContext(context_);
        slot_->tts_values = row.values;
        slot_->tts_isnull = row.nulls;
        if (!ExecQual(condition_, context_)) return std::nullopt;
    }
    for (int i = 0; i < programs_.size(); i++) {
        if (programs_[i] == nullptr) {
            result_.set(i, row, copied_columns_[i]);
        } else {
            result_.values[i] = ExecEvalExprSwitchContext(programs_[i], context_, &result_.nulls[i]);
        }
    }
    return result_;
}

void Evaluator::close() {
    if (context_ != nullptr) FreeExprContext(std::exchange(context_, nullptr), true);
}

}  // namespace helios::pg
