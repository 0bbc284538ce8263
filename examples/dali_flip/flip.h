// Swaps the top and the bottom of each sample, in DALI's current interface.
#pragma once

#include <vector>

#include "dali/pipeline/operator/operator.h"

namespace example {

template <typename Backend>
class FlipRows : public dali::Operator<Backend> {
 public:
  explicit FlipRows(const dali::OpSpec& spec) : dali::Operator<Backend>(spec) {}

 protected:
  bool SetupImpl(std::vector<dali::OutputDesc>& outputs, const dali::Workspace& ws) override {
    const auto& input = ws.Input<Backend>(0);
    DALI_ENFORCE(input.sample_dim() > 0, "a sample must have rows");
    outputs = {{input.shape(), input.type()}};
    return true;
  }

  void RunImpl(dali::Workspace& ws) override;
};

}  // namespace example
