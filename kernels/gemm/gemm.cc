// Cache blocking and threading around the register tiles of gemm_tile.cc.
#include "kernels/gemm/gemm.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/gemm/gemm_core.h"

namespace openatc {
namespace {

// A block of B, the next one on its way, and the rows of A all share a 512 KiB L2.
constexpr int64_t kMaxBlockDepth = 384;
constexpr int64_t kBlockFloats = kMaxBlockDepth * kColumnStep;

// Shallower, so that a block is wider and each rounding of A serves more columns.
constexpr int64_t kMaxBf16Depth = kMaxBlockDepth / 2;

constexpr int64_t kTasksPerThread = 4;
constexpr int64_t kMinTaskRows = 4 * kTileRows;
constexpr int64_t kMinTaskColumns = 2 * kPanelColumns;
constexpr double kMinMultiplyAddsPerThread = 1 << 16;

constexpr int64_t kPanelRowBytes = kPanelColumns * sizeof(float);

int64_t PanelStride(const GemmArgs& args) {
  if (args.panel_stride != 0) return args.panel_stride;
  return args.is_bf16 ? PackedBf16Size(args.k, 1) : PackedSize(args.k, 1);
}

int64_t BytesBetween(const float* from, const float* to) {
  return reinterpret_cast<intptr_t>(to) - reinterpret_cast<intptr_t>(from);
}

// Multiplies on one thread. For each slice of K and each block of B's columns, which then stays in
// L2, it sweeps over all rows, and meanwhile prefetches the next block.
class BlockedProduct {
 public:
  explicit BlockedProduct(const GemmArgs& args)
      : args_(args), strips_(DivideUp(args.m, kTileRows)), run_strip_(SelectGemmStrip()) {
    strip_.panel_stride = PanelStride(args);
    strip_.c_stride = args.c_stride;
  }

  // Without a table, the rows are those of `args.a`.
  void Run(const IndirectRows& a) {
    if (args_.k == 0) return Slice({.table = nullptr, .segments = 0}, 0);
    if (args_.is_bf16) return RunInBf16(a);
    // A slice is several whole runs, or a part of one.
    const int64_t run_step = DivideUp(a.run, DivideUp(a.run, kMaxBlockDepth));
    const int64_t max_segments = std::max<int64_t>(1, kMaxBlockDepth / a.run);
    const int64_t segment_step = DivideUp(a.segments, DivideUp(a.segments, max_segments));
    for (int64_t segment = 0; segment < a.segments; segment += segment_step) {
      for (int64_t start = 0; start < a.run; start += run_step) {
        Slice({.table = a.table + (segment * a.table_stride),
               .table_stride = a.table_stride,
               .segments = std::min(segment_step, a.segments - segment),
               .run = std::min(run_step, a.run - start),
               .offset = a.offset + start},
              (segment * a.run) + start);
      }
    }
  }

 private:
  // Slices count words of B here, and each strip's rows are rounded into a buffer.
  [[gnu::noinline]] void RunInBf16(const IndirectRows& a) {
    const Bf16Strips strips = SelectBf16Strips();
    run_strip_ = strips.multiply;
    depth_ = DivideUp(args_.k, 2);
    const int64_t step = DivideUp(depth_, DivideUp(depth_, kMaxBf16Depth));
    alignas(64) float rounded[kTileRows][2 * kMaxBf16Depth];
    for (int64_t first = 0; first < depth_; first += step) {
      const int64_t words = std::min(step, depth_ - first);
      const int64_t begin = 2 * first;
      const int64_t end = std::min(args_.k, 2 * (first + words));
      const auto round_strip = [&](int64_t row) {
        for (int64_t k = begin, segment = begin / a.run; k < end; ++segment) {
          const int64_t count = std::min(end, (segment + 1) * a.run) - k;
          const float* const* rows =
              a.table != nullptr ? a.table + (segment * a.table_stride) + row : PlainRows(row);
          for (int64_t i = 0; i < strip_.rows; ++i) {
            strips.round_row(rows[i] + a.offset + k - (segment * a.run), count, rounded[i],
                             k - begin);
          }
          k += count;
        }
        for (int64_t i = 0; i < strip_.rows; ++i) {
          const float zero = 0;
          if (end % 2 != 0) strips.round_row(&zero, 1, rounded[i], end - begin);
          rows_[i] = rounded[i];
        }
      };
      fill_rows_ = round_strip;
      Slice({.run = words}, first);
    }
    fill_rows_ = nullptr;
  }

  void Slice(const IndirectRows& a, int64_t first_k) {
    const int64_t depth = a.segments * a.run;
    const bool is_last = first_k + depth == depth_;
    strip_.activation = is_last ? SplitActivation(args_.activation) : SplitActivation();
    // An empty B may have no address, and the tiles still find their columns in it.
    static constexpr float kEmpty[kPanelColumns] = {};
    const float* b = depth_ == 0 ? kEmpty : args_.packed_b + (first_k * kPanelColumns);
    const float* following = is_last ? args_.next_packed_b : b + (depth * kPanelColumns);
    const int64_t width = RoundUpTo(kBlockFloats / std::max<int64_t>(depth, 1), kColumnStep);
    for (int64_t column = 0; column < args_.n; column += width) {
      strip_.columns = std::min(width, args_.n - column);
      strip_.b = b + (column / kPanelColumns * strip_.panel_stride);
      const bool has_more = column + width < args_.n;
      Sweep(a, column, first_k == 0,
            has_more ? strip_.b + (width / kPanelColumns * strip_.panel_stride) : following);
    }
  }

