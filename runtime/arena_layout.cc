#include "runtime/arena_layout.h"

#include <algorithm>

#include "graph/data/dense_tensor.h"

namespace openatc {
namespace {

// An empty tensor still gets an address of its own.
size_t Padded(size_t bytes) {
  return (std::max<size_t>(bytes, 1) + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment;
}

}  // namespace

size_t ArenaLayout::Take(size_t bytes) {
  bytes = Padded(bytes);
  if (const auto fit = gaps_by_size_.lower_bound({bytes, 0}); fit != gaps_by_size_.end()) {
    const auto [length, offset] = *fit;
    RemoveGap(offset);
    if (length > bytes) AddGap(offset + bytes, length - bytes);
    return offset;
  }
  size_t offset = size_;
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
    offset = gaps_.rbegin()->first;
    RemoveGap(offset);
  }
  size_ = offset + bytes;
  return offset;
}

void ArenaLayout::Release(size_t offset, size_t bytes) {
  size_t end = offset + Padded(bytes);
  if (const auto next = gaps_.find(end); next != gaps_.end()) {
    end += next->second;
    RemoveGap(next->first);
  }
  if (auto previous = gaps_.lower_bound(offset); previous != gaps_.begin()) {
    --previous;
    if (previous->first + previous->second == offset) {
      offset = previous->first;
      RemoveGap(offset);
    }
  }
  AddGap(offset, end - offset);
}

void ArenaLayout::AddGap(size_t offset, size_t bytes) {
  gaps_[offset] = bytes;
  gaps_by_size_.emplace(bytes, offset);
}

void ArenaLayout::RemoveGap(size_t offset) {
  gaps_by_size_.erase({gaps_[offset], offset});
  gaps_.erase(offset);
}

}  // namespace openatc
