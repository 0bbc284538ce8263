// Shares a product out among threads.
#include <algorithm>
#include <cstdint>

#include "kernels/gemm/gemm_core.h"

namespace openatc {
namespace {

constexpr int64_t kTasksPerThread = 4;
constexpr int64_t kMinTaskStrips = 4;
constexpr int64_t kMinTaskColumns = 2 * kPanelColumns;
// So many columns repay a task's own copy of its rows.
constexpr int64_t kColumnsPerCopy = 768;
// So many strips hide the reading of all of B.
constexpr int64_t kStripsForAllWeights = 12;
constexpr double kMinMultiplyAddsPerThread = 1 << 16;

// Part `index` of `parts` nearly equal ones of [0, size), cut at multiples of `step`.
int64_t CutAt(int64_t index, int64_t parts, int64_t size, int64_t step) {
  return std::min(size, DivideUp(size, step) * index / parts * step);
}

}  // namespace

int ThreadsWorthUsing(const ThreadPool* pool, double multiply_adds) {
  if (pool == nullptr) return 1;
  return static_cast<int>(
      std::clamp<double>(multiply_adds / kMinMultiplyAddsPerThread, 1, pool->size()));
}

void RunTasks(ThreadPool* pool, int threads, int64_t tasks,
              FunctionRef<void(int64_t task, int worker)> job) {
  if (threads > 1 && tasks > 1) return pool->Run(tasks, job);
  for (int64_t task = 0; task < tasks; ++task) job(task, 0);
}

GemmPartition::GemmPartition(int64_t m, int64_t n, int64_t k, int threads, const Grain& grain)
    : m_(m), n_(n), row_step_(grain.row_step), row_blocks_(DivideUp(m, grain.max_rows)) {
  if (threads == 1 || m == 0 || n == 0 || k == 0) return;
  const int64_t wanted = threads * kTasksPerThread;
  const int64_t most_rows = std::max(row_blocks_, m / (kMinTaskStrips * row_step_));
  const int64_t most_columns = DivideUp(n, kColumnStep);
  // The same number for every thread, where there are enough.
  const auto even = [threads](int64_t blocks, int64_t most) {
    const int64_t rounded = RoundUpTo(blocks, threads);
    if (rounded <= most) return rounded;
    return most > threads ? most / threads * threads : most;
  };
  // Threads that share out the rows copy each once, and find their own again in the next layer.
  if (n > m && grain.copies_rows && m >= threads * kStripsForAllWeights * row_step_) {
    row_blocks_ = RoundUpTo(row_blocks_, threads);
    return;
  }
  if (n > m || most_rows < threads) {
    const int64_t repaid = grain.copies_rows ? std::max<int64_t>(1, n / kColumnsPerCopy) : wanted;
    column_blocks_ = even(std::min(repaid, DivideUp(wanted, row_blocks_)), most_columns);
    // A few wide steps that do not share out evenly would keep a thread waiting.
    if (most_columns % threads != 0 && most_columns < 2 * wanted &&
        n >= threads * kMinTaskColumns) {
      column_step_ = kPanelColumns;
      column_blocks_ = threads;
    }
    if (column_blocks_ % threads == 0) return;
  }
  row_blocks_ = std::max(row_blocks_,
                         even(std::max(row_blocks_, DivideUp(wanted, column_blocks_)), most_rows));
}

GemmBlock GemmPartition::Block(int64_t task) const {
  const int64_t row_block = task % row_blocks_;
  const int64_t column_block = task / row_blocks_;
  const int64_t row = CutAt(row_block, row_blocks_, m_, row_step_);
  const int64_t column = CutAt(column_block, column_blocks_, n_, column_step_);
  return {.row = row,
          .rows = CutAt(row_block + 1, row_blocks_, m_, row_step_) - row,
          .column = column,
          .columns = CutAt(column_block + 1, column_blocks_, n_, column_step_) - column};
}

GemmArgs GemmPartition::Narrow(const GemmArgs& whole, int64_t task, int worker) const {
  const GemmBlock block = Block(task);
  const auto panel_at = [&](int64_t column) {
    return whole.widen ? nullptr : whole.packed_b + (column / kPanelColumns * whole.PanelStride());
  };
  GemmArgs part = whole;
  part.m = block.rows;
  part.n = block.columns;
  part.packed_b = panel_at(block.column);
  part.first_panel += block.column / kPanelColumns;
  part.c += (block.row * whole.c_stride) + block.column;
  if (whole.bias != nullptr) part.bias += block.column;
  if (whole.residual != nullptr)
    part.residual += (block.row * whole.residual_stride) + block.column;
  if (whole.pairing.columns != nullptr) part.pairing.columns += block.column;
  if (whole.scratch != nullptr) part.scratch += worker * GemmScratchBytes();
  if (task + 1 < tasks()) part.next_packed_b = panel_at(Block(task + 1).column);
  return part;
}

}  // namespace openatc
