// A graph that runs until a count is reached or a condition fails.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "opp/control/subgraph.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

bool IsTrue(const Tensor* condition) {
  return condition != nullptr && condition->size() == 1 && condition->IntAt(0) != 0;
}

Dim NumIterations(InferContext& c, const Graph& body) {
  if (!IsTrue(body.outputs()[0]->constant()) || !IsTrue(c.constant(1))) return Dim::Unknown();
  const std::optional<DimList> limit = c.ints(0);
  return limit && limit->size() == 1 ? Max(limit->front(), 0) : Dim::Unknown();
}

Status InferLoop(InferContext& c) {
  ASSIGN_OR_RETURN(const Graph* body,
                   CheckedSubgraph(c.node(), 0, c.num_inputs(), c.num_outputs() + 1));
  RETURN_IF_ERROR(CheckSingle("trip count", c.type(0), DType::kI64));
  RETURN_IF_ERROR(CheckSingle("condition", c.type(1), DType::kBool));
  RETURN_IF_ERROR(CheckSingle("body's condition", body->outputs()[0]->type, DType::kBool));
  const int64_t num_carried = c.attrs().Int("num_carried");
  if (num_carried < 0 || num_carried > std::min(c.num_inputs() - 2, c.num_outputs())) {
    return Invalid("it cannot carry {} values", num_carried);
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Value& made = *body->outputs()[i + 1];
    ASSIGN_OR_RETURN(c.output(i), i < num_carried
                                      ? CarriedType(c.type(i + 2), *body->inputs()[i + 2], made)
                                      : StackedType(made, 0, NumIterations(c, *body)));
  }
  return OkStatus();
}

// Some bodies take the iteration number and the condition with a dim of 1.
Tensor Filling(const Value& input, DType dtype, const void* element) {
  return Tensor::View(dtype, Dims(std::max(input.shape().rank(), 0), 1), element);
}

Status RunLoop(RunContext& c) {
  const Graph& body = *c.node().subgraphs[0].graph;
  const int num_carried = static_cast<int>(c.attrs().Int("num_carried"));
  ASSIGN_OR_RETURN(const int64_t limit, SingleValue("trip count", c.input_datum(0)));
  ASSIGN_OR_RETURN(int64_t goes_on, SingleValue("condition", c.input_datum(1)));

  int64_t iteration = 0;
  constexpr bool kTrue = true;
  ASSIGN_OR_RETURN(std::vector<Datum> inputs, InputsForSteps(c));
  inputs[0] = Filling(*body.inputs()[0], DType::kI64, &iteration);
  inputs[1] = Filling(*body.inputs()[1], DType::kBool, &kTrue);
  StepOutputs steps(Dims(c.num_outputs() - num_carried, 0));
  for (; iteration < limit && goes_on != 0; ++iteration) {
    Result<std::vector<Datum>> results = c.RunSubgraph(0, inputs);
    if (!results.ok()) return results.status().At(fmt::format("iteration {}", iteration));
    ASSIGN_OR_RETURN(goes_on, SingleValue("body's condition", results->front()));
    RETURN_IF_ERROR(steps.Add(*results));
    std::move(results->begin() + 1, results->begin() + 1 + num_carried, inputs.begin() + 2);
  }
  for (int i = 0; i < num_carried; ++i) RETURN_IF_ERROR(c.SetOutput(i, inputs[i + 2]));
  return steps.Finish(c, inputs);
}

// `values` are the carried ones, then the captures. The body takes the iteration number, true and
// `values`; it returns a condition, the carried values, and the values to stack.
REG_OP(Loop)
    .Doc("Repeats a subgraph for a number of trips, or while a condition holds.")
    .INPUT(trip_count, "i64")
    .INPUT(condition, "bool")
    .DYNAMIC_INPUT(values, "")
    .DYNAMIC_OUTPUT(results, "")
    .REQUIRED_ATTR(num_carried, Int)
    .InferType(InferLoop)
    .SizesOutputs()
    .Kernel(RunLoop);

}  // namespace
}  // namespace openatc
