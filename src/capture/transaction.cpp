// A batch belongs to one subtransaction, so rolling back to a savepoint drops the end of the list.
#include "helios/capture/transaction.hpp"

#include "helios/capture/log.hpp"
#include "helios/pg/compat.hpp"

namespace helios::capture {

Listener listener;

namespace {

constexpr int kFirstBatchBytes = 128;
constexpr int kMostBatchBytes = 240 * 1024;
constexpr size_t kSpillBytes = size_t{16} * 1024 * 1024;

struct Batch : OwnBatch {
    SubTransactionId subtransaction;
    uint64 generation;
    StringInfoData bytes;  // has no data once it is in the file
    int last_addition;     // where the last row starts, if it was added
    int file_number;
    off_t file_offset;
};

struct Transaction {
    MemoryContext memory = nullptr;
    Vec<Batch*> batches;
    Vec<Batch*> open;
    Vec<catalog::SourceId> sources;
    Vec<Oid> invalidated_views;
    int spilled = 0;  // this many batches are in the file
    BufFile* file = nullptr;
    int end_number = 0;
    off_t end_offset = 0;
    bool is_committing = false;
    bool urgent = false;
    int64 logged_changes = 0;
};

Transaction transaction;
int writes_under_way = 0;

MemoryContext transaction_memory() {
    if (transaction.memory == nullptr) transaction.memory = new_context("helios changes", TopTransactionContext);
    return transaction.memory;
}

void seek(int number, off_t offset) {
    if (BufFileSeek(transaction.file, number, offset, SEEK_SET) != 0) elog(ERROR, "could not seek in a temporary file");
}

// The file belongs to the top transaction, whichever subtransaction first needs it.
void spill_batches() {
    seal_batches();
    ResourceOwner owner = std::exchange(CurrentResourceOwner, TopTransactionResourceOwner);
    if (transaction.file == nullptr) transaction.file = BufFileCreateTemp(false);
    CurrentResourceOwner = owner;
    for (; transaction.spilled < transaction.batches.size(); transaction.spilled++) {
        Batch* batch = transaction.batches[transaction.spilled];
        seek(batch->file_number = transaction.end_number, batch->file_offset = transaction.end_offset);
        BufFileWrite(transaction.file, batch->bytes.data, batch->bytes.len);
        BufFileTell(transaction.file, &transaction.end_number, &transaction.end_offset);
        pfree(std::exchange(batch->bytes.data, nullptr));
    }
}

bool is_memory_full() {
    size_t bytes = 0;
    if (MemoryContextMemAllocated(transaction.memory, false) < kSpillBytes) return false;
    for (int i = transaction.spilled; i < transaction.batches.size() && bytes < kSpillBytes; i++) {
        bytes += transaction.batches[i]->bytes.maxlen;
    }
    return bytes >= kSpillBytes;
}

Batch* start_new_batch(catalog::SourceId source, uint64 generation, const Vec<BatchColumn>& columns) {
    constexpr int kBatchesBetweenChecks = 256;
    const bool follows_large = !transaction.batches.empty() && transaction.batches.back()->bytes.len > BLCKSZ;
    if ((follows_large || transaction.batches.size() % kBatchesBetweenChecks == 1) && is_memory_full()) spill_batches();

    auto* batch = make<Batch>();
    batch->source = source;
    batch->subtransaction = GetCurrentSubTransactionId();
    batch->generation = generation;
    batch->bytes = {static_cast<char*>(palloc(kFirstBatchBytes)), 0, kFirstBatchBytes, 0};
    start_batch(&batch->bytes, columns);
    transaction.open.erase_if([&](const Batch* other) { return other->source == source; });
    transaction.sources.push_unique(source);
    transaction.batches.push(batch);
    return transaction.open.push(batch);
}

Batch* batch_for(catalog::SourceId source, uint64 generation, const Vec<BatchColumn>& columns) {
    for (Batch* batch : transaction.open) {
        if (batch->source == source && batch->generation == generation &&
            batch->subtransaction == GetCurrentSubTransactionId() && batch->bytes.len < kMostBatchBytes &&
            batch->tally.changes < catalog::settings.max_batch_size) {
            return batch;
        }
    }
    return in_context(transaction_memory(), [&] { return start_new_batch(source, generation, columns); });
}

// Whether the row just appended, at `start`, removes the one added before it. If so, both are dropped.
bool cancels_last_addition(Batch* batch, int start) {
    const int size = batch->bytes.len - start;
    const char* data = batch->bytes.data;
    if (!catalog::settings.coalesce_changes || batch->last_addition == 0 || start - batch->last_addition != size ||
        memcmp(data + batch->last_addition + 1, data + start + 1, size - 1) != 0) {
        return false;
    }
    batch->bytes.len = batch->last_addition;
    return true;
}

void note_partition(Vec<Oid>& partitions, Oid partition) {
    if (std::ranges::binary_search(partitions, partition)) return;
    in_context(transaction.memory, [&] { partitions.push(partition); });
    std::rotate(std::upper_bound(partitions.begin(), partitions.end() - 1, partition), partitions.end() - 1,
                partitions.end());
}

void before_commit() {
    if (transaction.memory == nullptr) return;
    transaction.is_committing = true;
    if (catalog::is_installed()) {
        with_scratch_memory([] {
            CommandCounterIncrement();
            PushActiveSnapshot(GetTransactionSnapshot());
            listener.before_commit(transaction.invalidated_views);
            write_own_batches();
            PopActiveSnapshot();
        });
        transaction.urgent |= !transaction.invalidated_views.empty();
        for (const Batch* batch : transaction.batches) {
            const catalog::Source* source = catalog::find_source(batch->source);
            if (source == nullptr || !source->logged) continue;
            transaction.logged_changes += batch->tally.changes;
            transaction.urgent |= std::ranges::any_of(source->views, [](const catalog::View* view) {
                return view->options.refresh == catalog::Mode::OnCommit;
            });
        }
    }
    if (transaction.file != nullptr) BufFileClose(std::exchange(transaction.file, nullptr));
}

void on_transaction_event(XactEvent event, void* /*unused*/) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        pg::barrier(before_commit);
        return;
    }
    const bool has_news = transaction.urgent || transaction.logged_changes > 0;
    if (event == XACT_EVENT_COMMIT && has_news && listener.after_commit != nullptr) {
        listener.after_commit(transaction.urgent, transaction.logged_changes);
    }
    if (transaction.memory != nullptr) transaction = {};
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId aborted, SubTransactionId /*parent*/,
                             void* /*unused*/) {
    if (event != SUBXACT_EVENT_ABORT_SUB) return;
    transaction.open.erase_if([&](const Batch* batch) { return batch->subtransaction >= aborted; });
    while (!transaction.batches.empty() && transaction.batches.back()->subtransaction >= aborted) {
        Batch* batch = transaction.batches.back();
        transaction.batches.truncate(transaction.batches.size() - 1);
        if (batch->bytes.data != nullptr) pfree(batch->bytes.data);
        pfree(batch);
    }
    transaction.spilled = std::min(transaction.spilled, transaction.batches.size());
}

