// Choosing between applying a view's changes and recomputing it. Private to src/refresh/.
#pragma once

#include "helios/refresh/freshness.hpp"

namespace helios::refresh {

// Timings of fewer changes say little about the cost of one.
inline constexpr int64 kLeastMeasuredChanges = 1000;

// Why the refresh must or should be a full one, or null.
const char* why_full(const catalog::View& view, const delta::Program& program, const Freshness& freshness,
                     catalog::Method method);

}  // namespace helios::refresh
