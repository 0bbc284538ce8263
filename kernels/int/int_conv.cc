// A dense integer convolution is a matrix product for each group, whose rows are output pixels.
#include "kernels/int/int_conv.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>
#include <numeric>
#include <tuple>
#include <vector>

#include "kernels/conv/run_table.h"
#include "kernels/int/int_conv_parts.h"
#include "kernels/int/int_winograd.h"

namespace openatc {
namespace {

// The rows that a worker gathers stay in L2, next to the weights that pass over them.
constexpr int64_t kMaxGatheredBytes = 256 << 10;
// A tap of fewer inputs is cheaper to gather than to point at.
constexpr int64_t kMinTabulatedInputs = 32;

int64_t DepthOf(const ConvShape& shape) { return shape.window.taps() * shape.group_inputs(); }

int64_t GroupBytes(const ConvShape& shape) {
  return PackedIntSize(DepthOf(shape), shape.group_outputs());
}

int64_t ProductBytes(const ConvShape& shape) {
  const int64_t rows = shape.window.batch * shape.window.output_pixels();
  return std::max(IntGemmScratchBytes(rows, DepthOf(shape)),
                  FusedProductBytes(std::min(rows, GemmPartition::kMaxRows), DepthOf(shape),
                                    shape.window.taps()));
}

// Where the rows of the product come from.
struct RowLayout {
  explicit RowLayout(const ConvShape& shape)
      : depth(DepthOf(shape)),
        is_in_place(shape.window.IsPointwise() && depth % kIntStep == 0),
        stride(is_in_place ? shape.input_channels : RoundUpTo(depth, kIntStep)),
        product_bytes(ProductBytes(shape)) {
    if (is_in_place) return;
    // Rows a large power of two apart would share a set of the cache.
    if (stride % 1024 == 0) stride += kCacheLine;
    const int64_t step = IntGrain().row_step;
    max_rows =
        std::clamp(kMaxGatheredBytes / stride / step * step, 4 * step, GemmPartition::kMaxRows);
    gathered_bytes = RoundUpTo(max_rows * stride, kCacheLine);
    may_tabulate =
        shape.group_inputs() >= kMinTabulatedInputs && shape.group_inputs() % kIntStep == 0;
    if (!may_tabulate) return;
    gathered_bytes = std::max<int64_t>(
        gathered_bytes, WorkerBytes<RunTable<uint8_t>>(
                            shape, WindowRuns(shape.window, /*merges=*/false), max_rows));
  }

  int64_t depth;
  bool is_in_place;
  int64_t stride;
  int64_t product_bytes;
  int64_t max_rows = GemmPartition::kMaxRows;
  int64_t gathered_bytes = 0;  // or those of a table in their place
  bool may_tabulate = false;
};

// The start of a worker's scratch. Its next task often has the same rows.
struct alignas(kCacheLine) WorkerRows {
  uint8_t* gathered() { return reinterpret_cast<uint8_t*>(this + 1); }

  int64_t group = -1;
  int64_t first_row = -1;
  uint32_t sums[GemmPartition::kMaxRows];
};

int64_t BytesOfWorker(const RowLayout& layout) {
  return static_cast<int64_t>(sizeof(WorkerRows)) + layout.gathered_bytes + layout.product_bytes;
}

// Writes the window of each pixel as a row [tap][input].
class Gatherer {
 public:
  Gatherer(const ConvShape& shape, const IntConvData& data, int64_t stride)
      : window_(shape.window),
        axis_(window_.last()),
        channels_(shape.input_channels),
        inputs_(shape.group_inputs()),
        run_(axis_.kernel * inputs_),
        stride_(stride),
        padding_(data.padding),
        joins_taps_(shape.groups == 1 && axis_.dilation == 1),
        interior_(StepsInside(-axis_.pad_begin, axis_.stride, axis_.output,
                              axis_.input - ((axis_.kernel - 1) * axis_.dilation))) {}

  // `x` points at the group's first channel.
  void Gather(const uint8_t* x, int64_t pixel, int64_t count, uint8_t* rows) const {
    const int64_t kernel_lines = window_.kernel_lines();
    // The bytes that fill the last step count for nothing, but the product is fastest on small
    // ones.
    const int64_t depth = kernel_lines * run_;
    for (int64_t j = 0; depth % kIntStep != 0 && j < count; ++j) {
      std::memset(rows + (j * stride_) + (depth / kIntStep * kIntStep), 0, kIntStep);
    }
    int64_t line = pixel / axis_.output;
    for (int64_t begin = pixel % axis_.output; count > 0; begin = 0, ++line) {
      const IndexRange part{begin, std::min(axis_.output, begin + count)};
      for (int64_t i = 0; i < kernel_lines; ++i) {
        const int64_t input = window_.InputLine(line, i);
        if (input >= 0) {
          GatherLine(x + (input * axis_.input * channels_), part, rows + (i * run_));
          continue;
        }
        for (int64_t j = 0; j < part.size(); ++j) {
          std::memset(rows + (i * run_) + (j * stride_), padding_, run_);
        }
      }
      rows += part.size() * stride_;
      count -= part.size();
    }
  }

