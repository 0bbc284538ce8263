#include "kernels/conv/conv_block.h"

#include <algorithm>
#include <cstdint>

#include "kernels/conv/chunked_block.h"
#include "kernels/conv/conv_direct.h"
#include "kernels/conv/conv_methods.h"
#include "kernels/conv/depthwise.h"

namespace openatc {
namespace {

struct Limits {
  double least_expanded_bytes;
  size_t most_weight_bytes;  // of the expansion
};
// A smaller expanded image stays in L2 anyway. Larger weights would leave it between strips.
constexpr Limits kStripLimits = {512 << 10, 96 << 10};
// Chunks spare L2 too. Beyond these, the general product's tiles gain more.
constexpr Limits kChunkLimits = {256 << 10, 240 << 10};
// The output pixels of a strip: enough for a few full register tiles.
constexpr int64_t kStripPixels = 48;
// Neighbouring tasks both expand the rows between them, so tasks are few.
constexpr int64_t kMinTaskLines = 14;
constexpr int64_t kMaxTasksPerThread = 4;

// One thread's scratch. Expanded row r of the present image lies in slot r % ring_rows_.
class StripWorker {
 public:
  StripWorker(ScratchCursor& scratch, const ConvBlockShape& shape)
      : shape_(shape),
        rows_(shape.depthwise.window.axes[0]),
        line_(scratch, shape.depthwise),
        strip_rows_(std::min(rows_.output, RoundUpTo(DivideUp(kStripPixels, line_.axis.output),
                                                     DepthwiseLines::kMaxLines))),
        ring_rows_(std::min(rows_.input, RowsEnd(strip_rows_) - rows_.InputAt(0, 0))),
        ring_(scratch.Take<float>(ring_rows_ * line_.axis.input * line_.inputs)),
        strip_(scratch.Take<float>(shape.project ? strip_rows_ * output_line_floats() : 0)),
        product_scratch_(scratch.Take<std::byte>(
            std::max(ConvScratchBytes(shape.expand_algorithm, shape.expand, 1),
                     IsBf16(shape.project_algorithm) ? GemmScratchBytes() : 0))) {}

  // Some output rows of one image.
  void Run(const ConvBlockData& data, int64_t image, IndexRange rows) {
    line_.Start(data.depthwise.packed_weights, data.depthwise.bias, data.depthwise.activation);
    int64_t expanded_end = 0;
    for (int64_t first = rows.begin; first < rows.end; first += strip_rows_) {
      const int64_t end = std::min(rows.end, first + strip_rows_);
      const int64_t expand_from = std::max(expanded_end, rows_.InputAt(first, 0));
      expanded_end = std::clamp<int64_t>(RowsEnd(end), 0, rows_.input);
      Expand(data, image, {expand_from, expanded_end});

      const int64_t first_line = (image * rows_.output) + first;
      float* filtered = shape_.project ? strip_ : data.y + (first_line * output_line_floats());
      line_.Run(
          {first_line, first_line + end - first}, {0, line_.axis.output},
          [&](int64_t line) { return Slot(line - (image * rows_.input)); }, filtered);
      if (!shape_.project) continue;
      const int64_t width = line_.axis.output;
      GemmArgs product =
          ProjectionOf(shape_, data, {first_line * width, (first_line + end - first) * width});
      product.a = strip_;
      product.a_stride = line_.outputs;
      product.scratch = product_scratch_;
      Gemm(product);
    }
  }

 private:
  int64_t output_line_floats() const { return line_.axis.output * line_.outputs; }
  // Past the last expanded row that the output rows before `end` read.
  int64_t RowsEnd(int64_t end) const { return rows_.InputAt(end - 1, rows_.kernel - 1) + 1; }
  float* Slot(int64_t row) const {
    return ring_ + (row % ring_rows_ * line_.axis.input * line_.inputs);
  }

