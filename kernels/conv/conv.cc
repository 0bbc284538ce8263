#include "kernels/conv/conv.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/conv_planar.h"

namespace openatc {
namespace {

// In the order of ConvAlgorithm.
constexpr std::array<std::string_view, 13> kNames = {
    "direct",       "depthwise",         "winograd_2x2",        "winograd_4x4", "winograd_1x4",
    "winograd_4x1", "winograd_bf16",     "transposed",          "direct_bf16",  "direct_paired",
    "grouped",      "transposed_merged", "transposed_scattered"};

const ConvMethod& MethodOf(ConvAlgorithm algorithm) {
  if (IsWinograd(algorithm)) return WinogradMethod(algorithm);
  if (algorithm == ConvAlgorithm::kTransposedScattered) return ScatteredMethod();
  if (IsTransposed(algorithm)) return TransposedMethod(algorithm);
  if (algorithm == ConvAlgorithm::kDepthwise) return DepthwiseMethod();
  return algorithm == ConvAlgorithm::kGrouped ? GroupedMethod() : DirectMethod(algorithm);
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

double ConvMultiplyAdds(ConvAlgorithm algorithm, const ConvShape& shape) {
  if (IsWinograd(algorithm)) return CountWinogradWork(algorithm, shape).multiply_adds;
  if (!IsTransposed(algorithm)) return shape.multiply_adds();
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
  if (shape.has_pixel_lanes && !IsTransposed(algorithm))
    return PixelLanesScratchBytes(shape, 1, threads);
  return MethodOf(algorithm).ScratchBytes(shape, threads);
}

void Convolve(ConvAlgorithm algorithm, const ConvShape& shape, const ConvData& data,
              ThreadPool* pool) {
  if (shape.has_pixel_lanes && !IsTransposed(algorithm)) {
    return ConvolveInPixelLanes(
        shape, std::array{WholeFilter(algorithm, shape, data.packed_weights)}, data, pool);
  }
  MethodOf(algorithm).Run(shape, data, pool);
}

}  // namespace openatc