void around_executor_step(QueryDesc* query, Fn<void()> proceed) {
    if (query->operation == CMD_SELECT && !query->plannedstmt->hasModifyingCTE) {
        proceed();
    } else {
        as_write(proceed);
    }
}

}  // namespace

Recorder::Recorder(const catalog::Source& source, Relation table)
    : source_(source.id),
      partition_(get_rel_relkind(source.id.relid) == RELKIND_PARTITIONED_TABLE ? RelationGetRelid(table) : InvalidOid),
      keeps_rows_(source.keeps_rows),
      generation_(catalog::generation()) {
    for (const AttrNumber attnum : source.columns) {
        const Oid relid = RelationGetRelid(table);
        const char* name = relid == source.id.relid ? nullptr : get_attname(source.id.relid, attnum, true);
        const int place = (relid == source.id.relid ? attnum : name ? get_attnum(relid, name) : 0) - 1;
        // A column is gone only if its views are stale.
        if (place < 0 || TupleDescAttr(RelationGetDescr(table), place)->attisdropped) continue;
        const auto* attribute = TupleDescAttr(RelationGetDescr(table), place);
        columns_.push({attribute->atttypid, attnum, attribute->attlen, attribute->attbyval});
        places_.push(place);
        width_ = std::max(width_, place + 1);
    }
}