  void Expand(const ConvBlockData& data, int64_t image, IndexRange rows) const {
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t count = std::min(rows.end - row, ring_rows_ - (row % ring_rows_));
      const int64_t pixel = ((image * rows_.input) + row) * line_.axis.input;
      ConvolvePixels(shape_.expand_algorithm, shape_.expand,
                     {.x = data.x,
                      .packed_weights = data.expand.packed_weights,
                      .bias = data.expand.bias,
                      .activation = data.expand.activation,
                      .y = Slot(row),
                      .scratch = product_scratch_},
                     {pixel, pixel + (count * line_.axis.input)});
      row += count;
    }
  }

  const ConvBlockShape& shape_;
  WindowAxis rows_;
  DepthwiseLines line_;
  int64_t strip_rows_;
  int64_t ring_rows_;
  float* ring_;
  float* strip_;
  std::byte* product_scratch_;
};

template <typename Worker>
void RunWorkers(const ConvBlockShape& shape, const ConvBlockData& data, ThreadPool* pool) {
  const int64_t height = shape.depthwise.window.axes[0].output;
  const int64_t lines = shape.depthwise.window.output_lines();
  const int threads =
      ThreadsWorthUsing(pool, shape.expand.multiply_adds() + shape.depthwise.multiply_adds());
  const int64_t per_thread =
      std::clamp<int64_t>(lines / (threads * kMinTaskLines), 1, kMaxTasksPerThread);
  const int64_t tasks = threads == 1 ? 1 : std::min(lines, threads * per_thread);
  const size_t worker_bytes = WorkerBytes<Worker>(shape);
  RunTasks(pool, threads, tasks, [&](int64_t task, int index) {
    ScratchCursor scratch(data.scratch + (index * worker_bytes));
    Worker worker(scratch, shape);
    const int64_t end = lines * (task + 1) / tasks;
    for (int64_t line = lines * task / tasks; line < end;) {
      const int64_t row = line % height;
      const int64_t count = std::min(height - row, end - line);
      worker.Run(data, line / height, {row, row + count});
      line += count;
    }
  });
}

}  // namespace

GemmArgs ProjectionOf(const ConvBlockShape& shape, const ConvBlockData& data, IndexRange pixels) {
  const int64_t outputs = shape.project ? shape.project->output_channels : 0;
  return {.m = pixels.size(),
          .n = outputs,
          .k = shape.depthwise.output_channels,
          .packed_b = data.project.packed_weights,
          .c = data.y + (pixels.begin * outputs),
          .c_stride = outputs,
          .bias = data.project.bias,
          .residual = data.residual != nullptr ? data.residual + (pixels.begin * outputs) : nullptr,
          .residual_stride = outputs,
          .activation = data.project.activation,
          .is_bf16 = IsBf16(shape.project_algorithm)};
}

bool ConvBlockPays(const ConvShape& expand, const ConvShape& depthwise) {
  const Limits limits = ChunkWorker::Suits(expand, depthwise) ? kChunkLimits : kStripLimits;
  const double expanded = static_cast<double>(expand.window.batch * expand.window.output_pixels()) *
                          static_cast<double>(expand.output_channels);
  return expanded * sizeof(float) >= limits.least_expanded_bytes &&
         PackedConvSize(ConvAlgorithm::kDirect, expand) * sizeof(float) <= limits.most_weight_bytes;
}

size_t ConvBlockScratchBytes(const ConvBlockShape& shape, int threads) {
  return threads * (ChunkWorker::Supports(shape) ? WorkerBytes<ChunkWorker>(shape)
                                                 : WorkerBytes<StripWorker>(shape));
}

void ConvolveBlock(const ConvBlockShape& shape, const ConvBlockData& data, ThreadPool* pool) {
  (ChunkWorker::Supports(shape) ? RunWorkers<ChunkWorker> : RunWorkers<StripWorker>)(shape, data,
                                                                                     pool);
}

}  // namespace openatc
