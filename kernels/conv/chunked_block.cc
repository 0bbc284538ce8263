#include "kernels/conv/chunked_block.h"

#include <algorithm>
#include <array>

#include "kernels/gemm/float_tiles.h"
#include "kernels/simd/amx.h"
#include "kernels/vector/scale_rows.h"

namespace openatc {
namespace {

// A ring holds as many lines as the window has, in about two thirds of L1.
constexpr int64_t kRingPixels = 176;
constexpr int64_t kMaxKernel = 7;

// How many inputs so many outputs span, with their padding.
int64_t Reach(const WindowAxis& axis, int64_t outputs) {
  return ((outputs - 1) * axis.stride) + axis.kernel;
}

// Whether every input within reach is read, by a small window.
bool IsCompact(const WindowAxis& axis) {
  return axis.dilation == 1 && axis.kernel <= kMaxKernel && axis.stride <= axis.kernel;
}

int64_t CountParts(const WindowAxis& columns, int64_t ring_rows) {
  const int64_t fitting = ((kRingPixels / ring_rows) - columns.kernel + columns.stride) /
                          columns.stride / kChunkPixelStep;
  return DivideUp(DivideUp(columns.output, kChunkPixelStep), std::max<int64_t>(fitting, 1));
}

int64_t WidestPart(const WindowAxis& columns, int64_t parts) {
  const int64_t outputs =
      DivideUp(DivideUp(columns.output, kChunkPixelStep), parts) * kChunkPixelStep;
  return Reach(columns, outputs);
}

}  // namespace

bool ChunkWorker::Suits(const ConvShape& expand, const ConvShape& depthwise) {
  const WindowAxis& across = depthwise.window.last();
  // The general product would cut a deeper sum into slices, and round differently.
  const int64_t terms = expand.input_channels * expand.window.taps();
  return terms > 0 && terms <= 2 * kBf16SliceDepth && depthwise.group_outputs() == 1 &&
         HasChunkTiles(across) && std::ranges::all_of(expand.window.axes, IsCompact) &&
         std::ranges::all_of(depthwise.window.axes, IsCompact);
}

bool ChunkWorker::Supports(const ConvBlockShape& shape) {
  const ConvShape& expand = shape.expand;
  if (!Suits(expand, shape.depthwise) || expand.window.input_pixels() == 0) return false;
  // The matrix unit does better on whole strips.
  if ((IsBf16(shape.expand_algorithm) || IsBf16(shape.project_algorithm)) && HasAmx()) return false;
  const ChunkTiles tiles = SelectChunkTiles(shape.depthwise.window.last());
  if (!IsBf16(shape.expand_algorithm)) return tiles.expand != nullptr;
  return MultipliesRoundedRows() && expand.window.IsPointwise() && expand.input_channels % 2 == 0;
}

ChunkWorker::ChunkWorker(ScratchCursor& scratch, const ConvBlockShape& shape)
    : shape_(shape),
      rows_(shape.depthwise.window.axes[0]),
      columns_(shape.depthwise.window.last()),
      inputs_(shape.expand.input_channels),
      channels_(shape.expand.output_channels),
      tiles_(SelectChunkTiles(columns_)),
      is_bf16_(IsBf16(shape.expand_algorithm)),
      ring_rows_(std::min(rows_.kernel, rows_.input)),
      parts_(CountParts(columns_, ring_rows_)),
      line_floats_(WidestPart(columns_, parts_) * tiles_.channels),
      band_rows_(
          std::clamp<int64_t>(tiles_.band_floats / (columns_.output * channels_), 1, rows_.output)),
      x_pixel_(is_bf16_ ? inputs_ / 2 : inputs_),
      x_line_(Reach(shape.expand.window.last(), columns_.input) * x_pixel_),
      staged_(scratch.Take<float>(is_bf16_ || !shape.expand.window.IsPointwise()
                                      ? Reach(shape.expand.window.axes[0],
                                              std::min(rows_.input, Reach(rows_, band_rows_))) *
                                            x_line_
                                      : 0)),
      rings_(scratch.Take<float>(parts_ * DivideUp(channels_, tiles_.channels) * ring_rows_ *
                                 line_floats_)),
      strip_(scratch.Take<float>(
          shape.project ? band_rows_ * columns_.output * RoundUpTo(channels_, kPanelColumns) : 0)),
      product_scratch_(
          scratch.Take<std::byte>(IsBf16(shape.project_algorithm) ? GemmScratchBytes() : 0)) {}

ChunkWorker::Part ChunkWorker::PartAt(int64_t index) const {
  const auto cut = [&](int64_t i) {
    return std::min(columns_.output,
                    DivideUp(columns_.output, kChunkPixelStep) * i / parts_ * kChunkPixelStep);
  };
  const IndexRange outputs{cut(index), cut(index + 1)};
  const int64_t first = columns_.InputAt(outputs.begin, 0);
  const int64_t end = columns_.InputAt(outputs.end - 1, columns_.kernel);
  return {
      outputs,
      first,
      {std::clamp<int64_t>(first, 0, columns_.input), std::clamp<int64_t>(end, 0, columns_.input)}};
}

IndexRange ChunkWorker::InputRowsOf(IndexRange outputs) const {
  return {std::clamp<int64_t>(rows_.InputAt(outputs.begin, 0), 0, rows_.input),
          std::clamp<int64_t>(rows_.InputAt(outputs.end - 1, rows_.kernel), 0, rows_.input)};
}

// What some expanded rows read.
const float* ChunkWorker::Staged(const float* image, IndexRange rows) const {
  const WindowAxis& down = shape_.expand.window.axes[0];
  const WindowAxis& across = shape_.expand.window.last();
  const auto line_at = [&](int64_t row) { return image + (row * across.input * inputs_); };
  if (rows.size() == 0) return nullptr;
  if (shape_.expand.window.IsPointwise()) {
    const float* x = line_at(rows.begin);
    if (!is_bf16_) return x;
    const int64_t count = rows.size() * across.input * inputs_;
    RoundRows(x, 1, count, count, reinterpret_cast<uint16_t*>(staged_), count);
    return staged_;
  }
  const IndexRange inside = StepsInside(-across.pad_begin, 1, x_line_ / inputs_, across.input);
  for (int64_t i = 0; i < Reach(down, rows.size()); ++i) {
    const int64_t row = down.InputAt(rows.begin, i);
    float* const line = staged_ + (i * x_line_);
    float* to = line;
    if (row >= 0 && row < down.input && inside.size() > 0) {
      to = std::copy_n(line_at(row) + ((inside.begin - across.pad_begin) * inputs_),
                       inside.size() * inputs_, std::fill_n(to, inside.begin * inputs_, 0.0F));
    }
    std::fill(to, line + x_line_, 0.0F);
  }
  return staged_;
}

void ChunkWorker::ClearPadding(const Part& part, float* ring) const {
  const int64_t before = std::clamp<int64_t>(
      (part.inputs.begin - part.first_input) * tiles_.channels, 0, line_floats_);
  const int64_t after = before + (part.inputs.size() * tiles_.channels);
  for (int64_t row = 0; row < ring_rows_; ++row, ring += line_floats_) {
    std::fill_n(ring, before, 0.0F);
    std::fill(ring + after, ring + line_floats_, 0.0F);
  }
}

void ChunkWorker::RunChunk(const ConvBlockData& data, const Band& band, const Part& part,
                           int64_t channel, float* ring) const {
  const int64_t count = std::min(tiles_.channels, channels_ - channel);
  const SlidingWindow& window = shape_.expand.window;
  const int64_t depth = window.taps() * x_pixel_;
  ExpandedLine wide{.x_step = window.last().stride * x_pixel_,
                    .x_line = x_line_,
                    .window_lines = window.axes[0].kernel,
                    .run = window.last().kernel * x_pixel_,
                    .weights = data.expand.packed_weights + (channel * depth),
                    .bias = data.expand.bias != nullptr ? data.expand.bias + channel : nullptr,
                    .channels = count,
                    .pixels = part.inputs.size(),
                    .activation = SplitActivation(data.expand.activation)};
  const int64_t taps = rows_.kernel * columns_.kernel;
  FilteredLine line{
      .panel_stride = PackedSize(taps, 1),
      .bias = data.depthwise.bias != nullptr ? data.depthwise.bias + channel : nullptr,
      .channels = count,
      .pixels = part.outputs.size(),
      .activation = SplitActivation(data.depthwise.activation),
      .y = band.filtered + (part.outputs.begin * filtered_stride_) +
           (filters_to_words_ ? channel / 2 : channel),
      .y_stride = filtered_stride_};
  const auto slot = [&](int64_t row) {
    return ring + (static_cast<uint32_t>(row) % static_cast<uint32_t>(ring_rows_) * line_floats_);
  };
  std::array<const float*, kMaxKernel> lines{};
  for (int64_t row = band.outputs.begin, next = band.inputs.begin; row < band.outputs.end; ++row) {
    const IndexRange read = InputRowsOf({row, row + 1});
    for (next = std::max(next, read.begin); next < read.end && wide.pixels > 0; ++next) {
      wide.x = band.x + ((next - band.inputs.begin) * window.axes[0].stride * x_line_) +
               (part.inputs.begin * wide.x_step);
      wide.y = slot(next) + ((part.inputs.begin - part.first_input) * tiles_.channels);
      (is_bf16_ ? tiles_.expand_words : tiles_.expand)(wide);
    }
    for (int64_t i = 0; i < read.size(); ++i) lines[i] = slot(read.begin + i);
    const int64_t skipped = read.size() > 0 ? read.begin - rows_.InputAt(row, 0) : 0;
    line.inputs = {lines.data(), static_cast<size_t>(read.size())};
    line.weights = data.depthwise.packed_weights + (channel * taps) +
                   (skipped * columns_.kernel * kPanelColumns);
    (filters_to_words_ ? tiles_.filter_to_words : tiles_.filter)(line);
    if (row + 1 < band.outputs.end) line.y += columns_.output * filtered_stride_;
  }
}

void ChunkWorker::Run(const ConvBlockData& data, int64_t image, IndexRange rows) {
  filters_to_words_ =
      shape_.project && IsBf16(shape_.project_algorithm) && tiles_.filter_to_words != nullptr &&
      SplitActivation(data.depthwise.activation).rest.kind == Activation::Kind::kNone;
  filtered_stride_ = filters_to_words_ ? RoundUpTo(channels_, kPanelColumns) / 2 : channels_;
  const float* x = data.x + (image * shape_.expand.window.input_pixels() * inputs_);
  const int64_t bands = DivideUp(rows.size(), band_rows_);
  int64_t expanded = 0;
  for (int64_t index = 0; index < bands; ++index) {
    const IndexRange outputs{rows.begin + (rows.size() * index / bands),
                             rows.begin + (rows.size() * (index + 1) / bands)};
    const IndexRange read = InputRowsOf(outputs);
    const int64_t first_pixel = ((image * rows_.output) + outputs.begin) * columns_.output;
    const IndexRange fresh{std::max(expanded, read.begin), read.end};
    const Band band{outputs, fresh, Staged(x, fresh),
                    shape_.project ? strip_ : data.y + (first_pixel * channels_)};
    expanded = read.end;
    float* ring = rings_;
    for (int64_t i = 0; i < parts_; ++i) {
      const Part part = PartAt(i);
      for (int64_t channel = 0; channel < channels_; channel += tiles_.channels) {
        if (index == 0 && (bands > 1 || channel == 0)) ClearPadding(part, ring);
        RunChunk(data, band, part, channel, ring);
        // The next band goes on from each ring's last lines.
        if (bands > 1) ring += ring_rows_ * line_floats_;
      }
    }
    if (!shape_.project) continue;
    GemmArgs product =
        ProjectionOf(shape_, data, {first_pixel, first_pixel + (outputs.size() * columns_.output)});
    product.a = strip_;
    product.a_stride = filtered_stride_;
    product.is_a_rounded = filters_to_words_;
    product.scratch = product_scratch_;
    Gemm(product);
  }
}

}  // namespace openatc
