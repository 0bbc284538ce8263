// Finds the blocks that a graph repeats, such as a decoder's layers.
#pragma once

#include <cstddef>
#include <vector>

#include "base/status.h"

namespace openatc::omtool {

// A node in a list where each comes after those that it reads.
struct Link {
  size_t op = 0;  // equal for nodes that may stand for each other
  // For each input, how many places back its maker is. 0 for one that is no part of the structure,
  // such as a weight.
  std::vector<size_t> reach;
};

// `count` blocks of `length` nodes each, one after the other, which are wired alike inside.
struct Repeat {
  size_t first = 0;
  size_t length = 0;
  size_t count = 0;

  size_t end() const { return first + (length * count); }
};

// Those that are worth folding, in order. No two overlap.
Result<std::vector<Repeat>> FindRepeats(const std::vector<Link>& links);

}  // namespace openatc::omtool
