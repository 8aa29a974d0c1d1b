// A Bloom filter of one hash function. It fits the processor's cache where the set that it stands before does not.
#pragma once

#include "helios/pg/memory.hpp"

namespace helios::storage {

class Sieve {
public:
    Sieve() = default;
    explicit Sieve(int keys)
        : width_(static_cast<int>(std::bit_width(static_cast<uint32>(keys))) + 3),
          bits_(make_array<uint8>(size_t{1} << (width_ - 3))) {}

    void add(uint64 key) { bits_[place_of(key) / 8] |= 1 << place_of(key) % 8; }
    bool may_hold(uint64 key) const { return (bits_[place_of(key) / 8] & 1 << place_of(key) % 8) != 0; }
    void release() const { pfree(bits_); }

private:
    uint64 place_of(uint64 key) const { return key * 0x9E3779B97F4A7C15 >> (64 - width_); }

    int width_ = 0;  // of a bit's number
    uint8* bits_ = nullptr;
};

}  // namespace helios::storage
