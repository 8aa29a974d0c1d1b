// Large batches that this backend has unpacked more than once, as it does when views share a table.
#pragma once

#include "helios/pg/memory.hpp"

namespace helios::capture {

// A row of the change log, which never changes. The checksum tells apart rows that VACUUM FULL has moved.
struct LogRowId {
    uint64 transaction;
    uint64 place;
    uint32 checksum;
    bool operator==(const LogRowId&) const = default;
};

// A copy of the batch in the current memory context, or nothing.
std::optional<std::string_view> recall_batch(const LogRowId& id);
void offer_batch(const LogRowId& id, std::string_view batch);

}  // namespace helios::capture
