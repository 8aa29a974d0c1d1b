// Columnar and hybrid storage. Most rows lie in a run, a relation that is only ever appended to, or replaced whole.
//
// The storage itself is a heap of what changed since: new rows, and tombstones, which are marked copies of rows that
// the run should no longer have. A tombstone hides all of the run's rows with its hash. Those of them that are only
// duplicates or collisions are found again by a reader, until they are copied to the heap and the tombstone is settled.
#pragma once

#include "helios/catalog/view.hpp"
#include "helios/storage/store.hpp"

namespace helios::storage {

enum class Mark : int16 { Live, Removed, Settled };

// NULL counts as Live.
inline Mark mark_of(Row row, int column) {
    return row.nulls[column] ? Mark::Live : static_cast<Mark>(DatumGetInt16(row.values[column]));
}

struct RunEntry {
    Oid run;
    int32 appends;
};

// The storage's run under a snapshot, or the latest, locked. Nothing if it has none, or that has been dropped.
std::optional<RunEntry> run_of(Oid storage, Snapshot snapshot);

// Makes an empty run the present one. Older snapshots go on reading the one before.
void start_run(const catalog::View& view, const Layout& layout, bool is_looked_up);

// Drops the runs that no snapshot can read any more.
void drop_old_runs(const catalog::View& view, const Vec<Oid>& runs);

Store* open_with_run(Oid storage, const Layout& layout, Overlay* overlay);

// The rows of a storage and its run, as the active snapshot sees them.
class Layers {
public:
    // Without `reads_tombstones`, it is good only for an estimate of the cost.
    Layers(Oid storage, const Overlay* changes, Oid run, bool reads_tombstones = true);

    // A node with the columns of `scan`, a scan of the storage. The run's rows have no valid tuple identifier.
    ir::Rel* over(const ir::Rel* scan) const;
    void merge_into(const pg::Statement& statement) const;
    void release() const;

    Oid storage;
    const Overlay* overlay;
    Oid run;
    pg::Buffer* hidden;               // the hashes of all tombstones
    pg::Buffer* survivors = nullptr;  // the rows that unsettled tombstones hide and do not remove
    int64 unsettled = 0;
};

// Moves the recent changes into the run. Hybrid storage only settles its tombstones until the changes are many.
// The caller keeps other writers out. Returns whether anything moved.
bool compact(const catalog::View& view, const Layout& layout, bool is_looked_up);

}  // namespace helios::storage
