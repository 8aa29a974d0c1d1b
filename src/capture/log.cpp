// One table holds the batches of all sources, indexed by source and transaction.
// Rows are written just before commit, so a snapshot sees a batch exactly when it sees its changes.
#include "helios/capture/log.hpp"

#include "helios/capture/recent.hpp"

extern "C" {
#include "port/pg_crc32c.h"
}

namespace helios::capture {
namespace {

constexpr size_t kLeastCompressedBytes = 1024;

enum LogColumn : uint8_t {
    kSource,
    kTransaction,
    kCommittedAt,
    kCommand,
    kAdded,
    kRemoved,
    kChanges,
    kChecksum,
    kBatch,
    kPartitions
};

catalog::Moment moment_of(Row row) {
    return {DatumGetUInt64(row.values[kTransaction]), DatumGetCommandId(row.values[kCommand])};
}

Datum pack(std::string_view bytes) {
    const Datum plain = PointerGetDatum(cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size())));
    if (!catalog::settings.compress_changes || bytes.size() < kLeastCompressedBytes) return plain;
    const Datum compressed = toast_compress_datum(plain, pg::kFastestCompression);
    if (compressed == 0) return plain;
    pfree(DatumGetPointer(plain));
    return compressed;
}

// Of the bytes as they are stored, since damaged ones may not even decompress.
Datum checksum_of(const void* packed) {
    pg_crc32c checksum = 0;
    INIT_CRC32C(checksum);
    COMP_CRC32C(checksum, VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed));
    FIN_CRC32C(checksum);
    return Int32GetDatum(static_cast<int32>(checksum));
}

// Nothing if the batch is damaged.
std::optional<std::string_view> unpack(Row row, ItemPointer tid) {
    const LogRowId id{moment_of(row).transaction, static_cast<uint64>(itemptr_encode(tid)),
                      DatumGetUInt32(row.values[kChecksum])};
    if (const std::optional<std::string_view> known = recall_batch(id)) return known;
    varlena* packed = detoast_external_attr(reinterpret_cast<varlena*>(DatumGetPointer(row.values[kBatch])));
    if (DatumGetUInt32(checksum_of(packed)) != id.checksum) return std::nullopt;
    const bytea* plain = pg_detoast_datum_packed(packed);
    const std::string_view batch{VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain)};
    offer_batch(id, batch);
    return batch;
}

void scan_log(const pg::Table& log, Snapshot snapshot, catalog::SourceId source, StrategyNumber strategy,
              uint64 transaction, pg::Table::Visitor visit, bool only_first = false) {
    const RegProcedure test = strategy == BTEqualStrategyNumber  ? F_INT8EQ
                              : strategy == BTLessStrategyNumber ? F_INT8LT
                                                                 : F_INT8GE;
    std::array keys{pg::scan_key(1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(source.encoded())),
                    pg::scan_key(2, strategy, test, UInt64GetDatum(transaction))};
    log.scan(snapshot, keys, visit, only_first);
}

// Workers refresh views in order, so the last is the likeliest to show at once that nothing can go yet.
void prune(const pg::Table& log, catalog::SourceId source, const Vec<Oid>& abandoned) {
    uint64 end = PG_INT64_MAX;
    uint64 oldest = end;
    const auto note_oldest = [&](Row row, ItemPointer) { oldest = moment_of(row).transaction; };
    scan_log(log, GetActiveSnapshot(), source, BTLessStrategyNumber, end, note_oldest, true);

    Vec<catalog::Frontier> frontiers;
    const catalog::Source* known = catalog::find_source(source);
    for (int i = known ? known->views.size() - 1 : -1; i >= 0 && oldest < end; i--) {
        const catalog::View* view = known->views[i];
        if (view->is_immediate() || abandoned.contains(view->oid)) continue;
        const catalog::Frontier& frontier = frontiers.push(catalog::latest_state(view->oid).frontier);
        end = std::min(end, std::max(frontier.horizon, frontier.refresher.transaction + 1));
    }
    if (oldest >= end) return;
    scan_log(log, GetActiveSnapshot(), source, BTLessStrategyNumber, end, [&](Row row, ItemPointer tid) {
        const auto covers = [&](const catalog::Frontier& frontier) { return frontier.covers(moment_of(row)); };
        if (std::ranges::all_of(frontiers, covers)) log.remove(tid);
    });
}

}  // namespace

void write_own_batches() {
    std::optional<pg::Table> log;
    each_own_batch([&](const OwnBatch& batch, Fn<std::string_view()> bytes) {
        const catalog::Source* source = catalog::find_source(batch.source);
        if (source == nullptr || !source->logged) return;
        if (!log) log = catalog::open(catalog::OwnTable::ChangeLog, RowExclusiveLock);
        const Datum packed = pack(bytes());
        log->insert({Int64GetDatum(batch.source.encoded()), UInt64GetDatum(catalog::this_moment().transaction),
                     TimestampTzGetDatum(GetCurrentTimestamp()), CommandIdGetDatum(batch.command),
                     Int32GetDatum(batch.tally.added), Int32GetDatum(batch.tally.removed),
                     Int32GetDatum(batch.tally.changes), checksum_of(DatumGetPointer(packed)), packed,
                     pg::to_array(batch.partitions)});
        pfree(DatumGetPointer(packed));
    });
    if (log) log->close();
}

