#pragma once

#include "dali/pipeline/operator/operator.h"

namespace OPENATC_DALI_NAMESPACE {

// A model has no checkpoints, so it adds nothing.
template <typename Backend>
class StatelessOperator : public Operator<Backend> {
 public:
  explicit StatelessOperator(const OpSpec& spec) : Operator<Backend>(spec) {}
};

}  // namespace OPENATC_DALI_NAMESPACE
