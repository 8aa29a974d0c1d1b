// Finding and changing the rows of a store, below SQL.
#pragma once

#include "helios/pg/statement.hpp"
#include "helios/storage/layout.hpp"

namespace helios::storage {

// Changes to a store that are noted instead of made, for a reader to merge.
struct Overlay {
    pg::Buffer* removed;  // tuple identifiers
    pg::Buffer* added;

    static Overlay* make(const Layout& layout);
    void release() const {
        removed->release();
        added->release();
    }
    bool is_empty() const { return removed->empty() && added->empty(); }

    // A node with the columns of `scan` that reads the store as if the changes were made.
    ir::Rel* over(const ir::Rel* scan) const;

    // The same for each place where a statement reads the store.
    void merge_into(const pg::Statement& statement, Oid store) const;
};

class Store {
public:
    // Writes go to `overlay`, if there is one.
    Store(Oid relid, const Layout& layout, Overlay* overlay);

    // Visits, under the active snapshot, the rows that may have this key, until `visit` returns false.
    void find(Row key, uint64 hash, Fn<bool(Row row, ItemPointer tid)> visit);

    void insert(Row row);
    void update(ItemPointer tid, Row row);
    void remove(ItemPointer tid);

    // Deletes the rows one by one, so that older snapshots still see them.
    void clear();

    // Batches the insertions that follow; they are complete once the store is closed.
    void begin_load();
    void close();

    Relation relation() const { return relation_; }

private:
    void begin_scan();
    TupleTableSlot* filled(TupleTableSlot*& slot, Row row) const;
    void add_index_entries(TupleTableSlot* slot, bool is_update);
    void flush_load();
    void check_duplicates() const;

    const Layout& layout_;
    Overlay* overlay_;
    MemoryContext memory_;
    Relation relation_;
    Relation index_ = nullptr;
    IndexScanDesc scan_ = nullptr;
    Vec<ScanKeyData> keys_;
    TupleTableSlot* found_ = nullptr;
    TupleTableSlot* written_ = nullptr;
    EState* executor_ = nullptr;
    ResultRelInfo* indexes_ = nullptr;
    pg::Buffer* duplicates_ = nullptr;  // rows and the unique indexes that they may violate
    BulkInsertState load_ = nullptr;
    Vec<TupleTableSlot*> loaded_;
    int loaded_count_ = 0;
    size_t loaded_bytes_ = 0;
};

}  // namespace helios::storage