 private:
  void GatherLine(const uint8_t* line, IndexRange part, uint8_t* rows) const {
    const int64_t begin = std::clamp(interior_.begin, part.begin, part.end);
    const int64_t end = std::clamp(interior_.end, begin, part.end);
    const auto row_of = [&](int64_t at) { return rows + ((at - part.begin) * stride_); };
    const auto gather_edge = [&](int64_t at) {
      std::memset(row_of(at), padding_, run_);
      CopyTaps(line, {at, at + 1}, axis_.TapsInside(at), row_of(at));
    };
    for (int64_t at = part.begin; at < begin; ++at) gather_edge(at);
    if (begin < end) CopyTaps(line, {begin, end}, {0, axis_.kernel}, row_of(begin));
    for (int64_t at = end; at < part.end; ++at) gather_edge(at);
  }

  void CopyTaps(const uint8_t* line, IndexRange pixels, IndexRange taps, uint8_t* rows) const {
    const int64_t joined = joins_taps_ ? taps.size() : 1;
    for (int64_t tap = taps.begin; tap < taps.end; tap += joined) {
      CopyRuns(line + (axis_.InputAt(pixels.begin, tap) * channels_), axis_.stride * channels_,
               rows + (tap * inputs_), stride_, joined * inputs_, pixels.size());
    }
  }

  const SlidingWindow& window_;
  const WindowAxis& axis_;
  int64_t channels_;
  int64_t inputs_;
  int64_t run_;
  int64_t stride_;
  uint8_t padding_;
  bool joins_taps_;
  IndexRange interior_;  // the pixels of a line that see no padding
};

class DenseConv {
 public:
  DenseConv(const ConvShape& shape, const IntConvData& data)
      : shape_(shape),
        data_(data),
        layout_(shape),
        gatherer_(shape, data, layout_.stride),
        finish_(SelectFinisher(data.epilogue)),
        product_{.m = shape.window.batch * shape.window.output_pixels(),
                 .n = shape.group_outputs(),
                 .k = layout_.depth,
                 .a_stride = layout_.stride} {}

  void Run(ThreadPool* pool) const {
    // Bytes multiply twice as fast as floats.
    const int threads = ThreadsWorthUsing(pool, shape_.multiply_adds() / 2);
    for (int i = 0; i < (threads > 1 ? pool->size() : 1); ++i) new (&RowsOf(i)) WorkerRows;
    const GemmPartition partition = Partition(shape_.groups >= threads ? 1 : threads);
    const int64_t blocks = partition.tasks();
    RunTasks(pool, threads, shape_.groups * blocks, [&](int64_t task, int worker) {
      RunBlock(task / blocks, partition.Block(task % blocks), RowsOf(worker));
    });
  }

 private:
  GemmPartition Partition(int threads) const {
    const auto [m, n, k] = std::tuple(product_.m, product_.n, product_.k);
    const int64_t row_blocks = DivideUp(m, layout_.max_rows);
    const int64_t step = IntGrain().row_step;
    if (layout_.is_in_place || m >= n || row_blocks < threads) {
      return {m, n, k, threads, {step, layout_.max_rows}};
    }
    // Tasks that share out the columns too would each gather their rows again.
    return {m, n, k, 1, {step, RoundUpTo(DivideUp(m, RoundUpTo(row_blocks, threads)), step)}};
  }

  WorkerRows& RowsOf(int worker) const {
    return *reinterpret_cast<WorkerRows*>(data_.scratch + (worker * BytesOfWorker(layout_)));
  }

  void RunBlock(int64_t group, const GemmBlock& block, WorkerRows& rows) const {
    if (block.rows == 0 || block.columns == 0) return;
    const uint8_t* x = data_.x + (group * shape_.group_inputs());
    IntGemmArgs args = product_;
    args.a = layout_.is_in_place ? x + (block.row * layout_.stride) : rows.gathered();
    args.packed_b = data_.packed_weights + (group > 0 ? group * GroupBytes(shape_) : 0);
    args.scratch = reinterpret_cast<std::byte*>(rows.gathered() + layout_.gathered_bytes);
    FusedIntProduct* const fused = data_.weight_zero_points == nullptr
                                       ? SelectFusedProduct(data_.epilogue, block.rows)
                                       : nullptr;
    const int64_t first_channel = group * product_.n;
    if (fused != nullptr && layout_.may_tabulate) {
      return fused(args, Tabulate(group, block, rows), block, data_.epilogue, first_channel,
                   shape_.output_channels);
    }
    if (rows.group != group || rows.first_row != block.row) {
      rows.group = group;
      rows.first_row = block.row;
      if (!layout_.is_in_place) gatherer_.Gather(x, block.row, block.rows, rows.gathered());
      for (int64_t i = 0; data_.weight_zero_points != nullptr && i < block.rows; ++i) {
        const uint8_t* row = args.a + (i * args.a_stride);
        rows.sums[i] = std::accumulate(row, row + args.k, uint32_t{0});
      }
    }
    if (fused != nullptr) {
      return fused(args, {}, block, data_.epilogue, first_channel, shape_.output_channels);
    }
    IntGemmPart(args, block, [&](IntSums sums) {
      sums.block.column += first_channel;
      if (data_.weight_zero_points == nullptr) {
        return finish_(data_.epilogue, shape_.output_channels, sums);
      }
      CentreAndFinish(sums, rows.sums + (sums.block.row - block.row));
    });
  }