  void Sweep(const IndirectRows& a, int64_t column, bool is_first, const float* next_b) {
    // Each strip prefetches its share. A lone strip is bound by its own loads already.
    const bool prefetches = next_b != nullptr && strips_ > 1;
    strip_.prefetch_step = prefetches ? DivideUp(2 * kPanelRowBytes, strips_) : 0;
    strip_.prefetch_distance = prefetches ? BytesBetween(strip_.b, next_b) : 0;
    const int64_t share = prefetches ? a.segments * a.run * kPanelRowBytes / strips_ : 0;

    strip_.a = a;
    strip_.bias = is_first && args_.bias != nullptr ? args_.bias + column : nullptr;
    const float* addend = is_first ? args_.residual : args_.c;
    strip_.addend_stride = is_first ? args_.residual_stride : args_.c_stride;
    // Even strips, because one of a row or two has too few accumulators to fill the pipeline.
    const int64_t short_rows = args_.m / strips_;
    const int64_t long_strips = args_.m % strips_;
    for (int64_t index = 0, row = 0; index < strips_; ++index, row += strip_.rows) {
      strip_.rows = short_rows + (index < long_strips ? 1 : 0);
      if (fill_rows_) {
        fill_rows_(row);
        strip_.a.table = rows_.data();
      } else {
        strip_.a.table = a.table != nullptr ? a.table + row : PlainRows(row);
      }
      strip_.c = args_.c + (row * args_.c_stride) + column;
      strip_.addend = addend != nullptr ? addend + (row * strip_.addend_stride) + column : nullptr;
      run_strip_(strip_);
      strip_.prefetch_distance += share;
    }
  }

  const float* const* PlainRows(int64_t first) {
    for (int64_t i = 0; i < strip_.rows; ++i) rows_[i] = args_.a + ((first + i) * args_.a_stride);
    return rows_.data();
  }

  const GemmArgs& args_;
  int64_t depth_ = args_.k;  // in rows of a panel
  int64_t strips_;
  FunctionRef<void(int64_t first_row)> fill_rows_;  // sets rows_, where A is not read in place
  GemmStripFunction* run_strip_;
  GemmStrip strip_;
  std::array<const float*, kTileRows> rows_{};
};

// Part `index` of `parts` nearly equal ones of [0, size), cut at multiples of `step`.
int64_t CutAt(int64_t index, int64_t parts, int64_t size, int64_t step) {
  return std::min(size, DivideUp(size, step) * index / parts * step);
}

}  // namespace

SplitActivation::SplitActivation(const Activation& activation) {
  if (activation.kind == Activation::Kind::kRelu) {
    clamps = true;
    low = 0;
  } else if (activation.kind == Activation::Kind::kClip) {
    clamps = true;
    low = activation.alpha;
    high = activation.beta;
  } else {
    rest = activation;
  }
}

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

GemmPartition::GemmPartition(int64_t m, int64_t n, int64_t k, int threads, int64_t max_rows)
    : m_(m), n_(n), row_blocks_(DivideUp(m, max_rows)) {
  if (threads == 1 || m == 0 || n == 0 || k == 0) return;
  const int64_t wanted = threads * kTasksPerThread;
  const int64_t most_rows = std::max(row_blocks_, m / kMinTaskRows);
  const int64_t most_columns = DivideUp(n, kColumnStep);
  // The same number for every thread, where there are enough.
  const auto even = [threads](int64_t blocks, int64_t most) {
    const int64_t rounded = RoundUpTo(blocks, threads);
    if (rounded <= most) return rounded;
    return most > threads ? most / threads * threads : most;
  };
  if (n > m || most_rows < threads) {
    column_blocks_ = even(DivideUp(wanted, row_blocks_), most_columns);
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
  const int64_t row = CutAt(row_block, row_blocks_, m_, kTileRows);
  const int64_t column = CutAt(column_block, column_blocks_, n_, column_step_);
  return {.row = row,
          .rows = CutAt(row_block + 1, row_blocks_, m_, kTileRows) - row,
          .column = column,
          .columns = CutAt(column_block + 1, column_blocks_, n_, column_step_) - column};
}

GemmArgs GemmPartition::Narrow(const GemmArgs& whole, int64_t task) const {
  const GemmBlock block = Block(task);
  const auto panel_at = [&](int64_t column) {
    return whole.packed_b + (column / kPanelColumns * PanelStride(whole));
  };
  GemmArgs part = whole;
  part.m = block.rows;
  part.n = block.columns;
  part.packed_b = panel_at(block.column);
  part.c += (block.row * whole.c_stride) + block.column;
  if (whole.bias != nullptr) part.bias += block.column;
  if (whole.residual != nullptr)
    part.residual += (block.row * whole.residual_stride) + block.column;
  if (task + 1 < tasks()) part.next_packed_b = panel_at(Block(task + 1).column);
  return part;
}

void GemmIndirect(const GemmArgs& args, const IndirectRows& a) {
  if (args.m > 0) BlockedProduct(args).Run(a);
}

void Gemm(const GemmArgs& args, ThreadPool* pool) {
  if (args.m == 0 || args.n == 0) return;
  // A single row takes as long as reading B, which is like multiplying a few.
  const double work =
      static_cast<double>(std::max<int64_t>(args.m, 4) * args.n) * static_cast<double>(args.k);
  const int threads = ThreadsWorthUsing(pool, work);
  if (threads == 1 && args.m <= GemmPartition::kMaxRows) return GemmIndirect(args, {.run = args.k});
  const GemmPartition partition(args.m, args.n, args.k, threads);
  RunTasks(pool, threads, partition.tasks(), [&](int64_t task, int /*worker*/) {
    GemmArgs part = partition.Narrow(args, task);
    part.a += partition.Block(task).row * args.a_stride;
    GemmIndirect(part, {.run = args.k});
  });
}

}  // namespace openatc
