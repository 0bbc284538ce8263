// Runs a graph on the calibration data: in float32 for its statistics, and reduced for its
// accuracy.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "atc/calibrate/calibration_data.h"
#include "atc/calibrate/reduce.h"
#include "atc/calibrate/similarity.h"
#include "graph/ir/copy_graph.h"
#include "passes/quantize/insert_qdq.h"
#include "runtime/loaded_model.h"

namespace openatc {

struct OutputAccuracy {
  std::string name;
  Similarity similarity;    // over all the data
  double worst_cosine = 1;  // of a single sample
  std::string worst_file;
};

// One node in reduced precision, among others in float32.
struct NodeLoss {
  std::string name;
  std::string origin;
  Similarity own;  // of its result
  // What the cosines of the model's outputs lose, summed. Only where effects are weighed.
  double effect = 0;
};

class Trials {
 public:
  // All three must outlive this, and the program must stay as it is while this is used.
  Trials(const Program& program, const CalibrationData& data, const PipelineSteps& steps)
      : program_(program), data_(data), steps_(steps) {}

  // Comes first.
  Status LoadReference();

  // Returns the statistics by the program's own values, and keeps them for the trials below.
  Result<Calibration> Calibrate(RangeMethod method, double percentile, const PassOptions& options);

  Result<std::vector<OutputAccuracy>> MeasureOutputs(const PassOptions& options) const;

  // The nodes that lose anything, the worst first. Weighing effects takes a run of the model for
  // each node and sample, and orders the nodes by them.
  Result<std::vector<NodeLoss>> MeasureNodes(const PassOptions& options, bool weighs_effects) const;

 private:
  struct Probe;

  Program Around(std::unique_ptr<Graph> graph) const;
  Result<std::unique_ptr<LoadedModel>> LoadReduced(Program program, const ValueMap& copies,
                                                   const PassOptions& options, int threads) const;
  Status AddProbes(const Graph& graph, const PassOptions& options,
                   std::vector<Probe>& probes) const;
  Status WeighEffects(MutableArrayRef<Probe> probes) const;

  const Program& program_;
  const CalibrationData& data_;
  const PipelineSteps& steps_;
  std::unique_ptr<LoadedModel> reference_;  // not lowered, so that every tensor can be seen
  ValueMap in_reference_;
  Calibration calibration_;  // by the reference's values
};

}  // namespace openatc
