// Reading and writing the extension's own tables, below SQL and its permission checks.
#pragma once

#include "helios/pg/rows.hpp"

namespace helios::pg {

inline constexpr const char* kStoreSchema = "helios_store";

// An open table of the schema helios_store. Its one index, if it has any, leads with its first columns.
class Table {
public:
    Table(Oid relid, LOCKMODE mode);

    void insert(std::initializer_list<Datum> values) const;
    void insert(Row row) const;
    void update(ItemPointer tid, Row row) const;
    void remove(ItemPointer tid) const;

    using Visitor = Fn<void(Row row, ItemPointer tid)>;
    void scan(Snapshot snapshot, std::span<ScanKeyData> keys, Visitor visit) const;
    void scan(Snapshot snapshot, Oid first_column, Visitor visit) const;
    void remove_all(Oid first_column) const;

    // Keeps the lock.
    void close() const;

private:
    Relation relation_;
};

ScanKeyData scan_key(AttrNumber column, StrategyNumber strategy, RegProcedure procedure, Datum value);

// Runs `work` under a snapshot of this instant, whatever the isolation level.
void with_latest_snapshot(Fn<void()> work);

Oid relation_owner(Oid relid);

// The name as users would write it.
const char* relation_name(Oid relid);

}  // namespace helios::pg
