// Depthwise convolutions, and those in narrow groups.
#include "kernels/conv/depthwise.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace openatc {
namespace {

constexpr int64_t kTasksPerThread = 4;
// A depthwise multiply-add takes about as long as two of a matrix product.
constexpr double kRelativeCost = 2;
// So a group never straddles two vectors of AVX2.
constexpr int64_t kMaxGroupOutputs = 8;
constexpr int64_t kMinPrefetchedFloats = 512 << 10;

class Depthwise final : public ConvMethod {
 public:
  explicit constexpr Depthwise(bool has_groups) : has_groups_(has_groups) {}

  bool Supports(const ConvShape& shape) const override {
    const int64_t outputs = shape.group_outputs();
    return shape.groups > 1 && shape.group_inputs() > 0 && shape.group_inputs() <= outputs &&
           std::has_single_bit<uint64_t>(outputs) && outputs <= kMaxGroupOutputs &&
           has_groups_ == (outputs > 1);
  }

  int64_t PackedSize(const ConvShape& shape) const override {
    return openatc::PackedSize(shape.window.taps() * shape.group_inputs(), shape.output_channels);
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    PackFilters(weights, shape.output_channels, shape.group_inputs(), shape.window.taps(), packed);
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    return threads * WorkerBytes<DepthwiseLines>(shape);
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    const SlidingWindow& window = shape.window;
    const int64_t lines = window.output_lines();
    const int64_t width = window.last().output;
    const int threads = ThreadsWorthUsing(pool, kRelativeCost * shape.multiply_adds());
    const int64_t wanted = threads == 1 ? 1 : threads * kTasksPerThread;
    // Tasks take pairs of whole lines, or parts of the lines where those are few.
    const int64_t pairs = DivideUp(lines, DepthwiseLines::kMaxLines);
    const int64_t blocks = DivideUp(width, kDepthwisePixels);
    const int64_t parts = pairs < threads ? std::min(blocks, wanted) : 1;
    const int64_t bands = std::min(pairs, wanted);
    const size_t worker_bytes = WorkerBytes<DepthwiseLines>(shape);
    const auto locate = [&](int64_t line) {
      return data.x + (line * window.last().input * shape.input_channels);
    };
    RunTasks(pool, threads, bands * parts, [&](int64_t task, int worker) {
      ScratchCursor scratch(data.scratch + (worker * worker_bytes));
      DepthwiseLines kernel(scratch, shape);
      kernel.Start(data.packed_weights, data.bias, data.activation);
      kernel.prefetches =
          window.axes.size() > 1 &&
          window.batch * window.input_pixels() * shape.input_channels >= kMinPrefetchedFloats;
      const auto line_at = [&](int64_t band) {
        return std::min(lines, pairs * band / bands * DepthwiseLines::kMaxLines);
      };
      const auto position_at = [&](int64_t part) {
        return std::min(width, blocks * part / parts * kDepthwisePixels);
      };
      const int64_t first = line_at(task / parts);
      kernel.Run({first, line_at((task / parts) + 1)},
                 {position_at(task % parts), position_at((task % parts) + 1)}, locate,
                 data.y + (first * width * shape.output_channels));
    });
  }

 private:
  bool has_groups_;
};

// The input lines of one output line, in rising order.
class LineCursor {
 public:
  static constexpr int64_t kEnd = INT64_MAX;

  LineCursor(const SlidingWindow& window, const WindowAxis& rows, int64_t output_line,
             int64_t kernel_lines)
      : window_(window),
        rows_(rows),
        output_line_(output_line),
        kernel_lines_(kernel_lines),
        taps_(rows.TapsInside(output_line % rows.output)) {
    EnterSheet(0);
  }

  int64_t input_line() const { return input_line_; }
  int64_t kernel_line() const { return sheet_start_ + tap_; }
  void Advance() {
    input_line_ += rows_.dilation;
    if (++tap_ == taps_.end) EnterSheet(sheet_start_ + rows_.kernel);
  }

 private:
  // A sheet is the window's lines at one tap of the axes before the last two.
  void EnterSheet(int64_t start) {
    tap_ = taps_.begin;
    for (sheet_start_ = start; taps_.size() > 0 && sheet_start_ < kernel_lines_;
         sheet_start_ += rows_.kernel) {
      input_line_ = window_.InputLine(output_line_, kernel_line());
      if (input_line_ >= 0) return;
    }
    input_line_ = kEnd;
  }

  const SlidingWindow& window_;
  const WindowAxis& rows_;
  int64_t output_line_;
  int64_t kernel_lines_;
  IndexRange taps_;  // those of `rows_` that are inside the input
  int64_t sheet_start_ = 0;
  int64_t tap_ = 0;
  int64_t input_line_ = 0;
};

}  // namespace

DepthwiseLines::DepthwiseLines(ScratchCursor& scratch, const ConvShape& shape)
    : window(shape.window),
      axis(window.last()),
      inputs(shape.input_channels),
      outputs(shape.output_channels),
      group_inputs(shape.group_inputs()),
      group_outputs(shape.group_outputs()),
      terms(window.taps() * group_inputs),
      tiles(SelectDepthwiseTiles(axis, group_outputs > 1)),
      pieces(scratch.Take<Piece>(kMaxLines * window.taps())) {}

void DepthwiseLines::Start(const float* packed_weights, const float* channel_bias,
                           const Activation& whole) {
  weights = packed_weights;
  bias = channel_bias;
  activation = SplitActivation(whole);
}

void DepthwiseLines::Run(IndexRange lines, IndexRange positions,
                         FunctionRef<const float*(int64_t input_line)> locate, float* y) {
  const int64_t kernel_lines = window.kernel_lines();
  const WindowAxis rows = window.BeforeLast(1);
  const int64_t tap_floats = group_inputs * kPanelColumns;
  for (int64_t line = lines.begin; line < lines.end; line += line_count) {
    line_count = std::min(tiles.lines, lines.end - line);
    LineCursor upper(window, rows, line, kernel_lines);
    LineCursor lower(window, rows, line + 1, line_count > 1 ? kernel_lines : 0);
    Piece* piece = pieces;
    for (int64_t input = 0;
         (input = std::min(upper.input_line(), lower.input_line())) != LineCursor::kEnd;) {
      const float* const x = locate(input);
      const auto take = [&](LineCursor& cursor) {
        if (cursor.input_line() != input) return kUnread;
        const int64_t first = cursor.kernel_line() * axis.kernel * tap_floats;
        cursor.Advance();
        return first;
      };
      const int64_t firsts[] = {take(upper), take(lower)};
      for (int64_t tap = 0; tap < axis.kernel; tap += tiles.taps, ++piece) {
        piece->line = x;
        piece->offset = tap * axis.dilation * inputs;
        for (int i = 0; i < kMaxLines; ++i)
          piece->weights[i] = firsts[i] == kUnread ? kUnread : firsts[i] + (tap * tap_floats);
      }
    }
    piece_count = piece - pieces;
    tiles.run(*this, positions, y + ((line - lines.begin) * axis.output * outputs));
  }
}

const ConvMethod& DepthwiseMethod() {
  static constexpr Depthwise kMethod(/*has_groups=*/false);
  return kMethod;
}

const ConvMethod& GroupedMethod() {
  static constexpr Depthwise kMethod(/*has_groups=*/true);
  return kMethod;
}

}  // namespace openatc
