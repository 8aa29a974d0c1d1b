// This transaction's changes. They stay in the backend, on disk if large, until it commits.
#pragma once

#include "helios/capture/batch.hpp"
#include "helios/catalog/view.hpp"

namespace helios::capture {

struct Tally {
    int64 added = 0;
    int64 removed = 0;
    int64 changes = 0;  // rows inserted, updated or deleted

    void operator+=(const Tally& other) {
        added += other.added;
        removed += other.removed;
        changes += other.changes;
    }
};

// Records changes to one table as changes to a source, which is that table or an ancestor.
class Recorder {
public:
    Recorder(const catalog::Source& source, Relation table);

    // Either row may be absent. Both have at least width() columns.
    void record(const Row* before, const Row* after) const;
    bool keeps_rows() const { return keeps_rows_; }
    int width() const { return width_; }

private:
    bool is_unchanged(Row before, Row after) const;

    catalog::SourceId source_;
    Oid partition_;  // InvalidOid unless the source is partitioned
    bool keeps_rows_;
    uint64 generation_;
    Vec<BatchColumn> columns_;
    Vec<int> places_;
    int width_ = 0;
};

struct OwnBatch {
    catalog::SourceId source;
    CommandId command;  // of its last change
    Tally tally;
    Vec<Oid> partitions;  // those that its changes were made to, in order
};

// `bytes` loads the batch, and is valid until `visit` returns.
using OwnBatchVisitor = Fn<void(const OwnBatch& batch, Fn<std::string_view()> bytes)>;
void each_own_batch(OwnBatchVisitor visit);
Vec<catalog::SourceId> changed_sources();

// Ends the open batches, so that none holds changes from both sides of a refresh.
void seal_batches();

struct Listener {
    // Before the log is written, in a transaction that captured changes or invalidated views.
    void (*before_commit)(const Vec<Oid>& invalidated_views) = nullptr;

    // Once they are visible; it must not raise errors or read catalogs. COMMIT PREPARED does not call it.
    // `urgent` says that an on_commit view or an invalidated one now has work.
    void (*after_commit)(bool urgent, int64 logged_changes) = nullptr;
};

extern Listener listener;

// Makes this transaction's commit an urgent one.
void wake_worker_at_commit();

// Whether a statement that writes to one of these tables is under way, with changes not yet captured.
bool is_mid_write(const Vec<Oid>& tables);

// Runs a statement that may write to tables.
void as_write(Fn<void()> statement);

void install_transaction_hooks();

}  // namespace helios::capture
