#include "helios/storage/remains.hpp"

namespace helios::storage {

namespace {

// Where the key is the whole row, its stored hash would cancel the hash of the columns before it.
Vec<pg::Type> without_hash(const Layout& layout) {
    Vec<pg::Type> types;
    for (int i = 0; i < layout.hash_column(); i++) types.push(layout.types[i]);
    return types;
}

}  // namespace

Remains::Remains(Relation store, const Layout& layout, Fn<void(ItemPointer)> remove)
    : store_(store),
      identity_(layout.types),
      contents_(without_hash(layout)),
      scratch_(new_context("helios row")),
      slot_(table_slot_create(store, nullptr)) {
    const size_t bytes = std::min<size_t>(maintenance_work_mem * size_t{1024}, MaxAllocSize);
    const auto most = static_cast<int>(std::bit_floor(bytes / (sizeof(Entry) + sizeof(int) + sizeof(uint8))));
    TableScanDesc scan = table_beginscan(store, GetActiveSnapshot(), 0, nullptr);
    while (table_scan_getnextslot(scan, ForwardScanDirection, slot_)) {
        CHECK_FOR_INTERRUPTS();
        if (entries_.size() == most) {
            remove(&slot_->tts_tid);
            continue;
        }
        const auto hash = static_cast<uint32>(in_context(scratch_, [&] { return contents_.hash(row_in_slot()); }));
        MemoryContextReset(scratch_);
        entries_.push({hash, 0, slot_->tts_tid, false});
    }
    ExecClearTuple(slot_);
    table_endscan(scan);

    mask_ = std::bit_ceil(static_cast<uint32>(entries_.size())) - 1;
    buckets_ = make_array<int>(mask_ + 1);
    sieve_ = Sieve(entries_.size());
    for (int number = entries_.size(); number > 0; number--) {
        Entry& entry = entries_[number - 1];
        entry.next = std::exchange(bucket_of(entry.hash), number);
        sieve_.add(entry.hash);
    }
}

Row Remains::row_in_slot() const {
    slot_getallattrs(slot_);
    return {slot_->tts_values, slot_->tts_isnull};
}

bool Remains::claim(Row row) {
    if (entries_.empty()) return false;
    MemoryContextReset(scratch_);
    return in_context(scratch_, [&] {
        const auto hash = static_cast<uint32>(contents_.hash(row));
        if (!sieve_.may_hold(hash)) return false;
        for (int* link = &bucket_of(hash); *link != 0; link = &entries_[*link - 1].next) {
            Entry& entry = entries_[*link - 1];
            if (entry.hash != hash || !table_tuple_fetch_row_version(store_, &entry.tid, SnapshotAny, slot_) ||
                !identity_.same(row, row_in_slot()))
                continue;
            *link = entry.next;
            return entry.claimed = true;
        }
        return false;
    });
}

void Remains::finish(Fn<void(ItemPointer)> remove) {
    ExecDropSingleTupleTableSlot(slot_);
    for (Entry& entry : entries_) {
        CHECK_FOR_INTERRUPTS();
        if (!entry.claimed) remove(&entry.tid);
    }
    MemoryContextDelete(scratch_);
    pfree(buckets_);
    sieve_.release();
    if (!entries_.empty()) pfree(entries_.begin());
}

}  // namespace helios::storage
