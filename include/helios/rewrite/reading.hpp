// How one execution can get a view's rows: from its storage, with an overlay, or not from there at all.
#pragma once

#include "helios/delta/program.hpp"
#include "helios/storage/store.hpp"

namespace helios::rewrite {

struct Reading {
    const char* obstacle = nullptr;

    // Null if the storage will do as it is. The caller releases its buffers.
    const storage::Overlay* overlay = nullptr;
    int64 changes = 0;
};

// For a rewrite, which spends no more than it saves. If `original` is given, only the partitions that it reads matter.
Reading read_for_rewrite(const catalog::View& view, const delta::Program& program, Snapshot snapshot, Cost saving,
                         const PlannedStmt* original);
Reading read_by_name(const catalog::View& view, Snapshot snapshot);

// Why no view may stand in for its tables in this execution, or null.
const char* why_tables_must_be_read();

// What read_for_rewrite() would spend now; disable_cost if the view is stale.
Cost cost_of_pending_changes(Oid view);

// What a statement can read in place of the storage. Adds any rows that it has to compute first to `buffers`.
Query* definition_for(const pg::Statement& statement, const catalog::View& view, Snapshot snapshot,
                      Vec<pg::Buffer*>& buffers);

}  // namespace helios::rewrite
