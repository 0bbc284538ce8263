// Convolution as a matrix product whose rows, one for each output pixel, are lists of pointers
// into the input.
#include "kernels/conv/conv_direct.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/conv/conv_methods.h"

namespace openatc {
namespace {

// With fewer channels than this, a run covers a whole line of the window.
constexpr int64_t kMinRun = 32;
constexpr int64_t kMaxTableEntries = 1 << 14;

// How the window divides into runs of contiguous input.
struct Runs {
  explicit Runs(const ConvShape& shape) {
    const WindowAxis& axis = shape.window.last();
    const bool merges = shape.groups == 1 && axis.dilation == 1 && shape.input_channels < kMinRun;
    pixels = merges ? axis.kernel : 1;
    per_line = merges ? 1 : axis.kernel;
    count = shape.window.kernel_lines() * per_line;
    max_rows = std::clamp(kMaxTableEntries / std::max<int64_t>(count, 1) / kTileRows * kTileRows,
                          kTileRows, GemmPartition::kMaxRows);
  }

  int64_t pixels;  // in one run
  int64_t per_line;
  int64_t count;
  int64_t max_rows;  // of a task
};

// One thread's table of runs, for a block of output pixels.
class RunTable {
 public:
  RunTable(ScratchCursor& scratch, const ConvShape& shape, const Runs& runs)
      : shape_(shape),
        runs_(runs),
        run_floats_(runs.pixels * shape.input_channels),
        table_(scratch.Take<const float*>(runs.count * runs.max_rows)),
        zeros_(scratch.Take<float>(run_floats_)),
        patches_(
            scratch.Take<float>(runs.pixels > 1 ? runs.count * runs.max_rows * run_floats_ : 0)) {}

  IndirectRows Fill(const float* x, int64_t first_pixel, int64_t pixels) {
    std::fill_n(zeros_, run_floats_, 0.0F);
    const WindowAxis& axis = shape_.window.last();
    for (int64_t row = 0; row < pixels;) {
      const int64_t line = (first_pixel + row) / axis.output;
      const int64_t position = (first_pixel + row) % axis.output;
      const int64_t count = std::min(axis.output - position, pixels - row);
      for (int64_t kernel_line = 0; kernel_line * runs_.per_line < runs_.count; ++kernel_line) {
        const int64_t input_line = shape_.window.InputLine(line, kernel_line);
        for (int64_t tap = 0; tap < runs_.per_line; ++tap) {
          const float** entries = table_ + (((kernel_line * runs_.per_line) + tap) * pixels) + row;
          if (input_line < 0) {
            std::fill_n(entries, count, zeros_);
          } else {
            FillLine(x + (input_line * axis.input * shape_.input_channels),
                     axis.InputAt(position, tap), count, entries);
          }
        }
      }
      row += count;
    }
    return {.table = table_,
            .table_stride = pixels,
            .segments = runs_.count,
            .run = runs_.pixels * shape_.group_inputs()};
  }

 private:
  void FillLine(const float* line, int64_t first, int64_t count, const float** entries) {
    const int64_t stride = shape_.window.last().stride;
    const int64_t channels = shape_.input_channels;
    const IndexRange inside =
        StepsInside(first, stride, count, shape_.window.last().input - runs_.pixels + 1);
    for (int64_t i = 0; i < inside.begin; ++i) entries[i] = PaddedRun(line, first + (i * stride));
    for (int64_t i = inside.begin; i < inside.end; ++i) {
      entries[i] = line + ((first + (i * stride)) * channels);
    }
    for (int64_t i = inside.end; i < count; ++i) entries[i] = PaddedRun(line, first + (i * stride));
  }

  // A run that lies partly or wholly in the padding.
  const float* PaddedRun(const float* line, int64_t first) {
    const IndexRange inside = StepsInside(first, 1, runs_.pixels, shape_.window.last().input);
    if (inside.size() == 0) return zeros_;
    const int64_t channels = shape_.input_channels;
    float* patch = patches_;
    patches_ += run_floats_;
    std::fill_n(patch, run_floats_, 0.0F);
    std::copy_n(line + ((first + inside.begin) * channels), inside.size() * channels,
                patch + (inside.begin * channels));
    return patch;
  }

