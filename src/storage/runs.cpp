// Making, filling and dropping runs, and the store that upkeep sees of one.
#include "helios/storage/runs.hpp"

#include "helios/aggregate/identity.hpp"
#include "helios/capture/transaction.hpp"
#include "helios/pg/compat.hpp"
#include "helios/storage/remains.hpp"

extern "C" {
#include "catalog/pg_extension.h"
}

namespace helios::storage {
namespace {

using catalog::OwnTable;

void set_run(Oid storage, RunEntry entry) {
    const pg::Table runs = catalog::open(OwnTable::Runs, RowExclusiveLock);
    runs.remove_all(storage);
    runs.insert({ObjectIdGetDatum(storage), ObjectIdGetDatum(entry.run), Int32GetDatum(entry.appends)});
    runs.close();
    CommandCounterIncrement();
}

// Where the key is the whole row, a removal needs no look at the run.
bool is_own_key(const Layout& layout) { return layout.key.size() == layout.mark_column(); }

// Citus's columnar keeps rows in memory until they are read or its own commit callback runs, which may be too early.
void flush(Oid run) {
    Relation relation = table_open(run, NoLock);
    TupleTableSlot* slot = table_slot_create(relation, nullptr);
    TableScanDesc scan = table_beginscan(relation, GetActiveSnapshot(), 0, nullptr);
    table_scan_getnextslot(scan, ForwardScanDirection, slot);
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    table_close(relation, NoLock);
}

void append_to_run(Oid storage, const Layout& layout, const pg::Buffer& rows) {
    const RunEntry entry = run_of(storage, nullptr).value();
    Store run(entry.run, layout, nullptr);
    run.begin_load();
    rows.each([&](Row row) { run.insert(row); });
    run.close();
    flush(entry.run);
    set_run(storage, {entry.run, entry.appends + 1});
    if (entry.appends == 0) analyze(entry.run, layout, layout.mark_column());
}

// pg_dump locks no materialized view, and fails if one is dropped under it. It begins by reading pg_extension.
bool may_be_dumping() {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, ExtensionRelationId);
    int readers = 0;
    GetLockConflicts(&tag, AccessExclusiveLock, &readers);
    return readers > 0;
}

class StoreWithRun final : public Store {
public:
    StoreWithRun(Oid storage, const Layout& layout, Overlay* overlay)
        : Store(storage, layout, overlay),
          layout_(layout),
          is_written_(overlay == nullptr),
          memory_(CurrentMemoryContext),
          identity_(layout.key_types(), layout.equalities),
          key_(Row::allocate(layout.key.size())),
          row_(Row::allocate(layout.types.size())) {}

    void find(Row key, uint64 hash, Fn<bool(Row, ItemPointer)> visit) override {
        bool wants_more = true;
        bool is_removed = false;
        Store::find(key, hash, [&](Row row, ItemPointer tid) {
            if (mark_of(row, layout_.mark_column()) == Mark::Live) return wants_more = visit(row, tid);
            for (int i = 0; i < layout_.key.size(); i++) key_.set(i, row, layout_.key[i]);
            is_removed |= identity_.same(key, key_);
            return true;
        });
        if (wants_more && is_own_key(layout_)) return assume_in_run(key, hash, visit);
        if (wants_more && !is_removed) find_in_run(hash, visit);
    }

    void insert(Row row) override { new_run_ ? new_run_->add(row) : Store::insert(row); }

    void update(ItemPointer tid, Row before, Row after) override {
        if (ItemPointerIsValid(tid)) return Store::update(tid, before, after);
        remove(tid, before);
        insert(after);
    }

    void remove(ItemPointer tid, Row row) override {
        if (ItemPointerIsValid(tid)) return Store::remove(tid, row);
        for (int i = 0; i < layout_.types.size(); i++) row_.set(i, row, i);
        row_.set(layout_.mark_column(), Int16GetDatum(static_cast<int16>(Mark::Removed)));
        Store::insert(row_);
    }

    // The rows that follow are for the run, which the caller may replace before closing. They wait in a buffer,
    // since columnar writes cannot be made while a parallel query runs.
    bool begin_replacing() override {
        const auto discard = [&](ItemPointer tid) { Store::remove(tid, {}); };
        Remains(relation(), layout_, discard).finish(discard);
        new_run_ = make<pg::Buffer>(layout_.types);
        return false;
    }

