// Convolutions in float32 on channels-last tensors, [batch][spatial axes...][channels].
// docs/kernels.md describes the algorithms and their packed weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/thread_pool.h"
#include "kernels/conv/conv_window.h"
#include "kernels/vector/activation.h"

namespace openatc {

struct ConvShape {
  int64_t group_inputs() const { return input_channels / groups; }
  int64_t group_outputs() const { return output_channels / groups; }
  bool is_grouped() const { return groups > 1 || has_further_groups; }
  double multiply_adds() const {
    return static_cast<double>(window.batch * window.output_pixels() * output_channels) *
           static_cast<double>(window.taps() * group_inputs());
  }

  SlidingWindow window;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;
  // Whether the lanes of a vector hold pixels rather than channels. See conv_planar.h.
  bool has_pixel_lanes = false;
  // A planar tensor is [batch][channels][spatial axes...]. Convolve takes those only with pixel
  // lanes, and never as the output of a transposed convolution. ConvChain always does.
  bool is_x_planar = false;
  bool is_y_planar = false;
  // Set in a band of a layer's groups, which must add its terms in the whole layer's order.
  bool has_further_groups = false;
  // For kDirectBf16: the input is rounded already, and its channels count words.
  bool is_x_rounded = false;
};

// Each has its own packed weights, which serve every batch, image size and padding.
enum class ConvAlgorithm : uint8_t {
  kDirect,
  kDepthwise,
  kWinograd2x2,
  kWinograd4x4,
  kWinograd1x4,
  kWinograd4x1,
  kWinogradBf16,  // 2 x 2, since larger tiles would multiply its rounding
  // Output pixel axis.InputAt(i, tap) gains from input pixel i.
  kTransposed,
  kDirectBf16,
  kDirectPaired,
  kGrouped,
  kTransposedMerged,
  kTransposedScattered,
};

constexpr bool IsDirect(ConvAlgorithm algorithm) {
  return algorithm == ConvAlgorithm::kDirect || algorithm == ConvAlgorithm::kDirectBf16 ||
         algorithm == ConvAlgorithm::kDirectPaired;
}
constexpr bool IsTransposed(ConvAlgorithm algorithm) {
  return algorithm == ConvAlgorithm::kTransposed || algorithm == ConvAlgorithm::kTransposedMerged ||
         algorithm == ConvAlgorithm::kTransposedScattered;
}
constexpr bool IsWinograd(ConvAlgorithm algorithm) {
  return algorithm >= ConvAlgorithm::kWinograd2x2 && algorithm <= ConvAlgorithm::kWinogradBf16;
}
constexpr bool IsBf16(ConvAlgorithm algorithm) {
  return algorithm == ConvAlgorithm::kDirectBf16 || algorithm == ConvAlgorithm::kWinogradBf16;
}
// Whether each vector of outputs reads one vector of inputs. The weights must then be finite.
constexpr bool IsChannelwise(ConvAlgorithm algorithm) {
  return algorithm == ConvAlgorithm::kDepthwise || algorithm == ConvAlgorithm::kGrouped;
}

// The spelling in attributes.
std::string_view ConvAlgorithmName(ConvAlgorithm algorithm);
std::optional<ConvAlgorithm> ParseConvAlgorithm(std::string_view name);

// Whether the functions below take this pair. It does not depend on batch, image size or padding.
bool ConvSupports(ConvAlgorithm algorithm, const ConvShape& shape);
constexpr bool ConvTakesResidual(ConvAlgorithm algorithm) {
  return !IsChannelwise(algorithm) && !IsTransposed(algorithm);
}

// Fewer than the shape's own, with Winograd.
double ConvMultiplyAdds(ConvAlgorithm algorithm, const ConvShape& shape);

// In floats.
int64_t PackedConvSize(ConvAlgorithm algorithm, const ConvShape& shape);
// The part that every run reads. Winograd's weights go on with those of the direct convolution.
int64_t ConvReadSize(ConvAlgorithm algorithm, const ConvShape& shape);
// `weights` are as in ONNX: [outputs][group inputs][taps], or for a transposed algorithm
// [inputs][group outputs][taps].
void PackConvWeights(ConvAlgorithm algorithm, const ConvShape& shape, const float* weights,
                     float* packed);

// y = activation(convolution + bias + residual).
struct ConvData {
  const float* x = nullptr;
  const float* packed_weights = nullptr;
  const float* bias = nullptr;      // or null
  const float* residual = nullptr;  // shaped like y, which it may be; or null
  Activation activation = {};
  float* y = nullptr;
  std::byte* scratch = nullptr;  // aligned to 64 bytes
  // False if the weights end at ConvReadSize. Winograd then takes every tile, whatever it holds.
  bool has_direct_weights = true;
  // From one plane to the next, where a planar tensor is a part of a larger one.
  int64_t x_plane = 0;
  int64_t y_plane = 0;
  std::span<const float> upcoming = {};  // as in GemmArgs
};

// One of several convolutions that run together.
struct ConvStage {
  const float* packed_weights = nullptr;
  const float* bias = nullptr;  // or null
  Activation activation = {};
};

// `threads` is the size of the pool that will be passed.
size_t ConvScratchBytes(ConvAlgorithm algorithm, const ConvShape& shape, int threads);
// The output is not empty. `pool` may be null.
void Convolve(ConvAlgorithm algorithm, const ConvShape& shape, const ConvData& data,
              ThreadPool* pool);

}  // namespace openatc
