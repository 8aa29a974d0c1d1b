// Recomputing only what some partitions of a table contribute to a view.
//
// This is possible when each stored row holds the partition key, or a time bucket of it, and depends only on table
// rows with that value. The stored rows whose values lie in a range are then a slice, which needs few partitions.
#pragma once

#include "helios/delta/run.hpp"

namespace helios::delta {

struct Slicing {
    ir::Rel* scan;     // of the partitioned table
    Exprs keys;        // the partition key or its bucket, over the input of the view's one stage
    Vec<int> columns;  // where the store holds them
    Expr* bucket;      // over the key, as pg::Evaluator takes it; null if the key itself is stored
};

// Gives the program a slicing, or returns why it has none.
const char* plan_slicing(Program& program);

// The partition key, with Vars of range table entry 1.
Exprs partition_key(Relation table);

struct Slice {
    Expr* condition;               // over Slicing::keys
    Vec<Oid> partitions;           // those whose rows can meet it
    bool is_part_of_them = false;  // otherwise all of their rows do
};

// The slices that changes to these partitions, of any level, can reach. The partitioned table itself stands for the
// keys that no partition is named for. Nothing if the buckets are out of order near a partition's bound.
std::optional<Vec<Slice>> slices_for(const Slicing& slicing, const Vec<Oid>& changed);

// A node with the columns of `scan` that reads only these partitions of its table.
ir::Rel* scan_partitions(const Vec<Oid>& partitions, const ir::Rel* scan);

// The rows of an Aggregate, computed by the shards of its table if it has any.
ir::Result by_shard(ir::Rel* summary);

// A pass over a view that recomputes some slices.
class Reload {
public:
    Reload(const Program& program, const Vec<Slice>& slices, Run::Target target);

    // A program and a run that leave the slices alone, for applying changes to the other rows first.
    const Program& rest() const { return program_; }
    Run& run() { return run_; }

    void recompute_slices();

private:
    void remove(const Slice& slice);
    void add(const Slice& slice);

    const Slicing& slicing_;
    const Stage& whole_;
    const Vec<Slice>& slices_;
    Program program_;
    Run run_;
};

}  // namespace helios::delta
