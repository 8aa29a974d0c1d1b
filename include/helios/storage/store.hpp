// Finding and changing the rows of a store, below SQL.
#pragma once

#include "helios/storage/overlay.hpp"

namespace helios::storage {

class Store {
public:
    // Writes go to `overlay`, if there is one.
    Store(Oid relid, const Layout& layout, Overlay* overlay);

    // Visits, under the active snapshot, the rows that may have this key, until `visit` returns false.
    void find(Row key, uint64 hash, Fn<bool(Row row, ItemPointer tid)> visit);

    void insert(Row row);
    void update(ItemPointer tid, Row row);
    void remove(ItemPointer tid);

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
