// Cache blocking around the register tiles of float_tiles.h.
#include "kernels/gemm/gemm.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>

#include "kernels/gemm/float_tiles.h"
#include "kernels/gemm/paired_weights.h"
#include "kernels/simd/amx.h"

namespace openatc {
namespace {

constexpr int64_t kMaxRows = GemmPartition::kMaxRows;
constexpr int64_t kSliceDepth = 384;
static_assert(std::max({kSliceDepth, kPairedSliceDepth, kBf16SliceDepth}) <= SparseRows::kMaxDepth);

// An odd number of cache lines, so that rows fall into different sets of the cache.
constexpr int64_t StagedStride(int64_t floats) {
  return (DivideUp(floats, kPanelColumns) | 1) * kPanelColumns;
}
// The matrix unit reads whole tiles of rows.
constexpr int64_t kStagedFloats = (kMaxRows + kAmxRows) * StagedStride(kPairedSliceDepth * 3 / 2);
// A last block is up to half as wide again.
constexpr int64_t kWidenedFloats = kSliceDepth * kColumnStep * 3 / 2;

// The share of a row's values that may be other than zero, for skipping to beat each dense tile. A
// strip's rows together need about half as many again.
constexpr float kSparseShareBesidePlain = 0.6F;
// Beside pairs, a row cannot go back once its strip is known. So this leaves out a layer that is
// half zeros, in case those lie anywhere.
constexpr float kSparseShareBesidePaired = 0.43F;
constexpr float kSparseShareOfWords = 0.72F;
// Few rows wait for memory, which delivers rows with gaps more slowly.
constexpr float kSparseShareOfFewRows = 0.4F;
// Strips that need more of the terms are no faster than the plain tile.
constexpr float kMostStripShare = 0.85F;
// So many multiplications for each value, and for each row, repay looking for zeros.
constexpr int64_t kMinSparseColumns = 64;
constexpr int64_t kMinSparseWeights = 12 << 10;
// So many rows, and so many sparse ones among them, repay looking for weights that are not finite.
constexpr int64_t kMinRowsToCheckWeights = 40;
constexpr int64_t kMinSparseRowsToCheck = 8;

// More would push the rows in use out of L2.
constexpr int64_t kMaxUpcomingFloats = 96 << 10;

// Multiplies a task's rows on one thread. For each slice of K and each block of B's columns, which
// then stays in L2, it sweeps over all rows, and meanwhile prefetches the next block.
class BlockedProduct {
 public:
  // The tables are written before they are read.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  explicit BlockedProduct(const GemmArgs& args)
      : args_(args),
        tiles_(ActiveFloatTiles()),
        depth_(args.is_bf16 ? DivideUp(args.k, 2) : args.k),
        dense_(tiles_.multiply) {
    if (args.sparse_share > 0) sweep_.sparse = new (args.scratch + kMatrixUnitBytes) SparseRows;
    sweep_.has_finite_b = args.has_finite_b;
    sweep_.panel_stride = args.PanelStride();
    sweep_.c_stride = args.c_stride;
    sweep_.scratch = args.scratch;
    // The tiles always prefetch, and an address that is not mapped costs a page walk each time.
    sweep_.upcoming.address = reinterpret_cast<uintptr_t>(&sweep_);
    if (args.upcoming.empty() || args.upcoming.size() > kMaxUpcomingFloats || depth_ == 0) return;
    const int64_t columns = RoundUpTo(args.n, tiles_.lanes);
    sweep_.upcoming = {reinterpret_cast<uintptr_t>(args.upcoming.data()),
                       static_cast<double>(args.upcoming.size_bytes()) /
                           static_cast<double>(args.m * columns * depth_)};
  }

  // Without a table, the rows are those of `args.a`.
  void Run(const IndirectRows& a) {
    if (args_.k == 0) return Slice({.table = plain_rows_.data(), .segments = 0}, 0);
    Multiply(a.table != nullptr ? a : PlainRows());
  }

  IndirectRows PlainRows() {
    return {.table = Tabulate(plain_rows_, args_.a, args_.a_stride),
            .run = args_.is_a_rounded ? depth_ : args_.k};
  }

  // It reads the addresses of B and C from the arguments anew.
  void Multiply(const IndirectRows& a) {
    if (args_.is_bf16) return RunInBf16(a);
    const GemmArgs::Pairing& pairing = args_.pairing;
    if (pairing.columns == nullptr && depth_ <= kSliceDepth) return Slice(a, 0);
    const DepthSlices slices(a.segments, a.run,
                             pairing.columns != nullptr ? kPairedSliceDepth : kSliceDepth);
    for (int64_t index = 0; index < slices.count(); ++index) {
      const DepthSlice slice = slices[index];
      const IndirectRows part{.table = a.table + (slice.segment * a.table_stride),
                              .table_stride = a.table_stride,
                              .segments = slice.segments,
                              .run = slice.run,
                              .offset = a.offset + slice.start,
                              .padding = a.padding};
      if (pairing.columns != nullptr) columns_ = pairing.columns + (index * pairing.slice_stride);
      Slice(part, slice.first);
    }
  }

