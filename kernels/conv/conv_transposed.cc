// Transposed convolution. Along each axis, the outputs that are a stride apart use the same taps,
// so each such phase is an ordinary convolution of stride 1, which multiplies no inserted zeros.
// Neighbouring phases with as many taps read the same inputs, and may be one wider convolution.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/conv_planar.h"
#include "kernels/simd/parallel.h"
#include "kernels/vector/transpose.h"

namespace openatc {
namespace {

// The taps of one axis whose offsets leave the same remainder by the stride, for `count`
// neighbouring remainders.
struct AxisPhases {
  AxisPhases(const WindowAxis& whole, bool merges, int64_t index)
      : tap_step(TapStep(whole)), stride(whole.stride) {
    const int64_t longer = whole.kernel % whole.stride;  // so many phases have one tap more
    first_tap = merges ? index * longer : index;
    if (merges) count = index == 0 && longer > 0 ? longer : whole.stride - longer;
    axis.input = whole.input;
    axis.kernel = DivideUp(whole.kernel - first_tap, tap_step);
    axis.dilation = whole.dilation * tap_step / whole.stride;
    last_tap = first_tap + ((axis.kernel - 1) * tap_step);
    const int64_t reach = (last_tap * whole.dilation) - whole.pad_begin;
    first_output = ((((reach + count - 1) % stride) + stride) % stride) - (count - 1);
    axis.pad_begin = (reach - first_output) / stride;
    axis.output = std::max<int64_t>(0, DivideUp(whole.output - first_output, stride));
  }

  static int64_t TapStep(const WindowAxis& whole) {
    return whole.stride / std::gcd(whole.stride, whole.dilation);
  }
  static int64_t Kinds(const WindowAxis& whole, bool merges) {
    if (!merges) return std::min(whole.kernel, TapStep(whole));
    return whole.kernel > whole.stride && whole.kernel % whole.stride != 0 ? 2 : 1;
  }

  WindowAxis axis;  // The first phase's taps run backwards from `last_tap`.
  int64_t tap_step;
  int64_t stride;
  int64_t count = 1;
  int64_t first_tap;
  int64_t last_tap;
  int64_t first_output;  // With several phases, the first may start before the output does.
};

// Some phases of every axis, as a convolution whose channels are [phase of each axis][output].
class Phases {
 public:
  Phases(const ConvShape& whole, bool merges, int64_t index) : whole_(whole), shape_(whole) {
    for (size_t i = 0; i < whole.window.axes.size(); ++i) {
      const int64_t kinds = AxisPhases::Kinds(whole.window.axes[i], merges);
      axes_.emplace_back(whole.window.axes[i], merges, index % kinds);
      shape_.window.axes[i] = axes_.back().axis;
      shape_.output_channels *= axes_.back().count;
      index /= kinds;
    }
    algorithm_ = ConvSupports(ConvAlgorithm::kDepthwise, shape_) ? ConvAlgorithm::kDepthwise
                                                                 : ConvAlgorithm::kDirect;
    shape_.is_y_planar = false;
  }

  const ConvShape& shape() const { return shape_; }
  ConvAlgorithm algorithm() const { return algorithm_; }
  int64_t packed_size() const { return PackedConvSize(algorithm_, shape_); }
  int64_t output_size() const {
    return shape_.window.batch * shape_.window.output_pixels() * shape_.output_channels;
  }

  void Pack(const float* weights, float* packed) const {
    const int64_t taps = shape_.window.taps();
    const int64_t inputs = whole_.group_inputs();
    const int64_t outputs = whole_.group_outputs();
    std::vector<float> filters(shape_.output_channels * inputs * taps);
    for (int64_t channel = 0; channel < shape_.output_channels; ++channel) {
      const int64_t output = channel % whole_.output_channels;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t whole_tap = WholeTap(tap, channel / whole_.output_channels);
        for (int64_t i = 0; i < inputs; ++i) {
          const int64_t filter = (((output / outputs * inputs) + i) * outputs) + (output % outputs);
          filters[(((channel * inputs) + i) * taps) + tap] =
              weights[(filter * whole_.window.taps()) + whole_tap];
        }
      }
    }
    PackConvWeights(algorithm_, shape_, filters.data(), packed);
  }

  // Adds these phases, as outputs of a convolution that has all of them and the longest window.
  void AppendFilters(const float* weights, llvm::SmallVectorImpl<PlanarFilter>& filters) const {
    const int64_t run = axes_.back().count * whole_.output_channels;
    for (int64_t column = 0; column < shape_.output_channels; column += run) {
      PlanarFilter filter{weights, column, 0, {}};
      int64_t phase = column / whole_.output_channels;
      for (int64_t i = std::ssize(axes_) - 1, size = whole_.output_channels, place = 2; i >= 0;
           size *= axes_[i--].stride, --place) {
        filter.outputs.begin += (axes_[i].first_tap + (phase % axes_[i].count)) * size;
        filter.first_taps[place] = axes_[i].first_tap > 0 ? 1 : 0;
        phase /= axes_[i].count;
      }
      filter.outputs.end = filter.outputs.begin + run;
      filters.push_back(filter);
    }
  }

