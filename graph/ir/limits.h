// The limits on a model, wherever it comes from. docs/limits.md states them for users.
// One may be raised in a later release, and never lowered.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/status.h"

namespace openatc {

// With subgraphs, and with each call of a function expanded.
inline constexpr int64_t kMaxNodes = 1'000'000;
inline constexpr int kMaxRank = 64;
// Graphs within graphs, and calls within calls. It bounds all recursion over a model.
inline constexpr int kMaxNesting = 100;
// More than any machine can address, and far enough from overflow that sizes can be added.
inline constexpr uint64_t kMaxTensorBytes = uint64_t{1} << 47;

[[gnu::cold]] Status TooManyNodes();
[[gnu::cold]] Status RankTooHigh(int64_t rank);
[[gnu::cold]] Status NestedTooDeeply();

inline Status CheckRank(int64_t rank) { return rank <= kMaxRank ? OkStatus() : RankTooHigh(rank); }

}  // namespace openatc
