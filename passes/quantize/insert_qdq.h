// Turns the convolutions of a float graph, and the nodes between them, into QDQ form. From there
// they are lowered like those of a model that arrives quantised.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <unordered_map>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"
#include "passes/pass.h"
#include "passes/quantize/histogram.h"

namespace openatc {

struct TensorStatistics {
  ValueRange range;
  std::vector<double> channel_means;  // along axis 1; empty if they are not known
};

using Calibration = std::unordered_map<const Value*, TensorStatistics>;

// The values whose statistics InsertQdq needs, under these pins or any more.
std::vector<const Value*> ValuesToCalibrate(const Graph& graph, const PassOptions& options);

// A value without statistics stays float. Both functions take in subgraphs.
Status InsertQdq(Graph& graph, const Calibration& calibration, const PassOptions& options);

}  // namespace openatc
