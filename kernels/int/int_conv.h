// Exact convolutions of unsigned bytes, on channels-last tensors. docs/kernels.md describes them.
// Every instruction set and thread count gives the same bits, up to those of an Activation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "base/thread_pool.h"
#include "kernels/conv/conv.h"
#include "kernels/int/levels.h"

namespace openatc {

// The sum of a convolution's level and a residual's, in steps of the result, without a division.
struct AffineSum {
  float own;
  float residual;
  float offset;
};

// What becomes of the sums. The arrays have an entry for each output channel.
struct IntConvEpilogue {
  enum class Kind : uint8_t {
    kSums,       // i32: sum + offset, modulo 2^32
    kFloats,     // f32: that * scale + bias with one rounding, clamped to [low, high]
    kLevels,     // u8: those floats rounded, plus sum.a.zero_point
    kActivated,  // u8: the activation of those floats, quantised by sum.y; it takes no residual
  };

  Kind kind = Kind::kSums;
  const int32_t* offsets = nullptr;
  const float* scales = nullptr;
  const float* bias = nullptr;
  // For kLevels they are whole, and are levels once the zero point is added.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  Activation activation;

  // Null, or shaped like y, which it may be. Then y is the levels of a sum, as in AddLevels. Its
  // first term is the floats, or the levels less their zero point, times `sum.a.scale`.
  const uint8_t* residual = nullptr;
  BinaryQuantization sum;
  std::optional<AffineSum> affine_sum;  // from FitAffineSum

  void* y = nullptr;
};

// One that gives the very levels of `epilogue.sum` for every pair of terms, if it finds any.
std::optional<AffineSum> FitAffineSum(const IntConvEpilogue& epilogue);

// Which of the two packed layouts the weights have.
inline bool IsDepthwise(const ConvShape& shape) {
  return shape.groups > 1 && shape.group_inputs() == 1 && shape.group_outputs() == 1;
}

// In bytes. Packed weights serve every batch, image size and padding.
int64_t PackedIntConvSize(const ConvShape& shape);

// `weights` are as in ONNX, and `zero_points` has one for each output channel. Each of those is
// replaced by what IntConvData still needs of it, and gets the sum of its weights less their zero
// point in `weight_sums`.
void PackIntConvWeights(const ConvShape& shape, const int8_t* weights, int32_t* zero_points,
                        int8_t* packed, int32_t* weight_sums);

// A sum is of x * (weight - its zero point). The offsets take care of the input's zero point.
struct IntConvData {
  const uint8_t* x = nullptr;
  uint8_t padding = 0;
  const int8_t* packed_weights = nullptr;
  const int32_t* weight_zero_points = nullptr;  // null if all are 0
  IntConvEpilogue epilogue;
  std::byte* scratch = nullptr;  // aligned to 64 bytes
};

// `threads` is the size of the pool that will be passed.
size_t IntConvScratchBytes(const ConvShape& shape, int threads);
// The weights and the output are not empty. `pool` may be null.
void ConvolveInts(const ConvShape& shape, const IntConvData& data, ThreadPool* pool);

}  // namespace openatc
