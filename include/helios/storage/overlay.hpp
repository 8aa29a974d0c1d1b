// Changes to a store that are noted instead of made, for a reader to merge.
#pragma once

#include "helios/pg/statement.hpp"
#include "helios/storage/layout.hpp"

namespace helios::storage {

class Patch;

// A scan of all of a store's columns, and then of its tuple identifier if asked.
ir::Rel* scan_whole(Oid store, bool with_tid = false);

// Makes a statement read `rows` wherever it reads the store.
void read_instead(const pg::Statement& statement, Oid store, const ir::Result& rows);

class Overlay {
public:
    // Starts as a copy of `base`, if there is one.
    static Overlay* make(const Layout& layout, const Patch* base = nullptr);

    void insert(Row stored) const;
    void remove(ItemPointer tid) const;
    bool is_empty() const { return removed->empty() && added->empty(); }
    void release() const {
        removed->release();
        added->release();
    }

    // A node with the columns of `scan` that reads the store as if the changes were made.
    ir::Rel* over(const ir::Rel* scan) const;

    // The same for each place where a statement reads the store.
    void merge_into(const pg::Statement& statement, Oid store) const;

    pg::Buffer* removed;  // tuple identifiers
    pg::Buffer* added;    // the store's columns, then a made-up identifier
    const Patch* base;
    Row row;
};

// An overlay in memory, whose rows can be found by their hash, so that another can go on from it.
class Patch {
public:
    explicit Patch(const Overlay& overlay);

    bool hides(ItemPointer tid) const;

    // Visits the added rows with this hash. Returns false as soon as `visit` does.
    bool find(uint64 hash, Fn<bool(Row row, ItemPointer tid)> visit) const;
    void copy_into(const Overlay& overlay) const;

private:
    struct Added {
        uint64 hash;
        Row row;
    };

    Vec<Added> added_;    // in order of hash
    Vec<int64> removed_;  // in order
};

}  // namespace helios::storage
