// Convolution as a matrix product whose rows, one for each output pixel, are lists of pointers
// into the input.
#include "kernels/conv/conv_direct.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/run_table.h"

namespace openatc {
namespace {

// With fewer channels than this, a run covers a whole line of the window.
constexpr int64_t kMinRun = 32;
// So few channels are an image's own, which no Relu has filled with zeros.
constexpr int64_t kMaxImageChannels = 4;
constexpr int64_t kMaxTableEntries = 1 << 14;

struct Runs : WindowRuns {
  Runs(const ConvShape& shape, GemmPartition::Grain tiles)
      : WindowRuns(shape.window, MergesTaps(shape)), grain(tiles) {
    const int64_t fitting = kMaxTableEntries / std::max<int64_t>(count, 1);
    grain.max_rows =
        std::clamp(fitting - (fitting % grain.row_step), grain.row_step, grain.max_rows);
  }

  GemmPartition::Grain grain;
};

size_t TableBytes(const ConvShape& shape, const Runs& runs) {
  return WorkerBytes<RunTable<float>>(shape, runs, runs.grain.max_rows);
}

IndirectRows TabulateRows(std::byte* memory, const ConvShape& shape, const Runs& runs,
                          const float* x, int64_t first_pixel, int64_t pixels) {
  ScratchCursor scratch(memory);
  return RunTable<float>(scratch, shape, runs, runs.grain.max_rows).Fill(x, 0, first_pixel, pixels);
}

bool IsPlainProduct(const ConvShape& shape) {
  return !shape.is_grouped() && shape.window.IsPointwise();
}

// The product of the first group.
GemmArgs ProductOf(ConvAlgorithm algorithm, const ConvShape& shape, const ConvData& data) {
  GemmArgs args{.m = shape.window.batch * shape.window.output_pixels(),
                .n = shape.group_outputs(),
                .k = shape.window.taps() * shape.group_inputs() * (shape.is_x_rounded ? 2 : 1),
                .a = data.x,
                .a_stride = shape.input_channels,
                .packed_b = data.packed_weights,
                .c = data.y,
                .c_stride = shape.output_channels,
                .bias = data.bias,
                .residual = data.residual,
                .residual_stride = shape.output_channels,
                .activation = data.activation,
                .is_bf16 = algorithm == ConvAlgorithm::kDirectBf16,
                .is_a_rounded = shape.is_x_rounded,
                .upcoming = data.upcoming};
  if (algorithm == ConvAlgorithm::kDirectPaired) {
    const PairedShape paired = PairedShapeOf(shape);
    args.pairing = data.packed_weights != nullptr ? PairingOf(paired, data.packed_weights, args.m)
                                                  : GemmArgs::Pairing{.is_used = PairsRows(args.m)};
    args.has_finite_b = true;
  }
  if (shape.input_channels > kMaxImageChannels) args.sparse_share = SparseShareOf(args);
  return args;
}

// For one thread.
size_t StagingBytes(const GemmArgs& product) {
  return product.NeedsScratch() ? GemmScratchBytes() : 0;
}

// Of one group's weights.
int64_t MatrixSize(const ConvShape& shape, bool is_bf16) {
  const int64_t k = shape.window.taps() * shape.group_inputs();
  return is_bf16 ? PackedBf16Size(k, shape.group_outputs()) : PackedSize(k, shape.group_outputs());
}

// Moves the operands of one group's product on to another group.
void AdvanceGroups(const ConvShape& shape, int64_t groups, GemmArgs& args) {
  const int64_t columns = groups * shape.group_outputs();
  args.packed_b += groups * MatrixSize(shape, args.is_bf16);
  args.c += columns;
  if (args.bias != nullptr) args.bias += columns;
  if (args.residual != nullptr) args.residual += columns;
}

class Direct final : public ConvMethod {
 public:
  explicit constexpr Direct(ConvAlgorithm algorithm)
      : algorithm_(algorithm),
        is_bf16_(algorithm == ConvAlgorithm::kDirectBf16),
        is_paired_(algorithm == ConvAlgorithm::kDirectPaired) {}

  bool Supports(const ConvShape& shape) const override {
    return !is_paired_ || (shape.groups == 1 && shape.input_channels >= kMinRun &&
                           shape.input_channels % kPairedStep == 0);
  }

