// Hands out offsets in one block of memory, as tensors come and go in the order of a run.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace openatc {

// Best fit, with neighbouring gaps merged. Offsets are aligned for tensors.
class ArenaLayout {
 public:
  size_t Take(size_t bytes);
  void Release(size_t offset, size_t bytes);
  // The block must be this long.
  size_t size() const { return size_; }

 private:
  void AddGap(size_t offset, size_t bytes);
  void RemoveGap(size_t offset);

  std::map<size_t, size_t> gaps_;                     // offset to length
  std::set<std::pair<size_t, size_t>> gaps_by_size_;  // length and offset
  size_t size_ = 0;
};

}  // namespace openatc
