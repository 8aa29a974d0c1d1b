// A map of a fixed size in shared memory, for what can be worked out again.
#pragma once

#include "helios/pg/shared.hpp"

namespace helios::pg {

// There is one for each pair of types. A key has no padding, and is never all zeros.
template <typename Key, typename Value, int kShelves>
class SharedCache {
public:
    // Called while the library is preloaded.
    static void reserve(const char* name) {
        reserve_shared(
            name, [] { return kShelves * sizeof(Shelf); },
            [](void* memory, bool is_new) {
                shelves_ = static_cast<Shelf*>(memory);
                for (int i = 0; is_new && i < kShelves; i++) SpinLockInit(&shelves_[i].lock);
            });
    }

    static std::optional<Value> find(const Key& key) {
        Shelf& shelf = shelf_of(key);
        std::optional<Value> found;
        SpinLockAcquire(&shelf.lock);
        for (const auto& [known, value] : shelf.entries) {
            if (known == key) found = value;
        }
        SpinLockRelease(&shelf.lock);
        return found;
    }

    static void put(const Key& key, const Value& value) {
        Shelf& shelf = shelf_of(key);
        SpinLockAcquire(&shelf.lock);
        auto* place = std::find_if(shelf.entries.begin(), shelf.entries.end() - 1,
                                   [&](const auto& entry) { return entry.first == key; });
        *place = {key, value};
        std::rotate(shelf.entries.begin(), place, place + 1);
        SpinLockRelease(&shelf.lock);
    }

private:
    // The most recent entries come first, and push the others out.
    struct Shelf {
        slock_t lock;
        std::array<std::pair<Key, Value>, 8> entries;
    };

    static Shelf& shelf_of(const Key& key) {
        return shelves_[hash_bytes(reinterpret_cast<const unsigned char*>(&key), sizeof(key)) % kShelves];
    }

    static inline Shelf* shelves_ = nullptr;
};

}  // namespace helios::pg