  int64_t PackedSize(const ConvShape& shape) const override {
    return is_paired_ ? PairedShapeOf(shape).size() : shape.groups * MatrixSize(shape, is_bf16_);
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    const int64_t filter = shape.group_inputs() * shape.window.taps();
    const int64_t matrix = MatrixSize(shape, false);
    std::vector<float> plain(is_bf16_ || is_paired_ ? shape.groups * matrix : 0);
    for (int64_t group = 0; group < shape.groups && filter > 0; ++group) {
      PackFilters(weights + (group * shape.group_outputs() * filter), shape.group_outputs(),
                  shape.group_inputs(), shape.window.taps(),
                  (plain.empty() ? packed : plain.data()) + (group * matrix));
    }
    if (is_paired_) PairPanels(PairedShapeOf(shape), plain.data(), packed);
    if (!is_bf16_) return;
    NarrowPanels(plain.data(), filter,
                 shape.groups * RoundUpTo(shape.group_outputs(), kPanelColumns), packed);
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    const GemmArgs product = ProductOf(algorithm_, shape, {});
    const Runs runs(shape, GemmPartition::GrainFor(product));
    return threads *
           (StagingBytes(product) + (IsPlainProduct(shape) ? 0 : TableBytes(shape, runs)));
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    GemmArgs product = ProductOf(algorithm_, shape, data);
    if (product.NeedsScratch()) product.scratch = data.scratch;
    if (IsPlainProduct(shape)) return Gemm(product, pool);

    const Runs runs(shape, GemmPartition::GrainFor(product));
    std::byte* tables =
        data.scratch + ((pool != nullptr ? pool->size() : 1) * StagingBytes(product));
    const size_t worker_bytes = TableBytes(shape, runs);
    const int threads = ThreadsWorthUsing(pool, shape.multiply_adds());
    const GemmPartition partition(product.m, product.n, product.k, threads, runs.grain);
    // Groups share a table, so they part only where that is the one way to use the threads.
    const int64_t bands =
        partition.tasks() < threads ? std::min<int64_t>(threads, shape.groups) : 1;
    RunTasks(pool, threads, partition.tasks() * bands, [&](int64_t task, int worker) {
      const GemmBlock block = partition.Block(task / bands);
      IndirectRows rows = TabulateRows(tables + (worker * worker_bytes), shape, runs, data.x,
                                       block.row, block.rows);
      const std::span upcoming = InputAfter(shape, data, {block.row, block.row + block.rows},
                                            product.m, shape.window.axes[0].kernel);
      const size_t share = upcoming.size() / shape.groups;
      const int64_t end = shape.groups * (task % bands + 1) / bands;
      for (int64_t group = shape.groups * (task % bands) / bands; group < end; ++group) {
        GemmArgs part = partition.Narrow(product, task / bands, worker);
        AdvanceGroups(shape, group, part);
        part.upcoming = upcoming.subspan(group * share, share);
        rows.offset = group * shape.group_inputs();
        GemmIndirect(part, rows);
      }
    });
  }

 private:
  ConvAlgorithm algorithm_;
  bool is_bf16_;
  bool is_paired_;
};

}  // namespace

void PackFilters(const float* weights, int64_t outputs, int64_t inputs, int64_t taps,
                 float* packed) {
  for (int64_t column = 0; column < outputs; column += kPanelColumns) {
    for (int64_t tap = 0; tap < taps; ++tap, packed += inputs * kPanelColumns) {
      PackB({weights + (column * inputs * taps) + tap, inputs,
             std::min(kPanelColumns, outputs - column), taps, inputs * taps},
            packed);
    }
  }
}

bool MergesTaps(const ConvShape& shape) {
  return !shape.is_grouped() && shape.window.last().dilation == 1 && shape.input_channels < kMinRun;
}

PairedShape PairedShapeOf(const ConvShape& shape) {
  return {shape.window.taps() * shape.input_channels, shape.output_channels, shape.input_channels};
}

std::span<const float> InputAfter(const ConvShape& shape, const ConvData& data, IndexRange part,
                                  int64_t whole, int64_t lines_read) {
  const SlidingWindow& window = shape.window;
  const int64_t size = window.batch * window.input_pixels() * shape.input_channels;
  if (part.end == whole || size == 0) return data.upcoming;
  const double each = static_cast<double>(size) / static_cast<double>(whole);
  const double line =
      static_cast<double>(size) / static_cast<double>(window.batch * window.axes[0].input);
  const double lead =
      line * static_cast<double>((lines_read * window.axes[0].dilation) - window.axes[0].pad_begin);
  const auto at = [&](int64_t index) {
    return static_cast<int64_t>(
        std::clamp((each * static_cast<double>(index)) + lead, 0.0, static_cast<double>(size)));
  };
  return {data.x + at(part.end), data.x + at(part.end + part.size())};
}

void ConvolvePixels(ConvAlgorithm algorithm, const ConvShape& shape, const ConvData& data,
                    IndexRange pixels) {
  GemmArgs product = ProductOf(algorithm, shape, data);
  product.scratch = data.scratch;
  const int64_t whole = product.m;
  const size_t staging = StagingBytes(product);
  product.upcoming = InputAfter(shape, data, pixels, whole, shape.window.axes[0].kernel - 1);
  if (IsPlainProduct(shape)) {
    product.m = pixels.size();
    product.a += pixels.begin * product.a_stride;
    return Gemm(product);
  }
  const Runs runs(shape, GemmPartition::GrainFor(product));
  for (int64_t first = pixels.begin; first < pixels.end; first += product.m) {
    product.m = std::min(runs.grain.max_rows, pixels.end - first);
    GemmIndirect(product,
                 TabulateRows(data.scratch + staging, shape, runs, data.x, first, product.m));
    product.c += product.m * product.c_stride;
    product.upcoming = {};
  }
}

const ConvMethod& DirectMethod(ConvAlgorithm algorithm) {
  static constexpr Direct kPlain(ConvAlgorithm::kDirect);
  static constexpr Direct kBf16(ConvAlgorithm::kDirectBf16);
  static constexpr Direct kPaired(ConvAlgorithm::kDirectPaired);
  if (algorithm == ConvAlgorithm::kDirect) return kPlain;
  return algorithm == ConvAlgorithm::kDirectBf16 ? kBf16 : kPaired;
}

}  // namespace openatc
