// Resampling floats along several axes in one sweep. What lies between the axes' passes is a few
// rows in each thread's scratch memory.
#pragma once

#include <cstdint>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/vector/resample.h"

namespace openatc {

// From [outer, input_size, inner] to [outer, output_size, inner].
struct ResamplePass {
  int64_t input_line() const { return table.input_size * inner; }
  int64_t output_line() const { return table.output_size * inner; }

  int64_t outer = 1;
  int64_t inner = 1;
  // With a single tap it has no weights, and the pass copies any type of four bytes.
  ResampleTable<float> table;
};

// A pass whose `inner` would not fill a vector, as shuffles. Each vector of an output line takes
// its taps from one or two vectors of the input line.
struct ShuffleTable {
  using Function = void(const ResamplePass&, const ShuffleTable&, const float* x, int64_t lines,
                        float* y);

  Function* run = nullptr;      // null where the pass is not done so
  std::vector<int32_t> starts;  // [vector], in the input line
  std::vector<int32_t> lanes;   // [vector][tap][lane], counted from the start
  std::vector<float> weights;   // the same
};

class Resampler {
 public:
  // The passes run in this order. The outermost axis is that of the first or else of the last.
  Resampler(std::vector<ResamplePass> passes, bool outermost_is_first);

  int64_t ScratchFloats(int threads) const {
    return threads * (ring_floats_ + (2 * spare_floats_));
  }
  void Run(const float* x, float* y, float* scratch, ThreadPool& pool) const;

 private:
  // Neighbouring output rows of the outermost pass, and the input rows that they read.
  struct Band {
    int64_t first;
    int64_t count;
    int64_t low;
    int64_t high;
  };

  void ListBands();
  void RunBands(const float* x, float* y, float* scratch, int64_t begin, int64_t end) const;
  // All passes but the outermost, on some of its rows.
  void RunInner(const float* x, int64_t rows, float* y, float* spare) const;

  ResamplePass outermost_;  // without taps where the one pass takes whole lines
  bool outermost_is_first_;
  std::vector<ResamplePass> inner_;  // whose `outer` counts within one row of the outermost
  std::vector<ShuffleTable> shuffles_;
  std::vector<Band> bands_;
  int64_t input_row_ = 0;
  int64_t output_row_ = 0;
  int64_t ring_rows_ = 1;  // a power of two
  int64_t ring_floats_ = 0;
  int64_t spare_floats_ = 0;
};

}  // namespace openatc
