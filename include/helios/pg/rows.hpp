// Rows in passing, and temporary tables of them that queries can read.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios {

// A row that is valid until the call that passed it returns.
struct Row {
    Datum* values;
    bool* nulls;

    static Row allocate(int width) { return {make_array<Datum>(width), make_array<bool>(width)}; }
    void set(int column, Datum value) const {
        values[column] = value;
        nulls[column] = false;
    }
    void set(int column, Row from, int from_column) const {
        values[column] = from.values[from_column];
        nulls[column] = from.nulls[from_column];
    }
};

using RowSink = Fn<void(Row)>;

// Takes rows with a signed count: how many copies came, or went.
using ChangeSink = Fn<void(Row, int64 weight)>;

}  // namespace helios

namespace helios::pg {

TupleDesc describe(const Vec<Type>& types);
Vec<Type> types_of(const Exprs& exprs);

// The column of a table that values were taken from.
struct Origin {
    Oid table = InvalidOid;
    AttrNumber attnum = InvalidAttrNumber;
    bool with_children = false;
};

// Rows in memory, or on disk beyond work_mem.
class Buffer {
public:
    explicit Buffer(const Vec<Type>& types);

    void add(Row row);

    // For a buffer whose last column is a weight, which `row` lacks.
    void add(Row row, int64 weight);
    void each(RowSink sink) const;
    void each_change(ChangeSink sink) const;

    // Closes the buffer's file, if it has one.
    void release();

    int64 size() const { return size_; }
    bool empty() const { return size_ == 0; }
    bool is_in_memory() const { return store_ == nullptr || tuplestore_in_memory(store_); }
    const Vec<Type>& types() const { return types_; }
    TupleDesc description() const { return description_; }
    Tuplestorestate* store();

    // Those of its first columns, for the planner's estimates.
    Vec<Origin> origins;

private:
    MemoryContext context_;
    ResourceOwner owner_;
    Vec<Type> types_;
    TupleDesc description_;
    Row weighted_;
    Tuplestorestate* store_ = nullptr;
    int64 size_ = 0;
};

// The result of a set-returning function: set `row`, then add() it.
class ResultRows {
public:
    explicit ResultRows(FunctionCallInfo fcinfo);
    void add() const { tuplestore_putvalues(result_->setResult, result_->setDesc, row.values, row.nulls); }

    Row row{};

private:
    ReturnSetInfo* result_;
};

// Computes expressions over single rows, with no plan. Var n of OUTER_VAR is the row's nth column.
class Evaluator {
public:
    Evaluator(const Vec<Type>& input, const Exprs& conditions, const Exprs& outputs);

    // The outputs, valid until the next call, or nothing if a condition does not hold.
    std::optional<Row> evaluate(Row row);
    void close();

private:
    ExprContext* context_ = nullptr;
    TupleTableSlot* slot_ = nullptr;
    ExprState* condition_ = nullptr;
    Vec<ExprState*> programs_;
    Vec<int> copied_columns_;
    Row result_;
};

}  // namespace helios::pg
