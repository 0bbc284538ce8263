#include "kernels/conv/conv_cost.h"

#include <algorithm>
#include <limits>

#include "kernels/conv/conv_direct.h"
#include "kernels/conv/conv_methods.h"
#include "kernels/conv/conv_planar.h"
#include "kernels/conv/planar_tiles.h"
#include "kernels/conv/winograd_tiling.h"
#include "kernels/gemm/paired_weights.h"

namespace openatc {
namespace {

using enum ConvAlgorithm;

// A nominal core, between AVX2 and AVX-512, whose weights come from memory.
constexpr int64_t kNominalLanes = 16;
constexpr double kMultiplyAddsPerCycle = 24;
constexpr double kWeightBytesPerCycle = 4;          // beside other cores that fetch too
constexpr double kCyclesPerTransformedValue = 0.2;  // for each axis
// The part of the shorter of arithmetic and fetching that prefetches fail to hide.
constexpr double kUnhiddenShare = 0.25;
// What a direct product still multiplies of a rectified input. Most trained layers need less.
constexpr double kRectifiedShare = 0.75;

// Along one line Winograd saves at most half, while its rounding grows with the number of input
// channels. Deep layers of this kind are what a speech model's errors come from.
constexpr int64_t kMaxLineWinogradInputs = 128;

// A window of 2 x 2 would leave most of its piece empty.
constexpr int64_t kMinTileWinogradTaps = 6;

// A narrower or shallower product is bound by its activations, which rounding only adds to.
constexpr int64_t kMinBf16Terms = 16;
constexpr int64_t kMinBf16Outputs = 24;
constexpr int64_t kMinBf16WindowOutputs = 12;  // where several taps read each rounded value
// A layer of fewer inputs may do better with pixels in the lanes, unless it has so many outputs.
constexpr int64_t kMinBf16Inputs = 8;
constexpr int64_t kMinBf16StemOutputs = 64;

// Adding up a plane for each tap pays where phases would be narrow, and have many terms.
constexpr int64_t kMaxScatteredOutputs = 4;
constexpr int64_t kMinScatteredInputs = 16;

// The rest count cycles for one vector.
constexpr double kProductCycles = 0.56;
constexpr double kLoneProductCycles = 0.7;  // in a tile that is one vector wide
constexpr double kDepthwiseCycles = 0.65;
constexpr double kUnalignedLoadCycles = 1.5;
constexpr double kRowCycles = 16;  // to begin and pad a staged row
constexpr double kStoreCycles = 3;
constexpr double kCopyCycles = 2;
constexpr double kTransposeCycles = 4;
constexpr int64_t kMinTransposedChannels = 4;  // where pixels have gaps, fewer move one by one
// Pixel lanes read all weights for every few vectors of pixels.
constexpr int64_t kMaxPixelLanesWeights = 128 << 10;

double Vectors(int64_t count, int64_t lanes) { return static_cast<double>(DivideUp(count, lanes)); }

// Of one image, as are the next two.
double TransposeCycles(int64_t pixels, int64_t channels, int64_t lanes) {
  return channels > 1 ? Vectors(pixels, lanes) * static_cast<double>(channels) * kTransposeCycles
                      : 0;
}

double ChannelLaneCycles(ConvAlgorithm algorithm, const ConvShape& shape, int64_t lanes) {
  const SlidingWindow& window = shape.window;
  const auto taps = static_cast<double>(window.taps());
  const double terms = taps * static_cast<double>(shape.group_inputs());
  // A tile of 16 lanes folds a last half vector.
  const bool folds = lanes == kPanelColumns && shape.group_outputs() > lanes;
  const double vectors =
      folds ? Vectors(shape.group_outputs(), lanes / 2) / 2 : Vectors(shape.group_outputs(), lanes);
  // It skips the lines in the padding, and takes a column of taps one by one.
  const WindowAxis& rows = window.axes.front();
  const double share = window.axes.size() > 1 && rows.input < rows.kernel
                           ? static_cast<double>(rows.input) / static_cast<double>(rows.kernel)
                           : 1;
  const int64_t width = window.last().kernel;
  const bool has_pieces = width % 3 == 0 || width % 5 == 0 || width % 7 == 0;
  double each = Vectors(shape.output_channels, lanes) *
                (terms * share * kDepthwiseCycles * (has_pieces ? 1 : 1.6) + kStoreCycles);
  if (algorithm != kDepthwise && algorithm != kGrouped) {
    // Each run of the input costs a pointer, or two if it is a whole line that padding may break.
    const double runs =
        MergesTaps(shape) ? std::min(taps, 2 * taps / static_cast<double>(width)) : taps;
    each = static_cast<double>(shape.groups) *
           (vectors * (terms * (vectors > 1 ? kProductCycles : kLoneProductCycles) + kStoreCycles) +
            runs);
  }
  if (IsWinograd(algorithm) || algorithm == kDirectBf16) each /= 2;
  if (algorithm == kDirectPaired)
    each *= PairedCost(window.taps() * shape.input_channels, shape.output_channels);
  return (each * static_cast<double>(window.output_pixels())) +
         (shape.is_x_planar ? TransposeCycles(window.input_pixels(), shape.input_channels, lanes)
                            : 0) +
         (shape.is_y_planar ? TransposeCycles(window.output_pixels(), shape.output_channels, lanes)
                            : 0);
}

double PixelLaneCycles(ConvAlgorithm algorithm, const ConvShape& shape, int64_t lanes) {
  if (!PixelLanesSupport(algorithm, shape) ||
      PackedConvSize(algorithm, shape) > kMaxPixelLanesWeights) {
    return std::numeric_limits<double>::infinity();
  }
  const SlidingWindow& window = shape.window;
  const int64_t width = window.IsPointwise() ? window.output_pixels() : window.last().output;
  if (window.output_pixels() == 0) return 0;
  const auto outputs = static_cast<double>(shape.group_outputs());
  const WindowAxis down = window.BeforeLast(1);
  const int64_t joined = PixelLanesJoinRows(down, window.last()) ? window.output_pixels() : width;
  const int64_t runs = RoundUpTo(window.output_pixels() / joined * DivideUp(joined, lanes), 4);
  const double each =
      (static_cast<double>(window.taps() * shape.group_inputs()) *
       std::max(outputs * kProductCycles,
                window.last().kernel > 1 ? kUnalignedLoadCycles : kLoneProductCycles)) +
      (outputs * kStoreCycles);
  const WindowAxis& axis = window.last();
  const int64_t phases = std::min(axis.kernel, axis.stride);
  // With three axes, each output plane stages its own input.
  const int64_t depth =
      window.axes.size() == 3 ? DivideUp(window.axes[0].kernel, window.axes[0].stride) : 1;
  const int64_t all_lines = window.input_pixels() / std::max<int64_t>(axis.input, 1);
  const int64_t lines =
      down.Overlaps() ? all_lines : DivideUp(all_lines, down.stride) * down.kernel;
  const int64_t rows = window.IsPointwise() ? 1 : lines * phases * depth;
  const int64_t staged = PixelLanesReadInPlace(shape) ? 0 : rows * RoundUpTo(width, lanes);
  const bool is_scalar = shape.is_x_planar || shape.input_channels == 1
                             ? !CopiesByVectors(axis.stride)
                             : axis.stride > 1 && shape.input_channels < kMinTransposedChannels;
  const double copy = is_scalar
                          ? static_cast<double>(lanes)
                          : kCopyCycles * static_cast<double>(std::min<int64_t>(axis.stride, 2));
  return (each * static_cast<double>(runs * shape.groups)) +
         (((Vectors(staged, lanes) * copy) + (static_cast<double>(rows) * kRowCycles)) *
          static_cast<double>(shape.input_channels)) +
         (shape.is_x_planar ? 0 : TransposeCycles(staged, shape.input_channels, lanes)) +
         (shape.is_y_planar
              ? 0
              : TransposeCycles(window.output_pixels(), shape.output_channels, lanes));
}

double AlgorithmCycles(ConvAlgorithm algorithm, const ConvShape& shape, bool is_rectified) {
  const bool is_bf16 = IsBf16(algorithm);
  const WinogradWork work = IsWinograd(algorithm) ? CountWinogradWork(algorithm, shape)
                                                  : WinogradWork{shape.multiply_adds(), 0};
  const double padding = static_cast<double>(RoundUpTo(shape.group_outputs(), kNominalLanes)) /
                         static_cast<double>(std::max<int64_t>(shape.group_outputs(), 1));
  double arithmetic = work.multiply_adds * padding / (kMultiplyAddsPerCycle * (is_bf16 ? 2 : 1));
  if (is_rectified && IsDirect(algorithm)) arithmetic *= kRectifiedShare;
  if (padding > 1) {
    const double slower = kNominalLanes / kProductCycles / kMultiplyAddsPerCycle;
    arithmetic = std::min(arithmetic, slower * static_cast<double>(shape.window.batch) *
                                          PixelLaneCycles(algorithm, shape, kNominalLanes));
  }
  const double fetching =
      static_cast<double>(ConvReadSize(algorithm, shape)) * sizeof(float) / kWeightBytesPerCycle;
  return std::max(arithmetic, fetching) + (kUnhiddenShare * std::min(arithmetic, fetching)) +
         (work.transformed_values * kCyclesPerTransformedValue);
}

struct LaneCycles {
  LaneCycles(ConvAlgorithm algorithm, const ConvShape& shape, int64_t lanes) {
    if (!IsTransposed(algorithm)) {
      channels = ChannelLaneCycles(algorithm, shape, lanes);
      pixels = PixelLaneCycles(algorithm, shape, lanes);
      return;
    }
    if (algorithm == kTransposedScattered) {
      channels = std::numeric_limits<double>::infinity();
      pixels = PixelLaneCycles(kDirect, TapProductOf(shape), lanes);
      return;
    }
    // The parts share one change of the input's layout.
    if (shape.is_x_planar)
      channels = TransposeCycles(shape.window.input_pixels(), shape.input_channels, lanes);
    ForEachTransposedPart(algorithm, shape, [&](ConvAlgorithm inner, ConvShape part) {
      pixels += PixelLaneCycles(inner, part, lanes);
      part.is_x_planar = false;
      channels += ChannelLaneCycles(inner, part, lanes);
    });
  }