  // Copies the result to its places in the whole output.
  void Scatter(const float* result, float* y, ThreadPool* pool) const {
    const int64_t line_floats = shape_.window.last().output * shape_.output_channels;
    const int64_t run = axes_.back().count * whole_.output_channels;
    const int64_t leading_phases = shape_.output_channels / run;
    const int64_t whole_line_floats = whole_.window.last().output * whole_.output_channels;
    ForRanges(pool, shape_.window.output_lines(), line_floats, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        for (int64_t phase = 0; phase < leading_phases; ++phase) {
          const int64_t to = WholeLine(line, phase);
          if (to < 0) continue;
          ScatterLine(result + (line * line_floats) + (phase * run), y + (to * whole_line_floats));
        }
      }
    });
  }

 private:
  void ScatterLine(const float* from, float* to) const {
    const AxisPhases& last = axes_.back();
    const int64_t channels = whole_.output_channels;
    const int64_t width = whole_.window.last().output;
    const auto copy = [&](int64_t first, int64_t pixels) {
      const int64_t start = last.first_output + (first * last.stride);
      const IndexRange kept = StepsInside(start, 1, last.count, width);
      if (pixels == 0 || kept.size() == 0) return;
      CopyRows(from + (first * shape_.output_channels) + (kept.begin * channels), pixels,
               kept.size() * channels * sizeof(float), shape_.output_channels * sizeof(float),
               to + ((start + kept.begin) * channels), last.stride * channels * sizeof(float));
    };
    // Only the first and the last pixel can have phases outside.
    copy(0, 1);
    if (last.axis.output == 1) return;
    copy(1, last.axis.output - 2);
    copy(last.axis.output - 1, 1);
  }

  int64_t WholeTap(int64_t tap, int64_t phase) const {
    int64_t index = 0;
    for (int64_t i = std::ssize(axes_) - 1, size = 1; i >= 0;
         size *= whole_.window.axes[i--].kernel) {
      const AxisPhases& a = axes_[i];
      index += (a.last_tap + (phase % a.count) - (tap % a.axis.kernel * a.tap_step)) * size;
      tap /= a.axis.kernel;
      phase /= a.count;
    }
    return index;
  }

  // Or -1 outside.
  int64_t WholeLine(int64_t line, int64_t phase) const {
    int64_t index = 0;
    int64_t size = 1;
    for (int64_t i = std::ssize(axes_) - 2; i >= 0; size *= whole_.window.axes[i--].output) {
      const AxisPhases& a = axes_[i];
      const int64_t at = a.first_output + (line % a.axis.output * a.stride) + (phase % a.count);
      if (at < 0 || at >= whole_.window.axes[i].output) return -1;
      index += at * size;
      line /= a.axis.output;
      phase /= a.count;
    }
    return index + (line * size);
  }

  const ConvShape& whole_;
  ConvShape shape_;
  ConvAlgorithm algorithm_;
  llvm::SmallVector<AxisPhases, 3> axes_;
};

struct PhaseBuffers {
  PhaseBuffers(ScratchCursor& scratch, const Phases& phases)
      : bias(scratch.Take<float>(phases.shape().output_channels)),
        result(scratch.Take<float>(phases.output_size())) {}

  float* bias;
  float* result;
};

class Transposed final : public ConvMethod {
 public:
  explicit constexpr Transposed(bool merges) : merges_(merges) {}

  bool Supports(const ConvShape& shape) const override {
    const auto is_dense = [](const WindowAxis& axis) { return axis.dilation == 1; };
    return !merges_ || (shape.groups == 1 && std::ranges::all_of(shape.window.axes, is_dense));
  }

  void ForEachPart(const ConvShape& shape, const PartVisitor& visit) const {
    ForEachPhases(shape, [&](const Phases& phases) { visit(phases.algorithm(), phases.shape()); });
  }

