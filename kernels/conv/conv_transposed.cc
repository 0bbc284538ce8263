// Transposed convolution. Along each axis, the outputs that are a stride apart use the same taps,
// so each such phase is an ordinary convolution of stride 1, which multiplies no inserted zeros.
#include <algorithm>
#include <cstdint>
#include <numeric>

#include "kernels/conv/conv_direct.h"
#include "kernels/conv/conv_methods.h"
#include "kernels/simd/parallel.h"

namespace openatc {
namespace {

// The taps of one axis whose offsets leave the same remainder by the stride.
struct AxisPhase {
  AxisPhase(const WindowAxis& whole, int64_t first_tap)
      : tap_step(TapStep(whole)), stride(whole.stride) {
    axis.input = whole.input;
    axis.kernel = DivideUp(whole.kernel - first_tap, tap_step);
    axis.dilation = whole.dilation * tap_step / whole.stride;
    last_tap = first_tap + ((axis.kernel - 1) * tap_step);
    const int64_t reach = (last_tap * whole.dilation) - whole.pad_begin;
    first_output = ((reach % stride) + stride) % stride;
    axis.pad_begin = (reach - first_output) / stride;
    axis.output = std::max<int64_t>(0, DivideUp(whole.output - first_output, stride));
  }

  static int64_t TapStep(const WindowAxis& whole) {
    return whole.stride / std::gcd(whole.stride, whole.dilation);
  }
  static int64_t Count(const WindowAxis& whole) { return std::min(whole.kernel, TapStep(whole)); }

  WindowAxis axis;  // Its taps run backwards from `last_tap`.
  int64_t tap_step;
  int64_t stride;
  int64_t last_tap;
  int64_t first_output;
};

// One phase of every axis.
class Phase {
 public:
  Phase(const ConvShape& whole, int64_t index) : whole_(whole), shape_(whole) {
    for (size_t i = 0; i < whole.window.axes.size(); ++i) {
      const int64_t count = AxisPhase::Count(whole.window.axes[i]);
      axes_.emplace_back(whole.window.axes[i], index % count);
      shape_.window.axes[i] = axes_.back().axis;
      index /= count;
    }
  }

  static int64_t Count(const ConvShape& whole) {
    int64_t count = 1;
    for (const WindowAxis& axis : whole.window.axes) count *= AxisPhase::Count(axis);
    return count;
  }

  const ConvShape& shape() const { return shape_; }
  ConvAlgorithm algorithm() const { return ChooseConvAlgorithm(shape_, /*allow_winograd=*/false); }
  int64_t packed_size() const { return PackedConvSize(algorithm(), shape_); }
  int64_t output_size() const {
    return shape_.window.batch * shape_.window.output_pixels() * shape_.output_channels;
  }

  void Pack(const float* weights, float* packed) const {
    const int64_t taps = whole_.window.taps();
    const int64_t filter = whole_.group_outputs() * taps;
    const auto tap_offset = [this](int64_t tap) { return WholeTap(tap); };
    if (algorithm() == ConvAlgorithm::kDepthwise) {
      PackFilter({weights, 0, 0, taps, tap_offset}, 1, shape_.window.taps(), 1, whole_.groups,
                 packed);
    } else {
      PackFilter({weights, whole_.group_inputs() * filter, filter, taps, tap_offset}, whole_.groups,
                 shape_.window.taps(), whole_.group_inputs(), whole_.group_outputs(), packed);
    }
  }

  // Copies the phase's result to its places in the whole output.
  void Scatter(const float* result, float* y, ThreadPool* pool) const {
    const int64_t channels = shape_.output_channels;
    const int64_t width = shape_.window.last().output;
    const auto copy = [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t line_end = std::min(end, (begin / width + 1) * width);
        for (int64_t to = WholePixel(begin); begin < line_end; ++begin, to += axes_.back().stride) {
          std::copy_n(result + (begin * channels), channels, y + (to * channels));
        }
      }
    };
    ForRanges(pool, output_size() / channels, channels, copy);
  }

