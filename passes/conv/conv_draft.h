// A copy of a PackedConv node to edit.
#pragma once

#include <optional>
#include <vector>

#include "opp/conv/packed_chain.h"
#include "passes/rewriter.h"

namespace openatc {

struct ConvDraft {
  // `node` may be null, or another operator.
  static std::optional<ConvDraft> Of(const Node* node);

  int parts() const { return std::max(1, static_cast<int>(chain.parts.size())); }
  bool has_plain_input() const {
    return chain.parts.empty() && chain.norm.empty() && !chain.is_x_planar &&
           inputs[kConvScales] == nullptr;
  }
  ConvAlgorithm& algorithm(int stage) {
    return stage == 0 ? chain.first.algorithm : chain.later[stage - 1].algorithm;
  }
  // With its layouts, for an input of a typical size. Nothing if that does not fit.
  std::optional<ConvShape> TypicalShape(int stage, const PassOptions& options) const;

  // The node goes where `place` is.
  Value* Emit(Node& place, Rewriter& rw);

  const Node* node;
  PackedChain chain;
  std::vector<Value*> inputs;  // up to kConvMoreX at least
};

}  // namespace openatc
