// Once memory is full, rows of new groups go to partitions by hash, each of which is grouped in its turn.
#include "helios/aggregate/grouper.hpp"

namespace helios::aggregate {
namespace {

constexpr int kPartitionBits = 5;
constexpr int kMostDepth = 6;
constexpr int kGroupsBetweenChecks = 32;

// Each partition keeps the least that a tuplestore may in memory.
pg::Buffer* new_partition(const Vec<pg::Type>& types) {
    Vec<pg::Type> weighted = types;
    weighted.push({INT8OID});
    auto* buffer = make<pg::Buffer>(weighted);
    const int usual = std::exchange(work_mem, 64);
    pg::finally([&] { buffer->store(); }, [&] { work_mem = usual; });
    return buffer;
}

}  // namespace

Grouper::Grouper(const Identity& identity, const Vec<pg::Type>& types, const Fold* fold, int depth)
    : identity_(identity),
      types_(types),
      fold_(fold),
      depth_(depth),
      outer_(CurrentMemoryContext),
      memory_(new_context("helios groups")),
      scratch_(new_context("helios row", memory_)) {
    grow();
}

Grouper::Slot& Grouper::slot_for(uint64 hash, Row row) const {
    for (uint32 place = hash & mask_;; place = (place + 1) & mask_) {
        Slot& slot = slots_[place];
        if (slot.number == 0 ||
            (slot.hash == static_cast<uint32>(hash) && identity_.same(groups_[slot.number - 1]->key, row)))
            return slot;
    }
}

// A small table grows in long steps, since moving its entries costs more than its memory.
void Grouper::grow() {
    constexpr uint32 kMostSmallSlots = 1024;
    const std::span<Slot> old(slots_, slots_ ? mask_ + 1 : 0);
    mask_ = old.empty() ? 15 : old.size() * (old.size() <= kMostSmallSlots ? 8 : 2) - 1;
    slots_ = static_cast<Slot*>(
        MemoryContextAllocExtended(memory_, (mask_ + size_t{1}) * sizeof(Slot), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO));
    for (const Slot& slot : old) {
        if (slot.number == 0) continue;
        uint32 place = slot.hash & mask_;
        while (slots_[place].number != 0) place = (place + 1) & mask_;
        slots_[place] = slot;
    }
    if (!old.empty()) pfree(old.data());
}

void Grouper::spill(uint64 hash, Row row, int64 weight) {
    const auto number = static_cast<int>(hash << (depth_ * kPartitionBits) >> (64 - kPartitionBits));
    partitions_[number]->add(row, weight);
}

Group& Grouper::new_group(Slot& slot, uint64 hash, Row row) {
    Group* group = groups_.push(make<Group>(hash, identity_.copy(row), 0, nullptr));
    slot = {static_cast<uint32>(hash), groups_.size()};
    if (static_cast<uint32>(groups_.size()) > mask_ / 2) grow();
    const bool is_full = groups_.size() % kGroupsBetweenChecks == 0 && depth_ < kMostDepth &&
                         MemoryContextMemAllocated(memory_, false) > work_mem * size_t{1024};
    for (int i = 0; is_full && i < 1 << kPartitionBits; i++) {
        in_context(outer_, [&] { partitions_.push(new_partition(types_)); });
    }
    return *group;
}

// Null if the row has been spilled. Rows of one group often come together.
Group* Grouper::group_for(Row row, int64 weight) {
    if (last_ != nullptr && identity_.same(last_->key, row)) return last_;
    const uint64 hash = identity_.hash(row);
    Slot& slot = slot_for(hash, row);
    if (slot.number != 0) return groups_[slot.number - 1];
    if (partitions_.empty()) return in_context(memory_, [&] { return &new_group(slot, hash, row); });
    spill(hash, row, weight);
    return nullptr;
}

void Grouper::add(Row row, int64 weight) {
    last_ = in_context(scratch_, [&] { return group_for(row, weight); });
    if (!scratch_->isReset) MemoryContextReset(scratch_);
    if (last_ == nullptr) return;
    last_->weight += weight;
    if (fold_ != nullptr) in_context(memory_, [&] { (*fold_)(*last_, row, weight); });
}

void Grouper::never_spill() { depth_ = kMostDepth; }

int64 Grouper::weight_of(Row key) const {
    const int number = slot_for(identity_.hash(key), key).number;
    return number != 0 ? groups_[number - 1]->weight : 0;
}

std::optional<Vec<uint64>> Grouper::hashes(int most) const {
    if (groups_.size() > most || !partitions_.empty()) return std::nullopt;
    Vec<uint64> result;
    for (const Group* group : groups_) result.push(group->hash);
    return result;
}

void Grouper::drain(Fn<void(Group&)> visit) {
    for (Group* group : groups_) {
        CHECK_FOR_INTERRUPTS();
        in_context(scratch_, [&] { visit(*group); });
        MemoryContextReset(scratch_);
    }
    MemoryContextDelete(memory_);
    for (pg::Buffer* partition : partitions_) {
        if (!partition->empty()) {
            Grouper part(identity_, types_, fold_, depth_ + 1);
            partition->each_change([&](Row row, int64 weight) { part.add(row, weight); });
            part.drain(visit);
        }
        partition->release();
    }
}

void consolidate(const Vec<pg::Type>& types, Fn<void(ChangeSink)> source, ChangeSink sink) {
    const Identity identity(types);
    Grouper rows(identity, types);
    source([&](Row row, int64 weight) { rows.add(row, weight); });
    rows.drain([&](Group& group) {
        if (group.weight != 0) sink(group.key, group.weight);
    });
}

}  // namespace helios::aggregate
