// Blocking and threading around the integer register tiles.
#include "kernels/int/int_gemm.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>

#include "kernels/int/int_gemm_tile.h"
#include "kernels/simd/amx.h"
#include "kernels/simd/isa.h"

namespace openatc {
namespace {

constexpr int64_t kSliceSteps = StepRuns::kMaxSteps;

// With fewer, lowering the rows or looking for the longest runs costs more than it saves.
constexpr int64_t kMinLoweredRows = 12;
constexpr int64_t kMinLoweredColumns = 32;
constexpr int64_t kMinRowsForLongestRuns = 96;

// Rows a large power of two apart would share a set of the cache.
int64_t LoweredStride(int64_t k) {
  const int64_t bytes = RoundUpTo(k, kIntStep);
  return bytes % 512 == 0 ? bytes + 64 : bytes;
}

// For the rows of one block, or 0 if they are not worth lowering.
int64_t LoweredBytes(int64_t m, int64_t k) {
  if (m < kMinLoweredRows || k > kSliceSteps * kIntStep) return 0;
  return (std::min(m, GemmPartition::kMaxRows) * LoweredStride(k)) + kGroupBytes;
}

// Starts a worker's scratch, and the lowered rows follow. It is filled as far as it is read.
struct BoundTables {
  std::array<uint8_t, kSliceSteps * kIntStep> most;
  std::array<uint8_t, kSliceSteps * kIntStep> half_floor;
  std::array<uint8_t, kSliceSteps / kGroupSteps * kTreeNodes> row_trees;
  std::array<StepRuns, kPanelsPerSums> runs;
};
constexpr int64_t kLoweredAt = RoundUpTo(sizeof(BoundTables), 64);

IntTiles SelectTiles() {
#ifdef __x86_64__
  if (ActiveIsa() >= Isa::kAvx2 && !HasVnni()) return Avx2Tiles();
#elif defined(__aarch64__)
  if (ThisCpu().arm_dot) return ArmDotTiles();
#endif
  return DotProductTiles();
}

// For each four panels, sweeps over all rows, and meanwhile prefetches the next four.
class BlockProduct {
 public:
  // The sums are written before they are read.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  BlockProduct(const IntGemmArgs& args, const GemmBlock& block)
      : args_(args),
        block_(block),
        layout_(args.k, args.n),
        tiles_(SelectTiles()),
        strips_(DivideUp(block.rows, tiles_.rows)),
        tables_(*new(args.scratch) BoundTables),
        a_(args.a) {
    strip_.a_stride = args.a_stride;
    strip_.panel_bytes = layout_.PanelAt(1);
    strip_.runs = tables_.runs.data();
    // A lone strip is bound by its own loads already.
    strip_.prefetch_step = strips_ > 1 ? DivideUp(2 * kStepBytes, strips_) : 0;
  }

  void Run(IntEpilogue epilogue) {
    const int64_t strips_per_sums = IntSums::kMaxRows / tiles_.rows;
    const int64_t end = block_.column + block_.columns;
    for (int64_t column = block_.column; column < end; column += IntSums::kStride) {
      const int64_t columns = std::min(IntSums::kStride, end - column);
      strip_.panels = DivideUp(columns, kPanelColumns);
      for (int64_t first = 0; first < strips_; first += strips_per_sums) {
        const int64_t last = std::min(strips_, first + strips_per_sums);
        int64_t step = 0;
        do {
          MultiplySlice(column / kPanelColumns, step, first, last);
          step += kSliceSteps;
        } while (step < layout_.steps);
        const int64_t row = FirstRowOf(first);
        epilogue({{block_.row + row, FirstRowOf(last) - row, column, columns}, sums_.data()});
      }
    }
  }

 private:
  // Even strips, because one of a row or two has too few sums to fill the pipeline.
  int64_t FirstRowOf(int64_t strip) const {
    return (strip * short_rows_) + std::min(strip, long_strips_);
  }

  void MultiplySlice(int64_t panel, int64_t step, int64_t first_strip, int64_t last_strip) {
    strip_.steps = std::min(kSliceSteps, layout_.steps - step);
    // An empty B may have no address, and the tiles still find their columns in it.
    static constexpr int8_t kEmpty[kStepBytes] = {};
    strip_.b =
        args_.k == 0 ? kEmpty : args_.packed_b + layout_.PanelAt(panel) + (step * kStepBytes);
    strip_.start_stride = step > 0 ? IntSums::kStride : 0;
    if (tiles_.bounds != nullptr) FindRuns(panel, step);
    const int64_t share = strip_.steps * strip_.prefetch_step / 2;
    for (int64_t index = first_strip; index < last_strip; ++index) {
      const int64_t row = FirstRowOf(index);
      strip_.rows = FirstRowOf(index + 1) - row;
      strip_.a = a_ + (row * strip_.a_stride) + (step * kIntStep);
      strip_.sums = sums_.data() + ((row - FirstRowOf(first_strip)) * IntSums::kStride);
      strip_.start = step > 0 ? strip_.sums : floor_sums_.data();
      strip_.prefetch_distance = layout_.PanelAt(strip_.panels) + (index * share);
      tiles_.multiply(strip_);
    }
  }

