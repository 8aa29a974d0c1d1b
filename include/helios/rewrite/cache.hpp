// What matching found for the statements that this session has planned before, misses included.
#pragma once

#include "helios/rewrite/search.hpp"

namespace helios::rewrite {

struct CacheKey {
    const Query* statement;
    uint64 hash;  // of the statement, and of the role and settings that matching depends on

    static CacheKey of(const Query* statement, int cursor_options);
};

// A copy, with no plan.
std::optional<Finding> recall(const CacheKey& key);

// Changes whenever the cache's contents stop being valid.
uint64 cache_epoch();

// Does nothing if the epoch is no longer the one at which the search began.
void remember(const CacheKey& key, const Finding& finding, uint64 epoch);

}  // namespace helios::rewrite