  ByteRuns Tabulate(int64_t group, const GemmBlock& block, WorkerRows& rows) const {
    rows.first_row = -1;
    ScratchCursor scratch(reinterpret_cast<std::byte*>(rows.gathered()));
    const WindowRuns runs(shape_.window, /*merges=*/false);
    RunTable<uint8_t> table(scratch, shape_, runs, layout_.max_rows);
    ByteRuns tabulated = table.Fill(data_.x, data_.padding, block.row, block.rows);
    tabulated.offset = group * shape_.group_inputs();
    return tabulated;
  }

  void CentreAndFinish(const IntSums& sums, const uint32_t* row_sums) const {
    alignas(kCacheLine) int32_t centred[IntSums::kMaxRows * IntSums::kStride];
    const int32_t* zero_points = data_.weight_zero_points + sums.block.column;
    for (int64_t row = 0; row < sums.block.rows; ++row) {
      const int64_t first = row * IntSums::kStride;
      for (int64_t i = 0; i < sums.block.columns; ++i) {
        centred[first + i] =
            static_cast<int32_t>(sums.data[first + i] - (row_sums[row] * zero_points[i]));
      }
    }
    finish_(data_.epilogue, shape_.output_channels, {sums.block, centred});
  }

  const ConvShape& shape_;
  const IntConvData& data_;
  RowLayout layout_;
  Gatherer gatherer_;
  IntConvFinisher* finish_;
  IntGemmArgs product_;
};

void PackDense(const ConvShape& shape, const int8_t* weights, int8_t* packed) {
  const int64_t taps = shape.window.taps();
  const int64_t inputs = shape.group_inputs();
  const int64_t depth = DepthOf(shape);
  std::vector<int8_t> columns(shape.group_outputs() * depth);
  for (int64_t group = 0; group < shape.groups; ++group) {
    for (int64_t first = 0; first < std::ssize(columns); first += depth) {
      for (int64_t input = 0; input < inputs; ++input) {
        for (int64_t tap = 0; tap < taps; ++tap)
          columns[first + (tap * inputs) + input] = *weights++;
      }
    }
    const IntMatrix matrix{.data = columns.data(),
                           .k = depth,
                           .n = shape.group_outputs(),
                           .k_stride = 1,
                           .n_stride = depth};
    PackInts(matrix, packed + (group * GroupBytes(shape)), nullptr);
  }
}

}  // namespace

int64_t PackedIntConvSize(const ConvShape& shape) {
  return IsDepthwise(shape) ? PackedIntDepthwiseSize(shape) : shape.groups * GroupBytes(shape);
}

void PackIntConvWeights(const ConvShape& shape, const int8_t* weights, int32_t* zero_points,
                        int8_t* packed, int32_t* weight_sums) {
  const int64_t depth = DepthOf(shape);
  for (int64_t i = 0; i < shape.output_channels; ++i) {
    const int8_t* filter = weights + (i * depth);
    weight_sums[i] =
        static_cast<int32_t>(std::accumulate(filter, filter + depth, -depth * zero_points[i]));
  }
  if (!IsDepthwise(shape)) return PackDense(shape, weights, packed);
  PackIntDepthwise(shape, weights, zero_points, packed);
  std::fill_n(zero_points, shape.output_channels, 0);
}

size_t IntConvScratchBytes(const ConvShape& shape, int threads) {
  if (IsDepthwise(shape)) return IntDepthwiseScratchBytes(shape, threads);
  return std::max<size_t>(threads * BytesOfWorker(RowLayout(shape)),
                          IntWinogradScratchBytes(shape, threads));
}

void ConvolveInts(const ConvShape& shape, const IntConvData& data, ThreadPool* pool) {
  if (IsDepthwise(shape)) return ConvolveIntDepthwise(shape, data, pool);
  if (!ConvolveIntWinograd(shape, data, pool)) DenseConv(shape, data).Run(pool);
}

}  // namespace openatc