 private:
  int64_t WholeTap(int64_t tap) const {
    int64_t index = 0;
    for (int64_t i = std::ssize(axes_) - 1, size = 1; i >= 0;
         size *= whole_.window.axes[i--].kernel) {
      index += (axes_[i].last_tap - (tap % axes_[i].axis.kernel * axes_[i].tap_step)) * size;
      tap /= axes_[i].axis.kernel;
    }
    return index;
  }

  int64_t WholePixel(int64_t pixel) const {
    int64_t index = 0;
    for (int64_t i = std::ssize(axes_) - 1, size = 1; i >= 0;
         size *= whole_.window.axes[i--].output) {
      index += (axes_[i].first_output + (pixel % axes_[i].axis.output * axes_[i].stride)) * size;
      pixel /= axes_[i].axis.output;
    }
    return index + (pixel * whole_.window.output_pixels());
  }

  const ConvShape& whole_;
  ConvShape shape_;
  llvm::SmallVector<AxisPhase, 3> axes_;
};

class Transposed final : public ConvMethod {
 public:
  bool Supports(const ConvShape& /*shape*/) const override { return true; }

  int64_t PackedSize(const ConvShape& shape) const override {
    int64_t size = 0;
    for (int64_t i = 0; i < Phase::Count(shape); ++i) size += Phase(shape, i).packed_size();
    return size;
  }

  void Pack(const ConvShape& shape, const float* weights, float* packed) const override {
    for (int64_t i = 0; i < Phase::Count(shape); ++i) {
      const Phase phase(shape, i);
      phase.Pack(weights, packed);
      packed += phase.packed_size();
    }
  }

  size_t ScratchBytes(const ConvShape& shape, int threads) const override {
    size_t bytes = 0;
    for (int64_t i = 0; i < Phase::Count(shape); ++i) {
      const Phase phase(shape, i);
      if (phase.output_size() == 0) continue;
      ScratchCursor scratch;
      scratch.Take<float>(phase.output_size());
      bytes = std::max(
          bytes, scratch.used() + ConvScratchBytes(phase.algorithm(), phase.shape(), threads));
    }
    return bytes;
  }

  void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const override {
    if (HasGaps(shape)) FillWithBias(shape, data);
    ConvData part = data;
    for (int64_t i = 0; i < Phase::Count(shape); ++i) {
      const Phase phase(shape, i);
      if (phase.output_size() > 0) {
        ScratchCursor scratch(data.scratch);
        part.y = scratch.Take<float>(phase.output_size());
        part.scratch = data.scratch + scratch.used();
        Convolve(phase.algorithm(), phase.shape(), part, pool);
        phase.Scatter(part.y, data.y, pool);
      }
      part.packed_weights += phase.packed_size();
    }
  }

 private:
  // Whether some outputs belong to no phase, because no tap reaches them.
  static bool HasGaps(const ConvShape& shape) {
    return std::any_of(shape.window.axes.begin(), shape.window.axes.end(),
                       [](const WindowAxis& axis) { return AxisPhase::Count(axis) < axis.stride; });
  }

  static void FillWithBias(const ConvShape& shape, const ConvData& data) {
    const int64_t channels = shape.output_channels;
    for (int64_t c = 0; c < channels; ++c) data.y[c] = data.bias != nullptr ? data.bias[c] : 0;
    Activate(data.activation, data.y, data.y, channels);
    const int64_t pixels = shape.window.batch * shape.window.output_pixels();
    for (int64_t i = 1; i < pixels; ++i) std::copy_n(data.y, channels, data.y + (i * channels));
  }
};

}  // namespace

const ConvMethod& TransposedMethod() {
  static constexpr Transposed kMethod;
  return kMethod;
}

}  // namespace openatc
