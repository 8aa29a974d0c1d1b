// One pass over a view's stages.
//
// The change to a node is a sum of terms, each a query whose rows carry a signed count. Terms read tables
// only as they are now: what a table held before is its present rows less its change.
#pragma once

#include "helios/aggregate/grouper.hpp"
#include "helios/capture/log.hpp"
#include "helios/delta/program.hpp"
#include "helios/pg/keys.hpp"
#include "helios/storage/remains.hpp"
#include "helios/storage/store.hpp"

namespace helios::delta {

struct Term {
    ir::Rel* rel;
    Expr* weight;
};

using Terms = Vec<Term>;

// A node's change as one term, or nothing if there is none.
using Change = std::optional<Term>;

class Run {
public:
    enum class Target : uint8_t { Stores, Overlays };

    // Gets the hashes of the rows that a one-stage view is about to write, or nothing if they are many.
    // It may push a snapshot to write under, or return false to call the run off.
    using WriteGate = Fn<bool(const std::optional<Vec<uint64>>& hashes)>;

    // `bases` has, for each stage, what its overlay starts from.
    Run(const Program& program, Target target, const Vec<const storage::Patch*>& bases = {});

    // Works under the active snapshot, which must be a copy of its own, as the view's owner.
    // Returns false if the stores turn out not to hold what the changes say they did.
    bool apply(const capture::Pending& pending, const WriteGate* gate = nullptr);

    // `after_stage` runs once a store is full and before anything reads it.
    void fill(Fn<void(const Stage&)> after_stage);

    // Computes the rows of a stage, and adds them to those in its store.
    void extend(const Stage& stage);

    int64 rows_written() const { return rows_written_; }
    storage::Overlay* overlay(const Stage& stage) const { return state_of(stage).overlay; }
    void release_overlays() const;

    // What follows is for the operators.

    bool has_changes(const ir::Rel* rel) const;
    Terms terms(ir::Rel* rel);
    Change change(ir::Rel* rel);
    void remember(const ir::Rel* rel, const Change& change);

    // The same change, but unsummed where that is quicker, and not kept. Rows have the node's `needed` columns.
    void each_change(ir::Rel* rel, ChangeSink sink);

    // False only if the node's change is known to be none, without reading it.
    bool may_change(const ir::Rel* rel) const;
    // These put rows in a buffer: each distinct one once with its net weight, or all as they come.
    Change collect_summed(const Exprs& columns, const Terms& terms);
    Change collect_summed(const Exprs& columns, Fn<void(ChangeSink)> source);
    Change collect_as_is(const Exprs& columns, const Term& term);
    Change collect_as_is(const Exprs& columns, Fn<void(ChangeSink)> source);
    void evaluate(const Term& term, const Exprs& outputs, ChangeSink sink);
    void query(const ir::Result& result, RowSink sink);
    void query_all(const ir::Result& result, RowSink sink);
    Cost cost_of(const ir::Result& result);

    // The keys that a table or store has had since before its changes.
    Vec<pg::Columns> unique_keys(const ir::Rel* scan) const;

    // The change to a Rows or Groups stage's input.
    void input_changes(const Stage& stage, ChangeSink sink);
    pg::Buffer* new_buffer(const Vec<pg::Type>& types);
    bool may_write(const aggregate::Grouper& rows) const;

    // Makes what has been written visible to what follows.
    void advance() const;
    void note_inconsistency() { consistent_ = false; }

private:
    friend class Writer;

    struct StageState {
        const Stage* stage;
        storage::Overlay* overlay;
        pg::Buffer* changes;
    };

    StageState& state_of(const Stage& stage) const;
    const StageState* state_of_store(Oid store) const;
    pg::Statement build(const ir::Result& result);
    void pipe(const Pipeline& pipeline, bool nets, ChangeSink sink);
    const Pipeline* pipeline_of(const ir::Rel* rel) const;
    const Change* known_change(const ir::Rel* rel) const;
    Change single_term(ir::Rel* rel);

    const Program& program_;
    Target target_;
    MemoryContext memory_;
    const capture::Pending* pending_ = nullptr;
    const WriteGate* gate_ = nullptr;
    Vec<StageState> stages_;
    Vec<std::pair<const ir::Rel*, Change>> known_;
    Vec<pg::Buffer*> buffers_;
    int64 rows_written_ = 0;
    bool consistent_ = true;
    bool replaces_all_ = false;
};

// Changes a stage's store, and passes the changes on to later stages and to the views built on this one.
class Writer {
public:
    Writer(Run& run, const Stage& stage);

    // Prepares to load many rows. If the run replaces all, old ones that do not come again are deleted,
    // and nothing is passed on.
    void begin_fill();

    // Visits the stored rows with this key until `visit` returns false.
    void find(Row key, uint64 hash, Fn<bool(Row row, ItemPointer tid)> visit);
    void insert(Row row);
    void update(ItemPointer tid, Row before, Row after);
    void remove(ItemPointer tid, Row row);
    void close();

    const aggregate::Identity& identity() const { return identity_; }
    Row key_of(Row row) const;

private:
    void pass_on(const Row* before, const Row* after);
    void discard(ItemPointer tid);

    Run& run_;
    const Stage& stage_;
    aggregate::Identity identity_;
    Row key_;
    MemoryContext memory_;
    storage::Store* store_ = nullptr;
    storage::Remains* remains_ = nullptr;
    pg::Buffer* changes_ = nullptr;
    const capture::Recorder* recorder_ = nullptr;
    bool filling_ = false;

    storage::Store& store();
};

// Rows sorted by which of their keys are NULL, so that a join can look for them with plain equalities.
class KeyedRows {
public:
    KeyedRows(Run& run, const Vec<pg::Type>& types, const Vec<int>& key_columns);

    struct Part {
        Vec<bool> nulls;
        pg::Buffer* rows;
    };

    void add(Row row);
    const Vec<Part>& parts() const { return parts_; }

    // The buffer as a node, and the conditions under which `keys` equal those of one of its rows.
    std::pair<ir::Rel*, Exprs> match(const Part& part, const Vec<ir::Key>& keys) const;

private:
    Run& run_;
    Vec<pg::Type> types_;
    Vec<int> key_columns_;
    MemoryContext memory_;
    Vec<Part> parts_;
};

Expr* one();
Expr* negated(Expr* weight);
Expr* equal_keys(const ir::Key& key, Expr* other);

// A scan of the store's first columns, under new names.
ir::Rel* scan_outputs(const Stage& stage);

// join.cpp and exists.cpp
// Adds `b = a - 1` to `a = b + 1` and its like, so that an index can serve either side.
Exprs with_inverses(const Exprs& quals);
Terms join_terms(Run& run, const Vec<ir::Rel*>& rels, const Exprs& all_quals);
Terms outer_join_terms(Run& run, ir::Rel* join);
Terms exists_terms(Run& run, ir::Rel* left, ir::Rel* right, const Exprs& condition, Expr* mark);

// One file for each kind of stage.
void apply_rows(Run& run, const Stage& stage, Fn<void(ChangeSink)> changes);
void fill_rows(Run& run, const Stage& stage, Fn<void(RowSink)> rows);
void apply_groups(Run& run, const Stage& stage);
void fill_groups(Run& run, const Stage& stage);
void apply_window(Run& run, const Stage& stage);
void apply_limit(Run& run, const Stage& stage);
void apply_recursion(Run& run, const Stage& stage);

}  // namespace helios::delta
