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
    void scan(Snapshot snapshot, std::span<ScanKeyData> keys, Visitor visit, bool only_first = false) const;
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

// A one-dimensional array of oid or int8, with no NULLs.
template <typename T>
Datum to_array(const Vec<T>& items) {
    Vec<Datum> datums;
    for (const T item : items) datums.push(static_cast<Datum>(item));
    constexpr bool wide = sizeof(T) == sizeof(int64);
    return PointerGetDatum(construct_array(datums.begin(), datums.size(), wide ? INT8OID : OIDOID, sizeof(T), true,
                                           wide ? TYPALIGN_DOUBLE : TYPALIGN_INT));
}

template <typename T>
Vec<T> from_array(Datum datum) {
    ArrayType* array = DatumGetArrayTypeP(datum);
    Vec<T> items;
    items.append(
        std::span(reinterpret_cast<T*>(ARR_DATA_PTR(array)), ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array))));
    return items;
}

#ifdef USE_LZ4
inline constexpr char kFastestCompression = TOAST_LZ4_COMPRESSION;
#else
inline constexpr char kFastestCompression = TOAST_PGLZ_COMPRESSION;
#endif

// Takes the lock that reading a relation needs, unless that would mean waiting.
bool try_lock(Oid relid);

// Also takes the locks that planning a query over it needs. REINDEX holds those and leaves the table readable.
bool try_lock_with_indexes(Oid relid);

// Advisory locks in key spaces that SQL cannot reach, which uses 1 and 2.
enum class LockKind : uint16 { Refresh = 0x4831, Upkeep, Group, Pruning, Bypassing };

// Held until the transaction ends. Returns false if the lock is taken and `wait` is false.
bool lock_object(LockKind kind, Oid object, uint32 part, LOCKMODE mode, bool wait);

bool is_locked_by_another(LockKind kind, Oid object);
bool holds_object_lock(LockKind kind, Oid object, LOCKMODE mode);

// Sets a column to a text, or to NULL.
void set_text(Row row, int column, const char* text);

// Runs `work` with the rights of `role`. After an error, the abort restores the user.
void as_role(Oid role, int restrictions, Fn<void()> work);

// The views and materialized views whose queries name this relation, and the relations that a view's query names.
Vec<Oid> views_that_read(Oid relid);
Vec<Oid> relations_read_by(Oid view);
Oid relation_of_rule(Oid rule);
void drop_relation(Oid relid, DropBehavior behavior);

// Removes what default privileges have granted.
void revoke_all(Oid relid);
Oid relation_owner(Oid relid);

// Whether the role may read every row and column.
bool is_open_to(Oid relid, Oid role);

// The planner's estimate, without its floor of ten pages for a table that was never vacuumed.
double estimated_rows_in(Relation table);

// The name as users would write it.
const char* relation_name(Oid relid);

}  // namespace helios::pg
