// A direct convolution, a depthwise one and perhaps a pointwise one, computed a strip of rows at a
// time so that the wide tensors between them never leave the cache.
#pragma once

#include <cstddef>
#include <optional>

#include "kernels/conv/conv.h"
#include "kernels/gemm/gemm.h"

namespace openatc {

constexpr bool SuitsBlock(ConvAlgorithm algorithm) {
  return algorithm == ConvAlgorithm::kDirect || algorithm == ConvAlgorithm::kDirectBf16;
}

// All have two spatial axes, and each one's input is the output of the one before.
struct ConvBlockShape {
  ConvShape expand;                  // in one group
  ConvShape depthwise;               // or kGrouped
  std::optional<ConvShape> project;  // pointwise, in one group
  // These satisfy SuitsBlock.
  ConvAlgorithm expand_algorithm = ConvAlgorithm::kDirect;
  ConvAlgorithm project_algorithm = ConvAlgorithm::kDirect;
};

struct ConvBlockData {
  const float* x = nullptr;
  ConvStage expand;
  ConvStage depthwise;
  ConvStage project;
  const float* residual = nullptr;  // of the projection, or null
  float* y = nullptr;
  std::byte* scratch = nullptr;
};

// The product that projects some pixels, without its left operand and its scratch.
GemmArgs ProjectionOf(const ConvBlockShape& shape, const ConvBlockData& data, IndexRange pixels);

// Whether this beats separate convolutions, on a nominal cache.
bool ConvBlockPays(const ConvShape& expand, const ConvShape& depthwise);

// As ConvScratchBytes and Convolve.
size_t ConvBlockScratchBytes(const ConvBlockShape& shape, int threads);
void ConvolveBlock(const ConvBlockShape& shape, const ConvBlockData& data, ThreadPool* pool);

}  // namespace openatc
