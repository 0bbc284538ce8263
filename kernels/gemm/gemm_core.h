// The parts of the matrix product that the convolutions build on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/gemm/gemm.h"

namespace openatc {

// A multiple of the columns of every register tile.
inline constexpr int64_t kColumnStep = 64;

// In words. It is the same on every CPU, so that all vector units round alike. Rounded rows in
// several runs must fit one slice.
inline constexpr int64_t kBf16SliceDepth = 384;

constexpr int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUpTo(int64_t a, int64_t b) { return DivideUp(a, b) * b; }

// Hides how a variable changes. Otherwise g++ works out the final values of a loop's counters ahead
// of each tile, which takes longer than a shallow tile itself.
template <typename T>
[[gnu::always_inline]] inline void Opaque(T& value) {
  asm("" : "+r"(value));
}

// Prefetching past the end of an array is harmless, but pointing there is not allowed.
[[gnu::always_inline]] inline void PrefetchToL2(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), /*rw=*/0, /*locality=*/2);
}

// For a kernel that is bound by memory, where this measured a tenth faster.
[[gnu::always_inline]] inline void PrefetchToL1(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

// An activation as a clamp, which a kernel applies in registers, and the rest, which it applies to
// what it has just stored.
struct SplitActivation {
  SplitActivation() = default;
  explicit SplitActivation(const Activation& activation);

  bool clamps = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  Activation rest;
};

// A left operand whose rows are each `segments` runs of `run` elements. Run s of row r starts at
// table[s * table_stride + r] + offset.
template <typename T>
struct IndirectRowsOf {
  const T* const* table = nullptr;
  int64_t table_stride = 0;
  int64_t segments = 1;
  int64_t run = 0;
  int64_t offset = 0;
  const T* padding = nullptr;  // the entry of a run of zeros, which may be skipped
};
using IndirectRows = IndirectRowsOf<float>;

// Some rows of B: several whole runs, or a part of one.
struct DepthSlice {
  int64_t depth() const { return segments * run; }

  int64_t first;
  int64_t segment;
  int64_t segments;
  int64_t start;  // in the run
  int64_t run;
};

// Cuts runs, which are not empty, into nearly equal slices. Paired weights are stored by these.
class DepthSlices {
 public:
  DepthSlices(int64_t segments, int64_t run, int64_t max_depth)
      : segments_(segments), run_(run), segment_step_(segments), run_step_(run) {
    if (segments * run <= max_depth) return;
    run_step_ = RoundUpTo(DivideUp(run, DivideUp(run, max_depth)), kPanelColumns);
    segment_step_ = DivideUp(segments, DivideUp(segments, std::max<int64_t>(1, max_depth / run)));
    parts_ = DivideUp(run, run_step_);
    count_ = DivideUp(segments, segment_step_) * parts_;
  }

  int64_t count() const { return count_; }
  DepthSlice operator[](int64_t index) const {
    const int64_t segment = index / parts_ * segment_step_;
    const int64_t start = index % parts_ * run_step_;
    return {(segment * run_) + start, segment, std::min(segment_step_, segments_ - segment), start,
            std::min(run_step_, run_ - start)};
  }

 private:
  int64_t segments_;
  int64_t run_;
  int64_t segment_step_;
  int64_t run_step_;
  int64_t parts_ = 1;
  int64_t count_ = 1;
};

// Gemm on the calling thread, with `a` in place of `args.a`. `args.k` is its segments times its
// run.
void GemmIndirect(const GemmArgs& args, const IndirectRows& a);

// `count` products of one shape, each of whose operands lies a step after the last product's.
struct GemmSeries {
  int count;
  int64_t a_step;
  int64_t b_step;
  int64_t c_step;
};
// On the calling thread, for at most GemmPartition::GrainFor's rows and a depth above 0. The hints
// in `first` are those of the whole series. Small products gain from sharing their preparation.
void GemmEach(const GemmArgs& first, const GemmSeries& series);

// The part of C that one task computes.
struct GemmBlock {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
};

// Cuts a product into tasks. A worker's consecutive tasks share rows of A or columns of B,
// whichever operand is larger.
class GemmPartition {
 public:
  static constexpr int64_t kMaxRows = 240;

  // What suits a kernel's tiles.
  struct Grain {
    int64_t row_step;
    int64_t max_rows;  // a multiple of the step
    // Whether each task copies its rows of A, so that those which share them should be few.
    bool copies_rows = false;
  };
  static Grain GrainFor(const GemmArgs& args);

  GemmPartition(int64_t m, int64_t n, int64_t k, int threads, const Grain& grain);

  int64_t tasks() const { return row_blocks_ * column_blocks_; }
  GemmBlock Block(int64_t task) const;
  // The arguments for one task, which also prefetches for the next. It leaves `a` alone.
  GemmArgs Narrow(const GemmArgs& whole, int64_t task, int worker) const;

 private:
  int64_t m_;
  int64_t n_;
  int64_t row_step_;
  int64_t row_blocks_;
  int64_t column_blocks_ = 1;
  int64_t column_step_ = kColumnStep;
};

// How many of the pool's threads repay their start for this many multiply-adds.
int ThreadsWorthUsing(const ThreadPool* pool, double multiply_adds);
// ThreadPool::Run, or a plain loop if `threads` is 1.
void RunTasks(ThreadPool* pool, int threads, int64_t tasks,
              FunctionRef<void(int64_t task, int worker)> job);

}  // namespace openatc