  const ConvShape& shape_;
  const Runs& runs_;
  int64_t run_floats_;
  const float** table_;
  float* zeros_;
  float* patches_;
};

bool IsPlainProduct(const ConvShape& shape) {
  return shape.groups == 1 && shape.window.IsPointwise();
}

// The product of the first group.
GemmArgs ProductOf(const ConvShape& shape, const ConvData& data, bool is_bf16 = false) {
  return {.m = shape.window.batch * shape.window.output_pixels(),
          .n = shape.group_outputs(),
          .k = shape.window.taps() * shape.group_inputs(),
          .a = data.x,
          .a_stride = shape.input_channels,
          .packed_b = data.packed_weights,
          .c = data.y,
          .c_stride = shape.output_channels,
          .bias = data.bias,
          .residual = data.residual,
          .residual_stride = shape.output_channels,
          .activation = data.activation,
          .is_bf16 = is_bf16};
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
  explicit constexpr Direct(bool is_bf16) : is_bf16_(is_bf16) {}

  bool Supports(const ConvShape& /*shape*/) const override { return true; }

  int64_t PackedSize(const ConvShape& shape) const override {
    return shape.groups * MatrixSize(shape, is_bf16_);
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    const int64_t taps = shape.window.taps();
    const int64_t filter = shape.group_inputs() * taps;
    std::vector<float> wide(is_bf16_ ? shape.groups * MatrixSize(shape, false) : 0);
    PackFilter(
        {weights, shape.group_outputs() * filter, taps, filter, [](int64_t tap) { return tap; }},
        shape.groups, taps, shape.group_inputs(), shape.group_outputs(),
        is_bf16_ ? wide.data() : packed);
    if (!is_bf16_) return;
    NarrowPanels(wide.data(), filter,
                 shape.groups * RoundUpTo(shape.group_outputs(), kPanelColumns), packed);
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    return IsPlainProduct(shape) ? 0 : threads * WorkerBytes<RunTable>(shape, Runs(shape));
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    const GemmArgs product = ProductOf(shape, data, is_bf16_);
    if (IsPlainProduct(shape)) return Gemm(product, pool);

    const Runs runs(shape);
    const size_t worker_bytes = WorkerBytes<RunTable>(shape, runs);
    const int threads = ThreadsWorthUsing(pool, shape.multiply_adds());
    const GemmPartition partition(product.m, product.n, product.k, threads, runs.max_rows);
    // Groups share a table, so they part only where that is the one way to use the threads.
    const int64_t bands =
        partition.tasks() < threads ? std::min<int64_t>(threads, shape.groups) : 1;
    RunTasks(pool, threads, partition.tasks() * bands, [&](int64_t task, int worker) {
      ScratchCursor scratch(data.scratch + (worker * worker_bytes));
      const GemmBlock block = partition.Block(task / bands);
      IndirectRows rows = RunTable(scratch, shape, runs).Fill(data.x, block.row, block.rows);
      const int64_t end = shape.groups * (task % bands + 1) / bands;
      for (int64_t group = shape.groups * (task % bands) / bands; group < end; ++group) {
        GemmArgs part = partition.Narrow(product, task / bands);
        AdvanceGroups(shape, group, part);
        rows.offset = group * shape.group_inputs();
        GemmIndirect(part, rows);
      }
    });
  }

 private:
  bool is_bf16_;
};

}  // namespace

void PackFilter(const StridedFilter& filter, int64_t groups, int64_t taps, int64_t inputs,
                int64_t outputs, float* packed) {
  if (inputs == 0) return;  // the filter may then have no address
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t column = 0; column < outputs; column += kPanelColumns) {
      const float* first =
          filter.data + (group * filter.group_stride) + (column * filter.output_stride);
      for (int64_t tap = 0; tap < taps; ++tap, packed += inputs * kPanelColumns) {
        PackB({first + filter.tap_offset(tap), inputs, std::min(kPanelColumns, outputs - column),
               filter.input_stride, filter.output_stride},
              packed);
      }
    }
  }
}

void ConvolvePixels(const ConvShape& shape, const ConvData& data, IndexRange pixels) {
  GemmArgs product = ProductOf(shape, data);
  if (IsPlainProduct(shape)) {
    product.m = pixels.size();
    product.a += pixels.begin * product.a_stride;
    return Gemm(product);
  }
  const Runs runs(shape);
  for (int64_t first = pixels.begin; first < pixels.end; first += product.m) {
    product.m = std::min(runs.max_rows, pixels.end - first);
    ScratchCursor scratch(data.scratch);
    GemmIndirect(product, RunTable(scratch, shape, runs).Fill(data.x, first, product.m));
    product.c += product.m * product.c_stride;
  }
}

const ConvMethod& DirectMethod() {
  static constexpr Direct kMethod(/*is_bf16=*/false);
  return kMethod;
}

const ConvMethod& DirectBf16Method() {
  static constexpr Direct kMethod(/*is_bf16=*/true);
  return kMethod;
}

}  // namespace openatc