 private:
  using RowTable = std::array<const float*, kMaxRows>;

  // Rows that one kind of tile multiplies.
  struct Batch {
    SweepFunction* multiply = nullptr;
    IndirectRows a;
    int64_t rows = 0;
    const int32_t* places = nullptr;
  };

  const float* const* Tabulate(RowTable& table, const float* first, int64_t stride) const {
    for (int64_t i = 0; i < args_.m; ++i) table[i] = first + (i * stride);
    return table.data();
  }

  float* staging() const { return reinterpret_cast<float*>(args_.scratch + kSweepScratchBytes); }

  StagedRows Stage(int64_t floats) {
    const StagedRows rows{staging(), StagedStride(floats), args_.m};
    Tabulate(staged_rows_, rows.data, rows.stride);
    return rows;
  }

  // Gives each row of the slice to the tile that is fastest for it.
  void SortRows(const IndirectRows& a, int64_t first_k) {
    batches_[0].rows = batches_[2].rows = 0;
    Batch& dense = batches_[1] = {dense_, a, args_.m};
    SparseRows* const sorted = sweep_.sparse;
    if (sorted != nullptr && a.segments <= SparseRows::kMaxSegments) {
      const SparseTiles sparse = ActiveSparseTiles(args_.is_bf16);
      // Unpaired, both tiles give the same sums, so the choice may depend on the other rows.
      sparse.sort_rows(a, args_.m, args_.sparse_share, args_.pairing.is_used ? 1 : kMostStripShare,
                       *sorted);
      const int64_t least = args_.pairing.is_used || args_.has_finite_b ? 1 : kMinSparseRowsToCheck;
      if (sorted->sparse_count >= least) {
        batches_[0] = {sparse.multiply, a, sorted->sparse_count, sorted->sparse.data()};
        dense = {dense_, sorted->DenseRowsOf(a), sorted->dense_count, sorted->dense.data()};
      }
    }
    if (args_.pairing.is_used && dense.rows > 0) PairRows(first_k);
  }

  // Cuts the dense batch in two.
  void PairRows(int64_t first_k) {
    const Batch dense = batches_[1];
    const PairedTiles paired = ActivePairedTiles();
    StagedRows staged = Stage(paired.row_floats);
    staged.count = dense.rows;
    const int64_t admitted =
        paired.scale_rows(dense.a, args_.pairing.row_weights + first_k, staged, factors_);
    for (int64_t i = 0; dense.places != nullptr && i < dense.rows; ++i) {
      factors_.places[i] = dense.places[factors_.places[i]];
    }
    const int64_t depth = dense.a.segments * dense.a.run;
    batches_[1] = {paired.multiply,
                   {.table = staged_rows_.data(), .run = depth},
                   admitted,
                   admitted < args_.m ? factors_.places : nullptr};
    batches_[2] = {tiles_.multiply,
                   {.table = staged_rows_.data() + admitted, .run = depth},
                   dense.rows - admitted,
                   factors_.places + admitted};
    sweep_.row_scales = factors_.scales;
    sweep_.row_terms = factors_.terms;
  }

  // Slices count words of B here.
  void RunInBf16(const IndirectRows& a) {
    const Bf16Tiles bf16 = ActiveBf16Tiles();
    dense_ = bf16.multiply;
    if (args_.is_a_rounded && depth_ <= kBf16SliceDepth) return Slice(a, 0);
    const DepthSlices slices(1, depth_, kBf16SliceDepth);
    for (int64_t index = 0; index < slices.count(); ++index) {
      const DepthSlice words = slices[index];
      if (args_.is_a_rounded) {
        Slice({.table = a.table, .run = words.run, .offset = a.offset + words.first}, words.first);
        continue;
      }
      bf16.round_rows(a, 2 * words.first, std::min(args_.k, 2 * (words.first + words.run)),
                      Stage(words.run * bf16.floats_per_word));
      Slice({.table = staged_rows_.data(), .run = words.run}, words.first);
    }
  }