// Values are compared as they are stored, so an untouched one is not fetched from TOAST.
bool Recorder::is_unchanged(Row before, Row after) const {
    for (int i = 0; i < columns_.size(); i++) {
        const int place = places_[i];
        if (before.nulls[place] != after.nulls[place]) return false;
        if (!before.nulls[place] &&
            !datumIsEqual(before.values[place], after.values[place], columns_[i].by_value, columns_[i].length)) {
            return false;
        }
    }
    return true;
}

void Recorder::record(const Row* before, const Row* after) const {
    if (before != nullptr && after != nullptr && is_unchanged(*before, *after)) return;
    Batch* batch = batch_for(source_, generation_, columns_);
    batch->command = GetCurrentCommandId(true);
    batch->tally.changes++;
    if (OidIsValid(partition_)) note_partition(batch->partitions, partition_);
    if (!keeps_rows_) return;
    if (before != nullptr) {
        const int start = batch->bytes.len;
        const bool is_aligned = append_row(&batch->bytes, columns_, places_, *before, true);
        // Equal bytes mean equal values only where the padding falls alike.
        if ((!is_aligned || (start - batch->last_addition) % MAXIMUM_ALIGNOF == 0) &&
            cancels_last_addition(batch, start)) {
            batch->tally.added--;
        } else {
            batch->tally.removed++;
        }
    }
    batch->last_addition = after != nullptr ? batch->bytes.len : 0;
    if (after != nullptr) {
        append_row(&batch->bytes, columns_, places_, *after, false);
        batch->tally.added++;
    }
}

void each_own_batch(OwnBatchVisitor visit) {
    const int count = transaction.batches.size();
    for (int i = 0; i < count; i++) {
        const Batch* batch = transaction.batches[i];
        char* loaded = nullptr;
        visit(*batch, [&]() -> std::string_view {
            // A visitor that records changes could spill this batch, so it is copied.
            loaded = static_cast<char*>(palloc(batch->bytes.len));
            if (batch->bytes.data != nullptr) {
                memcpy(loaded, batch->bytes.data, batch->bytes.len);
            } else {
                seek(batch->file_number, batch->file_offset);
                pg::read_exactly(transaction.file, loaded, batch->bytes.len);
            }
            return {loaded, static_cast<size_t>(batch->bytes.len)};
        });
        if (loaded != nullptr) pfree(loaded);
    }
}

Vec<catalog::SourceId> changed_sources() { return transaction.sources; }

void wake_worker_at_commit() {
    transaction_memory();
    transaction.urgent = true;
}

void seal_batches() { transaction.open.truncate(0); }

// A statement's triggers may also write to other tables, whose events wait for the statement's end.
// Logical replication writes outside any statement.
bool is_mid_write(const Vec<Oid>& tables) {
    const bool is_writing = writes_under_way > 0 || (IsLogicalWorker() && !transaction.is_committing);
    return is_writing && std::ranges::any_of(tables, pg::holds_write_lock);
}

void as_write(Fn<void()> statement) {
    writes_under_way++;
    pg::finally(statement, [] { writes_under_way--; });
}

void install_transaction_hooks() {
    RegisterXactCallback(on_transaction_event, nullptr);
    RegisterSubXactCallback(on_subtransaction_event, nullptr);
    pg::hook_executor_run(around_executor_step);
    static ExecutorFinish_hook_type finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
    ExecutorFinish_hook = [](QueryDesc* query) { around_executor_step(query, [&] { finish(query); }); };
    catalog::on_invalidation([](const catalog::View& view) {
        in_context(transaction_memory(), [&] { transaction.invalidated_views.push_unique(view.oid); });
    });
}

}  // namespace helios::capture
