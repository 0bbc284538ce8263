// What the operators with subgraphs share. Their rules read the types that the subgraphs store,
// which hold for every run and every iteration.
#pragma once

#include <vector>

#include "base/status.h"
#include "graph/data/datum.h"
#include "register/definition/infer.h"
#include "register/definition/kernel.h"

namespace openatc {

// What is certain of a value that has either type.
Result<Type> EitherType(const Type& a, const Type& b);

// The node's subgraph `index`, once it has this many inputs and outputs.
Result<const Graph*> CheckedSubgraph(const Node& node, int index, int num_inputs, int num_outputs);

// The type after the last iteration of a value that goes round from `input` to `output` of a body.
Result<Type> CarriedType(const Type& initial, const Value& input, const Value& output);
// The type of `count` values of `step`, stacked along `axis`.
Result<Type> StackedType(const Value& step, int64_t axis, Dim count);

// A condition or a count is a tensor of one element, of any rank.
Status CheckSingle(std::string_view role, const Type& type, DType dtype);
Result<int64_t> SingleValue(std::string_view role, const Datum& datum);

std::vector<Datum> InputsFrom(const RunContext& c, int first);
// All inputs, for a subgraph that runs many times. A borrowed sequence is copied now, since a step
// that passes it on would copy it each time.
Result<std::vector<Datum>> InputsForSteps(const RunContext& c);

// Stacks outputs of a body over its iterations. `axes` has an entry for each such output; they
// are the last ones of both the body and the node.
class StepOutputs {
 public:
  explicit StepOutputs(DimsRef axes) : axes_(axes.begin(), axes.end()), steps_(axes.size()) {}

  Status Add(ArrayRef<Datum> body_outputs);
  void Reverse(int index);
  // Without iterations the outputs are empty, and their other dims are those that the body would
  // make from `body_inputs`, whose tensors need no data.
  Status Finish(RunContext& c, ArrayRef<Datum> body_inputs) const;

 private:
  Dims axes_;
  std::vector<std::vector<Datum>> steps_;
};

}  // namespace openatc