  void Slice(const IndirectRows& a, int64_t first_k) {
    const int64_t depth = a.segments * a.run;
    SortRows(a, first_k);
    const bool is_last = first_k + depth == depth_;
    sweep_.activation = is_last ? SplitActivation(args_.activation) : SplitActivation();
    const int64_t width =
        args_.n <= kColumnStep || args_.widen
            ? kColumnStep
            : RoundUpTo(tiles_.block_floats / std::max<int64_t>(depth, 1), kColumnStep);
    for (int64_t column = 0; column < args_.n; column += sweep_.columns) {
      // A last block of one vector would have a slow tile of its own.
      const bool has_more = column + width + kColumnStep / 2 < args_.n;
      sweep_.columns = has_more ? width : args_.n - column;
      if (args_.widen) {
        WidenBlock(first_k, depth, column);
      } else {
        FindBlock(first_k, depth, column);
      }
      SweepBlock(depth, column, first_k == 0);
    }
  }

  void FindBlock(int64_t first_k, int64_t depth, int64_t column) {
    // An empty B may have no address, and the tiles still find their columns in it.
    static constexpr float kEmpty[kPanelColumns] = {};
    const float* b = depth_ == 0 ? kEmpty : args_.packed_b + (first_k * kPanelColumns);
    const float* following =
        first_k + depth == depth_ ? args_.next_packed_b : b + (depth * kPanelColumns);
    const bool has_more = column + sweep_.columns < args_.n;
    sweep_.b = b + (column / kPanelColumns * sweep_.panel_stride);
    PrefetchLater(has_more ? sweep_.b + (sweep_.columns / kPanelColumns * sweep_.panel_stride)
                           : following);
    sweep_.is_next_b_beside = has_more && sweep_.next_b_share > 0;
  }

  void WidenBlock(int64_t first_k, int64_t depth, int64_t column) {
    float* const block = staging() + kStagedFloats;
    sweep_.b = block;
    sweep_.panel_stride = RoundUpTo(depth, 8) * kPanelColumns;
    for (int64_t i = 0; i < DivideUp(sweep_.columns, kPanelColumns); ++i) {
      args_.widen(args_.first_panel + (column / kPanelColumns) + i, first_k, depth,
                  block + (i * sweep_.panel_stride));
    }
    if (args_.stored_b == nullptr) return;
    if (column + sweep_.columns < args_.n) {
      PrefetchStoredLater(first_k, depth, column + sweep_.columns);
    } else if (first_k + depth < depth_) {
      PrefetchStoredLater(first_k + depth, depth, 0);
    }
  }

  void PrefetchStoredLater(int64_t first_k, int64_t depth, int64_t column) {
    const int64_t panel = args_.first_panel + (column / kPanelColumns);
    const int64_t row_bytes = args_.stored_row_bytes;
    const uintptr_t next =
        reinterpret_cast<uintptr_t>(args_.stored_b) + (((panel * depth_) + first_k) * row_bytes);
    // Each run ends within a strip, so they go a little faster than they must.
    constexpr double kHaste = 1.3;
    sweep_.upcoming = {.address = next,
                       .bytes_per_multiply_add = kHaste * static_cast<double>(row_bytes) /
                                                 static_cast<double>(args_.m * kPanelColumns),
                       .run_end = next + (depth * row_bytes),
                       .run = depth * row_bytes,
                       .stride = depth_ * row_bytes};
  }

  void PrefetchLater(const float* next_b) {
    // A lone strip is bound by its own loads already.
    const bool prefetches = next_b != nullptr && next_b != sweep_.b && args_.m > tiles_.rows;
    sweep_.next_b_distance =
        prefetches ? reinterpret_cast<intptr_t>(next_b) - reinterpret_cast<intptr_t>(sweep_.b) : 0;
    sweep_.next_b_share = prefetches ? 1.0 / static_cast<double>(args_.m) : 0;
  }

  void SweepBlock(int64_t depth, int64_t column, bool is_first) {
    sweep_.c = args_.c + column;
    sweep_.bias = is_first && args_.bias != nullptr ? args_.bias + column : nullptr;
    const float* addend = is_first ? args_.residual : args_.c;
    sweep_.addend = addend != nullptr ? addend + column : nullptr;
    sweep_.addend_stride = is_first ? args_.residual_stride : args_.c_stride;
    if (columns_ != nullptr) {
      sweep_.column_scales = columns_ + column;
      sweep_.column_terms = sweep_.column_scales + (args_.pairing.slice_stride / 2);
    }
    for (const Batch& batch : batches_) {
      if (batch.rows == 0) continue;
      sweep_.a = batch.a;
      sweep_.rows = batch.rows;
      sweep_.places = batch.places;
      batch.multiply(sweep_);
      sweep_.next_b_distance += static_cast<int64_t>(
          sweep_.next_b_share *
          static_cast<double>(batch.rows * depth * kPanelColumns * sizeof(float)));
    }
  }