  int64_t PackedSize(const ConvShape& shape) const override {
    int64_t size = 0;
    ForEachPhases(shape, [&](const Phases& phases) { size += phases.packed_size(); });
    return size;
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    ForEachPhases(shape, [&](const Phases& phases) {
      phases.Pack(weights, packed);
      packed += phases.packed_size();
    });
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    if (const std::optional<ConvShape> joined = JoinedShape(shape)) {
      const Phases all(*joined, /*merges=*/true, 0);
      return WorkerBytes<PhaseBuffers>(all) +
             PixelLanesScratchBytes(all.shape(), kMaxPlanarFilters, threads);
    }
    size_t bytes = 0;
    ForEachPhases(shape, [&](const Phases& phases) {
      if (phases.output_size() == 0) return;
      bytes = std::max(bytes, WorkerBytes<PhaseBuffers>(phases) +
                                  ConvScratchBytes(phases.algorithm(), phases.shape(), threads));
    });
    return bytes;
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    if (HasGaps(shape)) FillWithBias(shape, data);
    const float* weights = data.packed_weights;
    const std::optional<ConvShape> joined = JoinedShape(shape);
    llvm::SmallVector<PlanarFilter, kMaxPlanarFilters> filters;
    ForEachPhases(shape, [&](const Phases& phases) {
      if (joined) {
        phases.AppendFilters(weights, filters);
      } else if (phases.output_size() > 0) {
        ConvData part = PartOf(shape, data, phases);
        part.packed_weights = weights;
        if (weights != data.packed_weights) part.upcoming = {};
        Convolve(phases.algorithm(), phases.shape(), part, pool);
        phases.Scatter(part.y, data.y, pool);
      }
      weights += phases.packed_size();
    });
    if (!joined) return;
    const Phases all(*joined, /*merges=*/true, 0);
    const ConvData part = PartOf(shape, data, all);
    ConvolveInPixelLanes(all.shape(), filters, part, pool);
    all.Scatter(part.y, data.y, pool);
  }

 private:
  // With pixel lanes, phases that have unequal numbers of taps can still share their staged input.
  // They then run as those of this shape, whose windows are whole strides.
  std::optional<ConvShape> JoinedShape(const ConvShape& shape) const {
    if (!merges_ || !shape.has_pixel_lanes || HasGaps(shape)) return std::nullopt;
    ConvShape joined = shape;
    int64_t filters = AxisPhases::Kinds(shape.window.last(), merges_);
    for (WindowAxis& axis : joined.window.axes) {
      axis.kernel = RoundUpTo(axis.kernel, axis.stride);
      if (&axis != &joined.window.axes.back()) filters *= axis.stride;
    }
    if (joined.window.taps() == shape.window.taps() || filters > int64_t{kMaxPlanarFilters})
      return std::nullopt;
    return joined;
  }

  // With the phases' own bias, result and scratch.
  static ConvData PartOf(const ConvShape& shape, const ConvData& data, const Phases& phases) {
    ScratchCursor scratch(data.scratch);
    const PhaseBuffers buffers(scratch, phases);
    ConvData part = data;
    for (int64_t i = 0; data.bias != nullptr && i < phases.shape().output_channels;
         i += shape.output_channels) {
      std::copy_n(data.bias, shape.output_channels, buffers.bias + i);
      part.bias = buffers.bias;
    }
    part.y = buffers.result;
    part.scratch = data.scratch + scratch.used();
    return part;
  }

  void ForEachPhases(const ConvShape& shape, FunctionRef<void(const Phases&)> visit) const {
    int64_t count = 1;
    for (const WindowAxis& axis : shape.window.axes) count *= AxisPhases::Kinds(axis, merges_);
    for (int64_t i = 0; i < count; ++i) visit(Phases(shape, merges_, i));
  }

  // Whether some outputs belong to no phase, because no tap reaches them.
  static bool HasGaps(const ConvShape& shape) {
    return std::ranges::any_of(shape.window.axes, [](const WindowAxis& axis) {
      return AxisPhases::Kinds(axis, /*merges=*/false) < axis.stride;
    });
  }

  static void FillWithBias(const ConvShape& shape, const ConvData& data) {
    const int64_t channels = shape.output_channels;
    for (int64_t c = 0; c < channels; ++c) data.y[c] = data.bias != nullptr ? data.bias[c] : 0;
    Activate(data.activation, data.y, data.y, channels);
    const int64_t pixels = shape.window.batch * shape.window.output_pixels();
    for (int64_t i = 1; i < pixels; ++i) std::copy_n(data.y, channels, data.y + (i * channels));
  }

  bool merges_;
};

const Transposed& TransposedFor(ConvAlgorithm algorithm) {
  static constexpr Transposed kApart(/*merges=*/false);
  static constexpr Transposed kMerged(/*merges=*/true);
  return algorithm == ConvAlgorithm::kTransposedMerged ? kMerged : kApart;
}

}  // namespace

const ConvMethod& TransposedMethod(ConvAlgorithm algorithm) { return TransposedFor(algorithm); }

void ForEachTransposedPart(ConvAlgorithm algorithm, const ConvShape& shape,
                           const PartVisitor& visit) {
  TransposedFor(algorithm).ForEachPart(shape, visit);
}

}  // namespace openatc
