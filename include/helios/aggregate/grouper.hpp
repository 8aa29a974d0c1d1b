// A hash table of groups that spills to disk beyond work_mem.
#pragma once

#include "helios/aggregate/identity.hpp"

namespace helios::aggregate {

struct Group {
    uint64 hash;
    Row key;
    int64 weight;
    void* state;
};

class Grouper {
public:
    // Adds a row to its group's state. Runs in the groups' memory context.
    using Fold = Fn<void(Group& group, Row row, int64 weight)>;

    // Rows have `types`, and start with the columns of `identity`.
    Grouper(const Identity& identity, const Vec<pg::Type>& types, const Fold* fold = nullptr, int depth = 0);

    void add(Row row, int64 weight);

    // Keeps every group in memory, so that weight_of() can find it.
    void never_spill();
    int64 weight_of(Row key) const;
    // The hashes of all groups, unless there are more than `most`.
    std::optional<Vec<uint64>> hashes(int most) const;

    // Visits every group and frees it. What `visit` allocates is freed too.
    void drain(Fn<void(Group& group)> visit);

private:
    struct Slot {
        uint32 hash;
        int number;  // of the group, from 1
    };

    Slot& slot_for(uint64 hash, Row row) const;
    Group& new_group(Slot& slot, uint64 hash, Row row);
    Group* group_for(Row row, int64 weight);
    void grow();
    void spill(uint64 hash, Row row, int64 weight);

    const Identity& identity_;
    const Vec<pg::Type>& types_;
    const Fold* fold_;
    int depth_;
    MemoryContext outer_;
    MemoryContext memory_;
    MemoryContext scratch_;
    Vec<Group*> groups_;
    Group* last_ = nullptr;
    Slot* slots_ = nullptr;
    uint32 mask_ = 0;
    Vec<pg::Buffer*> partitions_;
};

// Passes on each distinct row of `source` once, with its net weight, unless that is zero.
void consolidate(const Vec<pg::Type>& types, Fn<void(ChangeSink)> source, ChangeSink sink);

}  // namespace helios::aggregate
