// The parts of the matrix product that the convolutions build on.
#pragma once

#include <cstdint>
#include <limits>

#include "kernels/gemm/gemm.h"

namespace openatc {

// The rows of a register tile, on every instruction set.
inline constexpr int64_t kTileRows = 6;
// A multiple of the columns of every register tile.
inline constexpr int64_t kColumnStep = 64;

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

// A left operand whose rows are each `segments` runs of `run` floats. Run s of row r starts at
// table[s * table_stride + r] + offset.
struct IndirectRows {
  const float* const* table = nullptr;
  int64_t table_stride = 0;
  int64_t segments = 1;
  int64_t run = 0;
  int64_t offset = 0;
};

// Gemm on the calling thread, with `a` in place of `args.a`. `args.k` is its segments times its
// run.
void GemmIndirect(const GemmArgs& args, const IndirectRows& a);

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
  static constexpr int64_t kMaxRows = 216;

  // `max_rows` is a multiple of kTileRows.
  GemmPartition(int64_t m, int64_t n, int64_t k, int threads, int64_t max_rows = kMaxRows);

  int64_t tasks() const { return row_blocks_ * column_blocks_; }
  GemmBlock Block(int64_t task) const;
  // The arguments for one task, which also prefetches for the next. It leaves `a` alone.
  GemmArgs Narrow(const GemmArgs& whole, int64_t task) const;

 private:
  int64_t m_;
  int64_t n_;
  int64_t row_blocks_;
  int64_t column_blocks_ = 1;
  int64_t column_step_ = kColumnStep;
};

// How many of the pool's threads repay their start for this many multiply-adds.
int ThreadsWorthUsing(const ThreadPool* pool, double multiply_adds);
// ThreadPool::Run, or a plain loop if `threads` is 1.
void RunTasks(ThreadPool* pool, int threads, int64_t tasks,
              FunctionRef<void(int64_t task, int worker)> job);

// Up to kTileRows rows of C = clamp(A * B + bias + addend).
struct GemmStrip {
  IndirectRows a;
  int64_t rows = 0;
  int64_t columns = 0;
  const float* b = nullptr;
  int64_t panel_stride = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  const float* bias = nullptr;
  const float* addend = nullptr;
  int64_t addend_stride = 0;
  SplitActivation activation;
  // While it reads a panel of B, a tile prefetches from `prefetch_distance` bytes after that
  // panel's start, and advances by `prefetch_step` bytes for every two rows of B.
  int64_t prefetch_distance = 0;
  int64_t prefetch_step = 0;
};

using GemmStripFunction = void(const GemmStrip&);
GemmStripFunction* SelectGemmStrip();

// How this CPU multiplies in bfloat16. The strip's runs count words of B, and its rows of A come
// from `round_row`.
struct Bf16Strips {
  GemmStripFunction* multiply;
  // Writes `count` values, from position `first` of a row.
  void (*round_row)(const float* from, int64_t count, float* row, int64_t first);
};
Bf16Strips SelectBf16Strips();

}  // namespace openatc