  void BoundRows(int64_t step) {
    const IntBounds& bounds = *tiles_.bounds;
    const ByteRows rows{args_.a + (step * kIntStep), args_.a_stride, block_.rows, strip_.steps};
    if (bounds.measure(rows, tables_.most.data(), tables_.half_floor.data()) &&
        LoweredBytes(block_.rows, args_.k) > 0 && block_.columns >= kMinLoweredColumns) {
      auto* copy = reinterpret_cast<uint8_t*>(args_.scratch + kLoweredAt);
      strip_.a_stride = LoweredStride(args_.k);
      bounds.lower(rows, tables_.half_floor.data(), tables_.most.data(), copy, strip_.a_stride);
      a_ = copy;
    }
    if (!finds_longest_runs_)
      bounds.grow_trees(tables_.most.data(), strip_.steps, tables_.row_trees.data());
  }

  void FindRuns(int64_t panel, int64_t step) {
    if (step == known_step_ && panel == known_panel_) return;
    if (step != known_step_) BoundRows(step);
    const IntBounds& bounds = *tiles_.bounds;
    if (a_ != args_.a) bounds.multiply_floor(tables_.half_floor.data(), strip_, floor_sums_.data());
    const auto* trees =
        reinterpret_cast<const uint8_t*>(args_.packed_b) + (step / kGroupSteps * kTreeNodes);
    for (int64_t i = 0; i < strip_.panels; ++i) {
      if (finds_longest_runs_) {
        bounds.find_longest_runs(tables_.most.data(), strip_.b + (i * strip_.panel_bytes),
                                 strip_.steps, tables_.runs[i]);
      } else {
        bounds.find_runs(tables_.row_trees.data(), trees + layout_.TreesAt(panel + i), strip_.steps,
                         tables_.runs[i]);
      }
    }
    known_step_ = step;
    known_panel_ = panel;
  }

  const IntGemmArgs& args_;
  const GemmBlock block_;
  const IntLayout layout_;
  const IntTiles tiles_;
  const int64_t strips_;
  const int64_t short_rows_ = block_.rows / strips_;
  const int64_t long_strips_ = block_.rows % strips_;
  const bool finds_longest_runs_ =
      block_.rows >= kMinRowsForLongestRuns && layout_.steps <= kSliceSteps;
  BoundTables& tables_;
  const uint8_t* a_;  // or its lowered copy
  IntStrip strip_;
  int64_t known_step_ = -1;
  int64_t known_panel_ = -1;
  alignas(64) std::array<int32_t, IntSums::kMaxRows * IntSums::kStride> sums_;
  alignas(64) std::array<int32_t, IntSums::kStride> floor_sums_{};
};

}  // namespace

GemmPartition::Grain IntGrain() {
  if (HasAmx()) return {kAmxRows, GemmPartition::kMaxRows, /*copies_rows=*/true};
  return {SelectTiles().rows, GemmPartition::kMaxRows};
}

int64_t IntGemmScratchBytes(int64_t m, int64_t k) {
  return std::max(kLoweredAt + RoundUpTo(LoweredBytes(m, k), 64), AmxIntBytes(m, k));
}

void IntGemmPart(const IntGemmArgs& args, const GemmBlock& block, IntEpilogue epilogue) {
  if (block.rows == 0) return;
#ifdef __x86_64__
  if (AmxIntBytes(block.rows, args.k) > 0) return MultiplyOnAmx(args, block, epilogue);
#endif
  BlockProduct(args, block).Run(epilogue);
}

void IntGemm(const IntGemmArgs& args, IntEpilogue epilogue, ThreadPool* pool) {
  if (args.m == 0 || args.n == 0) return;
  // Bytes multiply twice as fast as floats, and a single row takes as long as a few.
  const double work =
      static_cast<double>(std::max<int64_t>(args.m, 4) * args.n) * static_cast<double>(args.k) / 2;
  const int threads = ThreadsWorthUsing(pool, work);
  const GemmPartition partition(args.m, args.n, args.k, threads, IntGrain());
  RunTasks(pool, threads, partition.tasks(), [&](int64_t task, int worker) {
    const GemmBlock block = partition.Block(task);
    IntGemmArgs part = args;
    part.a += block.row * args.a_stride;
    part.scratch += worker * IntGemmScratchBytes(args.m, args.k);
    IntGemmPart(part, block, epilogue);
  });
}

}  // namespace openatc
