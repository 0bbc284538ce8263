// Weighted means over a grid of bins in each of many regions of one image, as RoiAlign takes them.
// The weights are the same for all channels, which therefore go into the lanes.
#pragma once

#include <cstdint>
#include <vector>

#include "base/thread_pool.h"

namespace openatc {

class RegionMeans {
 public:
  struct Tap {
    int64_t index;  // of a row or a column
    float weight;
  };
  struct Region {
    int64_t first_bin;
    float divisor;
    float* y;  // [channels][bin_rows][bin_columns]
  };

  RegionMeans(int64_t bin_rows, int64_t bin_columns)
      : bin_rows(bin_rows), bin_columns(bin_columns) {}

  // A region lists the taps of each row of bins, and then those of each column.
  void AddRegion(float divisor, float* y) {
    regions.push_back({std::ssize(bin_starts) - 1, divisor, y});
  }
  void AddTap(int64_t index, float weight);
  void EndBin() { bin_starts.push_back(std::ssize(taps)); }

  static int64_t ScratchFloats(int64_t channels, int64_t area);
  // `x` is [channels][height][width].
  void Run(const float* x, int64_t channels, int64_t height, int64_t width, float* scratch,
           ThreadPool& pool) const;

  int64_t bin_rows;
  int64_t bin_columns;
  std::vector<Region> regions;
  std::vector<int64_t> bin_starts = {0};  // in `taps`
  std::vector<Tap> taps;
};

}  // namespace openatc