    // The worker compacts what was written, and drops the run before this one.
    void close() override {
        if (is_written_) capture::wake_worker_at_commit();
        if (new_run_ != nullptr) {
            append_to_run(RelationGetRelid(relation()), layout_, *new_run_);
            new_run_->release();
        }
        if (scan_ != nullptr) {
            ExecDropSingleTupleTableSlot(found_);
            Relation run = scan_->heapRelation;
            Relation index = scan_->indexRelation;
            index_endscan(scan_);
            index_close(index, NoLock);
            table_close(run, NoLock);
        }
        Store::close();
    }

private:
    void assume_in_run(Row key, uint64 hash, Fn<bool(Row, ItemPointer)> visit) {
        for (int i = 0; i < layout_.key.size(); i++) row_.set(layout_.key[i], key, i);
        row_.set(layout_.hash_column(), UInt64GetDatum(hash));
        while (visit(row_, &nowhere_)) CHECK_FOR_INTERRUPTS();
    }

    void begin_scan() {
        const std::optional<RunEntry> entry = run_of(RelationGetRelid(relation()), GetActiveSnapshot());
        if (!entry) elog(ERROR, "the run of a view's storage is missing");
        Relation run = table_open(entry->run, NoLock);
        Layout by_hash = layout_;
        by_hash.prefix = {};
        Relation index = index_open(find_key_index(run, by_hash), AccessShareLock);
        scan_ = pg::begin_index_scan(run, index, GetActiveSnapshot(), 1);
        found_ = table_slot_create(run, nullptr);
    }

    void find_in_run(uint64 hash, Fn<bool(Row, ItemPointer)> visit) {
        ScanKeyData key = pg::scan_key(1, BTEqualStrategyNumber, F_INT8EQ, UInt64GetDatum(hash));
        in_context(memory_, [&] {
            if (scan_ == nullptr) begin_scan();
            index_rescan(scan_, &key, 1, nullptr, 0);
        });
        while (in_context(memory_, [&] { return index_getnext_slot(scan_, ForwardScanDirection, found_); })) {
            slot_getallattrs(found_);
            if (!visit({found_->tts_values, found_->tts_isnull}, &nowhere_)) return;
        }
    }

    const Layout& layout_;
    bool is_written_;
    MemoryContext memory_;
    aggregate::Identity identity_;
    Row key_;
    Row row_;
    ItemPointerData nowhere_{};
    pg::Buffer* new_run_ = nullptr;
    IndexScanDesc scan_ = nullptr;
    TupleTableSlot* found_ = nullptr;
};

}  // namespace

// An old snapshot sees this transaction's entry beside one that another has replaced.
std::optional<RunEntry> run_of(Oid storage, Snapshot snapshot) {
    RunEntry entry{};
    const pg::Table runs = catalog::open(OwnTable::Runs, AccessShareLock);
    runs.scan(snapshot, storage, [&](Row row, ItemPointer) {
        if (DatumGetObjectId(row.values[1]) > entry.run)
            entry = {DatumGetObjectId(row.values[1]), DatumGetInt32(row.values[2])};
    });
    runs.close();
    if (!OidIsValid(entry.run)) return std::nullopt;
    LockRelationOid(entry.run, AccessShareLock);
    return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(entry.run)) ? std::optional(entry) : std::nullopt;
}

void start_run(const catalog::View& view, const Layout& layout, bool is_looked_up) {
    const Oid run = create_run(view.storage(), layout, view.definition, view.options.access_method,
                               is_looked_up && !is_own_key(layout));
    catalog::View changed = catalog::get_view(view.oid);
    changed.stores.back() = run;
    changed.stores.push(view.storage());
    catalog::save_view(changed);
    set_run(view.storage(), {run, 0});
}

// Every snapshot reads the present run once the transaction that made it is behind the horizon.
void drop_old_runs(const catalog::View& view, const Vec<Oid>& runs) {
    const std::optional<RunEntry> present = run_of(view.storage(), nullptr);
    if (!present) return;
    Relation storage = table_open(view.storage(), AccessShareLock);
    const TransactionId horizon = GetOldestNonRemovableTransactionId(storage);
    table_close(storage, NoLock);
    const TransactionId made_by = HeapTupleHeaderGetXmin(SearchSysCacheCopy1(RELOID, present->run)->t_data);
    Vec<Oid> unused = runs;
    unused.erase_if([&](Oid run) {
        return run == present->run || !TransactionIdPrecedes(made_by, horizon) ||
               !ConditionalLockRelationOid(run, AccessExclusiveLock);
    });
    if (unused.empty() || may_be_dumping()) return;
    catalog::View changed = catalog::get_view(view.oid);
    changed.stores.erase_if([&](Oid store) { return unused.contains(store); });
    catalog::save_view(changed);
    for (const Oid run : unused) pg::drop_relation(run, DROP_RESTRICT);
}

Store* open_with_run(Oid storage, const Layout& layout, Overlay* overlay) {
    return make<StoreWithRun>(storage, layout, overlay);
}

}  // namespace helios::storage
