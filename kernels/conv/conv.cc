#include "kernels/conv/conv.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/conv/conv_methods.h"

namespace openatc {
namespace {

// In the order of ConvAlgorithm.
constexpr std::array<std::string_view, 7> kNames = {"direct",       "depthwise",    "winograd_2x2",
                                                    "winograd_4x4", "winograd_1x4", "transposed",
                                                    "direct_bf16"};

// A nominal core, between AVX2 and AVX-512, whose weights come from memory.
constexpr double kMultiplyAddsPerCycle = 24;
constexpr double kWeightBytesPerCycle = 6;
constexpr double kCyclesPerTransformedValue = 0.2;  // for each axis
// The part of the shorter of arithmetic and fetching that prefetches fail to hide.
constexpr double kUnhiddenShare = 0.25;

// Along one line Winograd saves at most half, while its rounding grows with the number of input
// channels. Deep layers of this kind are what a speech model's errors come from.
constexpr int64_t kMaxLineWinogradInputs = 128;

// A narrower or shallower product is bound by its activations, which rounding only adds to.
constexpr int64_t kMinBf16Size = 64;

const ConvMethod& MethodOf(ConvAlgorithm algorithm) {
  switch (algorithm) {
    case ConvAlgorithm::kDirect:
      return DirectMethod();
    case ConvAlgorithm::kDirectBf16:
      return DirectBf16Method();
    case ConvAlgorithm::kDepthwise:
      return DepthwiseMethod();
    case ConvAlgorithm::kTransposed:
      return TransposedMethod();
    default:
      return WinogradMethod(algorithm);
  }
}

double EstimateCycles(ConvAlgorithm algorithm, const ConvShape& shape) {
  const bool is_bf16 = algorithm == ConvAlgorithm::kDirectBf16;
  const WinogradWork work = is_bf16 || algorithm == ConvAlgorithm::kDirect
                                ? WinogradWork{shape.multiply_adds(), 0}
                                : CountWinogradWork(algorithm, shape);
  const double arithmetic = work.multiply_adds / (kMultiplyAddsPerCycle * (is_bf16 ? 2 : 1));
  const double fetching =
      static_cast<double>(ConvReadSize(algorithm, shape)) * sizeof(float) / kWeightBytesPerCycle;
  return std::max(arithmetic, fetching) + (kUnhiddenShare * std::min(arithmetic, fetching)) +
         (work.transformed_values * kCyclesPerTransformedValue);
}

}  // namespace

std::string_view ConvAlgorithmName(ConvAlgorithm algorithm) {
  return kNames[static_cast<size_t>(algorithm)];
}

std::optional<ConvAlgorithm> ParseConvAlgorithm(std::string_view name) {
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<ConvAlgorithm>(found - kNames.begin());
}

bool ConvSupports(ConvAlgorithm algorithm, const ConvShape& shape) {
  return MethodOf(algorithm).Supports(shape);
}

ConvAlgorithm ChooseConvAlgorithm(const ConvShape& shape, bool allow_winograd, bool allow_bf16) {
  using enum ConvAlgorithm;
  if (ConvSupports(kDepthwise, shape)) return kDepthwise;
  const bool repays_rounding =
      std::min(shape.group_outputs(), shape.group_inputs() * shape.window.taps()) >= kMinBf16Size;
  ConvAlgorithm best = allow_bf16 && repays_rounding ? kDirectBf16 : kDirect;
  if (!allow_winograd) return best;
  for (const ConvAlgorithm other : {kWinograd1x4, kWinograd2x2, kWinograd4x4}) {
    if (other == kWinograd1x4 && shape.input_channels > kMaxLineWinogradInputs) continue;
    if (ConvSupports(other, shape) && EstimateCycles(other, shape) < EstimateCycles(best, shape)) {
      best = other;
    }
  }
  return best;
}

double ConvMultiplyAdds(ConvAlgorithm algorithm, const ConvShape& shape) {
  using enum ConvAlgorithm;
  if (algorithm == kDirect || algorithm == kDirectBf16 || algorithm == kDepthwise) {
    return shape.multiply_adds();
  }
  if (algorithm != kTransposed) return CountWinogradWork(algorithm, shape).multiply_adds;
  // Each output pixel meets only the taps of its own phase.
  double multiply_adds = shape.multiply_adds();
  for (const WindowAxis& axis : shape.window.axes)
    multiply_adds /= static_cast<double>(axis.stride);
  return multiply_adds;
}

int64_t PackedConvSize(ConvAlgorithm algorithm, const ConvShape& shape) {
  return MethodOf(algorithm).PackedSize(shape);
}

int64_t ConvReadSize(ConvAlgorithm algorithm, const ConvShape& shape) {
  return MethodOf(algorithm).ReadSize(shape);
}

void PackConvWeights(ConvAlgorithm algorithm, const ConvShape& shape, const float* weights,
                     float* packed) {
  MethodOf(algorithm).Pack(shape, weights, packed);
}

size_t ConvScratchBytes(ConvAlgorithm algorithm, const ConvShape& shape, int threads) {
  return MethodOf(algorithm).ScratchBytes(shape, threads);
}

void Convolve(ConvAlgorithm algorithm, const ConvShape& shape, const ConvData& data,
              ThreadPool* pool) {
  MethodOf(algorithm).Run(shape, data, pool);
}

}  // namespace openatc