  double channels = 0;
  double pixels = 0;
};

}  // namespace

ConvAlgorithm ChooseConvAlgorithm(const ConvShape& shape, bool allow_winograd, bool allow_bf16,
                                  bool is_rectified) {
  if (ConvSupports(kDepthwise, shape)) return kDepthwise;
  if (ConvSupports(kGrouped, shape)) return kGrouped;
  const bool has_wide_window =
      shape.window.taps() >= 4 && shape.group_inputs() >= 2 * kMinBf16Inputs && shape.groups == 1;
  const int64_t least_outputs = has_wide_window                          ? kMinBf16WindowOutputs
                                : shape.group_inputs() >= kMinBf16Inputs ? kMinBf16Outputs
                                                                         : kMinBf16StemOutputs;
  const bool repays_rounding = shape.group_inputs() * shape.window.taps() >= kMinBf16Terms &&
                               shape.group_outputs() >= least_outputs;
  ConvAlgorithm best = allow_bf16 && repays_rounding ? kDirectBf16 : kDirect;
  if (!allow_winograd) return best;
  const int64_t height = shape.window.BeforeLast(1).kernel;
  const int64_t width = shape.window.last().kernel;
  // A piece that is partly empty rounds in inputs from beyond the window, which bfloat16 would
  // show.
  const bool fills_pieces = height % kPieceTaps == 0 && width % kPieceTaps == 0;
  const bool is_line = height == 1 || width == 1;
  if (is_line ? shape.input_channels > kMaxLineWinogradInputs
              : height * width < kMinTileWinogradTaps) {
    return best;
  }
  for (const ConvAlgorithm other :
       {kWinograd1x4, kWinograd4x1, kWinograd2x2, kWinograd4x4, kWinogradBf16}) {
    if (other == kWinogradBf16 && !(allow_bf16 && fills_pieces)) continue;
    if (ConvSupports(other, shape) &&
        AlgorithmCycles(other, shape, is_rectified) < AlgorithmCycles(best, shape, is_rectified)) {
      best = other;
    }
  }
  return best;
}

ConvAlgorithm ChooseTransposedAlgorithm(const ConvShape& shape) {
  const auto overlaps = [](const WindowAxis& axis) { return axis.kernel > axis.stride; };
  if (shape.output_channels <= kMaxScatteredOutputs &&
      shape.input_channels >= kMinScatteredInputs &&
      std::ranges::any_of(shape.window.axes, overlaps) &&
      ConvSupports(kTransposedScattered, shape)) {
    return kTransposedScattered;
  }
  return ConvSupports(kTransposedMerged, shape) ? kTransposedMerged : kTransposed;
}

bool PixelLanesAreFaster(ConvAlgorithm algorithm, const ConvShape& shape) {
  const LaneCycles cycles(algorithm, shape, ActivePlanarTiles().lanes);
  return cycles.pixels < cycles.channels;
}

double NominalConvCycles(ConvAlgorithm algorithm, const ConvShape& shape) {
  const LaneCycles cycles(algorithm, shape, kNominalLanes);
  return std::min(cycles.pixels, cycles.channels);
}

}  // namespace openatc