Pending::Pending(const Vec<catalog::SourceUse>& sources, const catalog::Frontier& frontier, Snapshot snapshot)
    : sources_(sources), frontier_(frontier), snapshot_(snapshot) {
    for (const catalog::SourceUse& source : sources) {
        Tally& tally = tallies_.push({});
        each_logged(source.id, [&](Row row, ItemPointer) {
            const Datum* values = row.values;
            tally += {DatumGetInt32(values[kAdded]), DatumGetInt32(values[kRemoved]), DatumGetInt32(values[kChanges])};
            since_ = std::min(since_.value_or(DT_NOEND), DatumGetTimestampTz(values[kCommittedAt]));
        });
        each_own_batch([&](const OwnBatch& batch, auto) {
            if (batch.source != source.id || !is_pending(batch)) return;
            tally += batch.tally;
            since_ = std::min(since_.value_or(DT_NOEND), GetCurrentTransactionStartTimestamp());
        });
        changes_ += tally.changes;
    }
}

bool Pending::is_pending(const OwnBatch& batch) const {
    return !frontier_.covers({U64FromFullTransactionId(GetTopFullTransactionIdIfAny()), batch.command});
}

Vec<uint64> Pending::unfinished() const {
    Vec<uint64> below = frontier_.running;
    const uint64 refresher = frontier_.refresher.transaction;
    if (refresher != 0 && refresher < frontier_.horizon) below.push(refresher);
    return below;
}

// What a frontier does not cover is one range of the index, and a few single transactions below it.
void Pending::each_logged(catalog::SourceId source, pg::Table::Visitor visit) const {
    if (snapshot_ == nullptr) return;
    const auto if_pending = [&](Row row, ItemPointer tid) {
        if (!frontier_.covers(moment_of(row))) visit(row, tid);
    };
    const pg::Table log = catalog::open(catalog::OwnTable::ChangeLog, AccessShareLock);
    for (const uint64 transaction : unfinished())
        scan_log(log, snapshot_, source, BTEqualStrategyNumber, transaction, if_pending);
    scan_log(log, snapshot_, source, BTGreaterEqualStrategyNumber, frontier_.horizon, if_pending);
    log.close();
}

Tally Pending::of(catalog::SourceId source) const {
    const catalog::SourceUse* found = std::ranges::find(sources_, source, &catalog::SourceUse::id);
    return found == sources_.end() ? Tally{} : tallies_[static_cast<int>(found - sources_.begin())];
}

TransactionId Pending::first_transaction() const {
    if (snapshot_ == nullptr) return GetTopTransactionId();
    uint64 first = frontier_.horizon;
    for (const uint64 transaction : unfinished()) first = std::min(first, transaction);
    return static_cast<TransactionId>(first);
}

Vec<Oid> Pending::partitions(catalog::SourceId source) const {
    Vec<Oid> tables;
    const auto add = [&](const Vec<Oid>& more) {
        for (const Oid table : more) tables.push_unique(table);
    };
    each_logged(source, [&](Row row, ItemPointer) { add(pg::from_array<Oid>(row.values[kPartitions])); });
    each_own_batch([&](const OwnBatch& batch, auto) {
        if (batch.source == source && is_pending(batch)) add(batch.partitions);
    });
    return tables;
}

bool Pending::read(catalog::SourceId source, const Vec<AttrNumber>& attnums, const Vec<pg::Type>& types,
                   ChangeSink sink) const {
    bool is_intact = true;
    each_logged(source, [&](Row row, ItemPointer tid) {
        with_scratch_memory([&] {
            const std::optional<std::string_view> batch = is_intact ? unpack(row, tid) : std::nullopt;
            is_intact = batch.has_value();
            if (batch) read_batch(*batch, attnums, types, sink);
        });
    });
    each_own_batch([&](const OwnBatch& batch, Fn<std::string_view()> bytes) {
        CHECK_FOR_INTERRUPTS();
        if (batch.source == source && is_pending(batch)) read_batch(bytes(), attnums, types, sink);
    });
    return is_intact;
}

bool changed_since(const Vec<catalog::SourceUse>& sources, CommandId command) {
    bool changed = false;
    each_own_batch([&](const OwnBatch& batch, auto) {
        changed |= batch.command >= command &&
                   std::ranges::find(sources, batch.source, &catalog::SourceUse::id) != sources.end();
    });
    return changed;
}

// The snapshot is taken before the list of views is read. A view that is missing from that list had not
// been committed by then, so it has kept writers out since before its frontier, which covers all we see.
void prune_log(catalog::SourceId source, const Vec<Oid>& abandoned) {
    if (!pg::lock_object(pg::LockKind::Pruning, source.relid, 0, ExclusiveLock, false)) return;
    pg::with_latest_snapshot([&] {
        AcceptInvalidationMessages();
        const pg::Table log = catalog::open(catalog::OwnTable::ChangeLog, RowExclusiveLock);
        prune(log, source, abandoned);
        log.close();
    });
    CommandCounterIncrement();
}

}  // namespace helios::capture