  const GemmArgs& args_;
  const FloatTiles& tiles_;
  int64_t depth_;  // in rows of a panel
  SweepFunction* dense_;
  std::array<Batch, 3> batches_;  // sparse rows, dense ones, and those that pairing refuses
  GemmSweep sweep_;
  const float* columns_ = nullptr;  // the present slice's, of paired weights
  RowTable plain_rows_;
  RowTable staged_rows_;
  RowFactors factors_;
};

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

size_t GemmScratchBytes() {
  return kSweepScratchBytes + ((kStagedFloats + kWidenedFloats) * sizeof(float));
}

float SparseShareOf(const GemmArgs& args) {
  if (args.n < kMinSparseColumns || args.n * args.k / (args.is_bf16 ? 2 : 1) < kMinSparseWeights ||
      (!args.has_finite_b && args.m < kMinRowsToCheckWeights) ||
      ActiveSparseTiles(args.is_bf16).multiply == nullptr) {
    return 0;
  }
  if (args.m < SparseRows::kStripRows) return kSparseShareOfFewRows;
  if (args.is_bf16) return kSparseShareOfWords;
  return args.pairing.is_used ? kSparseShareBesidePaired : kSparseShareBesidePlain;
}

GemmPartition::Grain GemmPartition::GrainFor(const GemmArgs& args) {
  const FloatTiles& tiles = ActiveFloatTiles();
  if (args.pairing.is_used) return {ActivePairedTiles().rows, kMaxRows, /*copies_rows=*/true};
  if (!args.is_bf16) return {tiles.rows, tiles.task_rows};
  const Bf16Tiles bf16 = ActiveBf16Tiles();
  return {bf16.rows, kMaxRows / bf16.floats_per_word, /*copies_rows=*/true};
}

void GemmIndirect(const GemmArgs& args, const IndirectRows& a) {
  const int64_t max_rows = args.is_bf16 ? GemmPartition::GrainFor(args).max_rows : kMaxRows;
  if (args.m == 0) return;
  if (args.m <= max_rows) return BlockedProduct(args).Run(a);
  const GemmPartition partition(args.m, args.n, args.k, 1, GemmPartition::GrainFor(args));
  for (int64_t task = 0; task < partition.tasks(); ++task) {
    GemmArgs part = partition.Narrow(args, task, 0);
    IndirectRows rows = a;
    const int64_t row = partition.Block(task).row;
    if (a.table != nullptr) rows.table += row;
    if (a.table == nullptr) part.a += row * args.a_stride;
    if (task + 1 < partition.tasks()) part.upcoming = {};
    BlockedProduct(part).Run(rows);
  }
}

void GemmEach(const GemmArgs& first, const GemmSeries& series) {
  GemmArgs args = first;
  args.upcoming = first.upcoming.first(first.upcoming.size() / series.count);
  BlockedProduct product(args);
  IndirectRows a = product.PlainRows();
  // The offset of rounded rows counts words.
  const int64_t a_step =
      series.a_step / (args.is_a_rounded ? ActiveBf16Tiles().floats_per_word : 1);
  for (int left = series.count; left > 1; --left) {
    args.next_packed_b = args.packed_b + series.b_step;
    product.Multiply(a);
    a.offset += a_step;
    args.packed_b = args.next_packed_b;
    args.c += series.c_step;
  }
  args.next_packed_b = first.next_packed_b;
  product.Multiply(a);
}

void Gemm(const GemmArgs& args, ThreadPool* pool) {
  if (args.m == 0 || args.n == 0) return;
  // A single row takes as long as reading B, which is like multiplying a few.
  const double work =
      static_cast<double>(std::max<int64_t>(args.m, 4) * args.n) * static_cast<double>(args.k);
  const int threads = ThreadsWorthUsing(pool, work);
  const GemmPartition::Grain grain = GemmPartition::GrainFor(args);
  if (threads == 1 && args.m <= grain.max_rows) return BlockedProduct(args).Run({.run = args.k});
  const GemmPartition partition(args.m, args.n, args.k, threads, grain);
  RunTasks(pool, threads, partition.tasks(), [&](int64_t task, int worker) {
    const GemmBlock block = partition.Block(task);
    if (block.rows == 0 || block.columns == 0) return;
    GemmArgs part = partition.Narrow(args, task, worker);
    part.a += block.row * args.a_stride;
    if (const int64_t left = args.m - block.row - block.rows; left > 0) {
      part.upcoming = {
          part.a + (block.rows * args.a_stride),
          static_cast<size_t>(((std::min(left, block.rows) - 1) * args.a_stride) + args.k)};
    }
    BlockedProduct(part).Run({.run = args.k});
  });
}

}  // namespace openatc
