// The rows that a store held before it is filled again. Those that the fill gives again stay where they are.
#pragma once

#include "helios/aggregate/identity.hpp"
#include "helios/storage/layout.hpp"
#include "helios/storage/sieve.hpp"

namespace helios::storage {

class Remains {
public:
    // Reads the store under the active snapshot. Rows beyond maintenance_work_mem go to `remove` at once.
    Remains(Relation store, const Layout& layout, Fn<void(ItemPointer)> remove);

    // Whether an identical row is stored that no earlier call has claimed.
    bool claim(Row row);

    // Removes the unclaimed rows, and ends the object's life.
    void finish(Fn<void(ItemPointer)> remove);

private:
    struct Entry {
        uint32 hash;
        int next;  // in its bucket, counting from 1
        ItemPointerData tid;
        bool claimed;
    };

    Row row_in_slot() const;
    int& bucket_of(uint32 hash) const { return buckets_[hash & mask_]; }

    Relation store_;
    aggregate::Identity identity_;
    aggregate::Identity contents_;
    MemoryContext scratch_;
    TupleTableSlot* slot_;
    Vec<Entry> entries_;
    Sieve sieve_;
    int* buckets_;
    uint32 mask_;
};

}  // namespace helios::storage
