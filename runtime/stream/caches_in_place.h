// Caches that grow where they lie.
//
// A model appends to a cache with AppendToCache, or with a Concat along axis 2 of
// [batch,head,position,feature]. If only attention reads the result, a stream keeps the cache in a
// buffer with spare rows. The node then writes the new rows there, and attention gets the lengths
// as data. The model's own input stays for those who measure it, with the true dims and no data.
#pragma once

#include <vector>

#include "base/status.h"
#include "runtime/variants/graph_variant.h"

namespace openatc {

inline constexpr int kCacheRank = 4;
inline constexpr int kCacheAxis = 2;

// An input of the model, and the output that a stream carries to it.
struct StatePair {
  int input;
  int output;
};

// For each pair, the element type of its buffer; kUndefined if it is no such cache. That is the
// type that attention reads, which may be wider than the model's.
std::vector<DType> FindCaches(const GraphVariant& variant, ArrayRef<StatePair> pairs);

// If there are caches, the graph gains inputs: a Ledger, and then the buffer of each.
Status GrowCachesInPlace(GraphVariant& variant, ArrayRef<StatePair> pairs);

}  // namespace openatc
