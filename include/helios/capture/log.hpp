// The change log, and what in it a view has yet to apply.
#pragma once

#include "helios/capture/transaction.hpp"
#include "helios/catalog/state.hpp"

namespace helios::capture {

void write_own_batches();

// The changes that a snapshot sees and a frontier does not cover, this transaction's included.
class Pending {
public:
    // With no snapshot, only this transaction's changes count, as for an immediate view.
    Pending(const Vec<catalog::SourceUse>& sources, const catalog::Frontier& frontier, Snapshot snapshot);

    Tally of(catalog::SourceId source) const;
    int64 changes() const { return changes_; }

    // When the oldest of them was committed, or nothing.
    std::optional<TimestampTz> since() const { return since_; }

    // No transaction before this one can have a part in them.
    TransactionId first_transaction() const;

    // The tables that the changes to a partitioned source were made to.
    Vec<Oid> partitions(catalog::SourceId source) const;

    // The rows as captured: one that came and went is there twice. Returns false if a batch is damaged.
    bool read(catalog::SourceId source, const Vec<AttrNumber>& attnums, const Vec<pg::Type>& types,
              ChangeSink sink) const;

private:
    bool is_pending(const OwnBatch& batch) const;
    Vec<uint64> unfinished() const;
    void each_logged(catalog::SourceId source, pg::Table::Visitor visit) const;

    const Vec<catalog::SourceUse>& sources_;
    catalog::Frontier frontier_;
    Snapshot snapshot_;
    Vec<Tally> tallies_;
    int64 changes_ = 0;
    std::optional<TimestampTz> since_;
};

// Whether this transaction changed one of the sources at or after `command`.
bool changed_since(const Vec<catalog::SourceUse>& sources, CommandId command);

// Deletes what every view of the source has applied, counting `abandoned` views as having applied all.
// Does nothing if another transaction is at it.
void prune_log(catalog::SourceId source, const Vec<Oid>& abandoned = {});

}  // namespace helios::capture
