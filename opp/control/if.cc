// The choice between two graphs.
#include "opp/control/subgraph.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferIf(InferContext& c) {
  RETURN_IF_ERROR(CheckSingle("condition", c.type(0), DType::kBool));
  const int num_captures = c.num_inputs() - 1;
  ASSIGN_OR_RETURN(const Graph* yes, CheckedSubgraph(c.node(), 0, num_captures, c.num_outputs()));
  ASSIGN_OR_RETURN(const Graph* no, CheckedSubgraph(c.node(), 1, num_captures, c.num_outputs()));
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Result<Type> type = EitherType(yes->outputs()[i]->type, no->outputs()[i]->type);
    if (!type.ok()) return type.status().At(fmt::format("output {}", i));
    c.output(i) = *type;
  }
  return OkStatus();
}

Status RunIf(RunContext& c) {
  ASSIGN_OR_RETURN(const int64_t holds, SingleValue("condition", c.input_datum(0)));
  ASSIGN_OR_RETURN(const auto results, c.RunSubgraph(holds != 0 ? 0 : 1, InputsFrom(c, 1)));
  for (int i = 0; i < c.num_outputs(); ++i) RETURN_IF_ERROR(c.SetOutput(i, results[i]));
  return OkStatus();
}

// Its subgraphs are the branches for true and for false. Each takes all the captures.
REG_OP(If)
    .Doc("Runs one of two subgraphs, as the condition says.")
    .INPUT(condition, "bool")
    .DYNAMIC_INPUT(captures, "")
    .DYNAMIC_OUTPUT(results, "")
    .InferType(InferIf)
    .SizesOutputs()
    .Kernel(RunIf);

Status InferRequire(InferContext& c) { return CheckSingle("condition", c.type(0), DType::kBool); }

Status RunRequire(RunContext& c) {
  ASSIGN_OR_RETURN(const int64_t holds, SingleValue("condition", c.input_datum(0)));
  if ((holds != 0) == c.attrs().Bool("expected")) return OkStatus();
  return Invalid("{}", c.attrs().String("cause"))
      .At(c.attrs().String("place"))
      .Fix(c.attrs().String("fix"));
}

// Ends the run with an error unless the condition is as expected. It stands in for a branch that
// cannot run on the shapes that the model was compiled for.
REG_OP(Require)
    .Doc("Fails the run unless the condition is as expected.")
    .INPUT(condition, "bool")
    .REQUIRED_ATTR(expected, Int)
    .REQUIRED_ATTR(cause, String)
    .ATTR(place, String, "")
    .ATTR(fix, String, "")
    .InferType(InferRequire)
    .Impure()
    .Kernel(RunRequire);

}  // namespace
}  // namespace openatc
