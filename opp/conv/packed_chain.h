// What a PackedConv node computes: one convolution, with the work around it that it has taken over.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/conv/conv_chain.h"
#include "opp/conv/packed_layer.h"

namespace openatc {

class OpDeclaration;

enum PackedConvInput : uint8_t {
  kConvX,
  kConvWeights,
  kConvBias,
  kConvResidual,
  kConvScales,
  kConvLaterWeights,  // and bias, for each later stage
  kConvMoreX = kConvLaterWeights + (2 * (kMaxChainStages - 1)),
};

// The input of a stage's weights, which its bias follows.
constexpr int StageWeightsInput(int stage) {
  return stage == 0 ? kConvWeights : kConvLaterWeights + (2 * (stage - 1));
}
constexpr int PartInput(int part) { return part == 0 ? kConvX : kConvMoreX + part - 1; }

// A pointwise convolution in one group, of the stage before it.
struct LaterStage {
  ConvAlgorithm algorithm;
  int64_t outputs;
  Activation activation;
};

struct PackedChain {
  // For OpDeclaration::With.
  static void DeclareAttributes(OpDeclaration& op);
  static Result<PackedChain> Read(const Attributes& attrs);
  // Leaves the first stage's own attributes alone.
  void Write(Attributes& attrs) const;

  // Stage 0 is `first`.
  int stages() const { return 1 + static_cast<int>(later.size()); }
  Result<PackedLayer> Stage(int index) const;

  PackedLayer first;
  SmallVector<LaterStage, 2> later;
  // The channels that each part of the input gives. Without any, there is one part, and it is
  // whole.
  SmallVector<IndexRange, 2> parts;
  // If any, the means, scales and shifts of the input's channels, which a Relu follows.
  std::vector<float> norm;
  bool is_x_planar = false;
  bool is_y_planar = false;
};

}  // namespace openatc
