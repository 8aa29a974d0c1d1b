// Finding and changing the rows of a store, below SQL.
#pragma once

#include "helios/storage/overlay.hpp"

namespace helios::storage {

// What upkeep knows of a backend. This class itself keeps rows in place, in one relation.
class Store {
public:
    // Writes go to `overlay`, if there is one.
    static Store* open(Oid relid, const Layout& layout, Overlay* overlay);
    Store(Oid relid, const Layout& layout, Overlay* overlay);

    // Visits, under the active snapshot, the rows that may have this key, until `visit` returns false.
    virtual void find(Row key, uint64 hash, Fn<bool(Row row, ItemPointer tid)> visit);

    virtual void insert(Row row);
    virtual void update(ItemPointer tid, Row before, Row after);
    // The row is needed only if find() gave it with no valid identifier.
    virtual void remove(ItemPointer tid, Row row);

    // Says that all rows are about to be inserted again. Returns whether the old ones are still to be removed.
    virtual bool begin_replacing() { return true; }

    // Batches the insertions that follow; they are complete once the store is closed.
    void begin_load();
    virtual void close();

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
