// A graph that runs once for each position of some tensors, or each item of some sequences.
#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include "opp/control/subgraph.h"
#include "opp/sequence/pieces.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

struct ScanLayout {
  explicit ScanLayout(const Attributes& attrs)
      : num_carried(attrs.Int("num_carried")),
        input_axes(attrs.Ints("scan_input_axes")),
        input_directions(attrs.Ints("scan_input_directions")),
        output_axes(attrs.Ints("scan_output_axes")),
        output_directions(attrs.Ints("scan_output_directions")) {}

  bool Fits(int num_inputs, int num_outputs) const {
    return num_carried >= 0 && !input_axes.empty() &&
           num_carried <= num_inputs - std::ssize(input_axes) &&
           num_carried == num_outputs - std::ssize(output_axes) &&
           input_directions.size() == input_axes.size() &&
           output_directions.size() == output_axes.size();
  }
  int Port(size_t scanned) const { return static_cast<int>(num_carried + scanned); }

  int64_t num_carried;
  DimsRef input_axes, input_directions, output_axes, output_directions;
};

Result<Dim> ScanLength(InferContext& c, const ScanLayout& layout) {
  Dim length = Dim::Unknown();
  for (size_t i = 0; i < layout.input_axes.size(); ++i) {
    const Type& type = c.type(layout.Port(i));
    if (!type.is_tensor()) return Invalid("scan input {} is {}", i, type).Fix("scan a tensor");
    if (!type.shape.has_rank()) continue;
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(layout.input_axes[i], type.shape.rank()));
    if (ProvablyDiffer(length, type.shape[axis])) {
      return Invalid("the scan inputs have the lengths {} and {}", length, type.shape[axis])
          .Fix("give them one length along their scan axes");
    }
    length = Merge(length, type.shape[axis]);
  }
  return length;
}

Status InferScan(InferContext& c) {
  ASSIGN_OR_RETURN(const Graph* body,
                   CheckedSubgraph(c.node(), 0, c.num_inputs(), c.num_outputs()));
  const ScanLayout layout(c.attrs());
  if (!layout.Fits(c.num_inputs(), c.num_outputs())) {
    return Invalid("its lists of axes and directions do not match its inputs and outputs")
        .Fix("give each list one entry for each scan input or scan output");
  }
  ASSIGN_OR_RETURN(const Dim length, ScanLength(c, layout));
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Value& made = *body->outputs()[i];
    ASSIGN_OR_RETURN(c.output(i),
                     i < layout.num_carried
                         ? CarriedType(c.type(i), *body->inputs()[i], made)
                         : StackedType(made, layout.output_axes[i - layout.num_carried], length));
  }
  return OkStatus();
}

Status RunScan(RunContext& c) {
  const ScanLayout layout(c.attrs());
  const int64_t length = c.input(layout.Port(0)).dim(layout.input_axes[0]);
  ASSIGN_OR_RETURN(std::vector<Datum> inputs, InputsForSteps(c));
  SmallVector<int> axes;
  for (size_t i = 0; i < layout.input_axes.size(); ++i) {
    const Tensor& whole = c.input(layout.Port(i));
    ASSIGN_OR_RETURN(axes.emplace_back(), NormalizeAxis(layout.input_axes[i], whole.rank()));
    const Shape step = WithoutAxis(Shape(whole.dims()), axes[i]);
    inputs[layout.Port(i)] = Tensor::View(whole.dtype(), step.ToDims(), nullptr);
  }
  StepOutputs steps(layout.output_axes);
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t index = layout.input_directions[i] != 0 ? length - 1 - step : step;
      ASSIGN_OR_RETURN(inputs[layout.Port(i)], StepOf(c.input(layout.Port(i)), axes[i], index));
    }
    Result<std::vector<Datum>> results = c.RunSubgraph(0, inputs);
    if (!results.ok()) return results.status().At(fmt::format("iteration {}", step));
    RETURN_IF_ERROR(steps.Add(*results));
    std::move(results->begin(), results->begin() + layout.num_carried, inputs.begin());
  }
  for (int i = 0; i < layout.num_carried; ++i) RETURN_IF_ERROR(c.SetOutput(i, inputs[i]));
  for (int i = 0; i < layout.output_directions.size(); ++i) {
    if (layout.output_directions[i] != 0) steps.Reverse(i);
  }
  return steps.Finish(c, inputs);
}

// `values` are the carried ones, the scanned ones, then the captures.
REG_OP(Scan)
    .Doc("Runs a subgraph on each slice of its inputs, carrying state along.")
    .DYNAMIC_INPUT(values, "")
    .DYNAMIC_OUTPUT(results, "")
    .REQUIRED_ATTR(num_carried, Int)
    .REQUIRED_ATTR(scan_input_axes, ListInt)
    .REQUIRED_ATTR(scan_input_directions, ListInt)
    .REQUIRED_ATTR(scan_output_axes, ListInt)
    .REQUIRED_ATTR(scan_output_directions, ListInt)
    .InferType(InferScan)
    .SizesOutputs()
    .Kernel(RunScan);

Status InferSequenceMap(InferContext& c) {
  ASSIGN_OR_RETURN(const Graph* body,
                   CheckedSubgraph(c.node(), 0, c.num_inputs(), c.num_outputs()));
  if (c.type(0).kind != ValueKind::kSequence || c.type(0).is_optional) {
    return Invalid("input 0 is {}", c.type(0)).Fix("give it a sequence of tensors");
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Type& item = body->outputs()[i]->type;
    if (!item.is_tensor()) return Invalid("the body makes {}", item).Fix("have it make tensors");
    c.output(i) = Type::OfSequence(item.dtype, item.shape);
  }
  return OkStatus();
}

Status RunSequenceMap(RunContext& c) {
  const size_t length = c.input_datum(0).num_items();
  SmallVector<int> mapped;
  for (int i = 0; i < c.num_inputs() - c.attrs().Int("num_captures") && i < c.num_inputs(); ++i) {
    if (!c.input_datum(i).is_sequence()) continue;
    if (const size_t other = c.input_datum(i).num_items(); other != length) {
      return Invalid("the sequences have {} and {} items", length, other)
          .Fix("give them one length");
    }
    mapped.push_back(i);
  }
  ASSIGN_OR_RETURN(std::vector<Datum> inputs, InputsForSteps(c));
  std::vector<std::vector<Datum>> sequences(c.num_outputs());
  for (size_t item = 0; item < length; ++item) {
    for (const int i : mapped) inputs[i] = c.input_datum(i).item(item);
    const Result<std::vector<Datum>> results = c.RunSubgraph(0, inputs);
    if (!results.ok()) return results.status().At(fmt::format("item {}", item));
    for (int i = 0; i < c.num_outputs(); ++i) sequences[i].push_back((*results)[i]);
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    RETURN_IF_ERROR(c.SetOutput(i, Datum::Sequence(std::move(sequences[i]))));
  }
  return OkStatus();
}

// The body gets one item of each sequence among `values`, except for the captures at their end.
REG_OP(SequenceMap)
    .Doc("Runs a subgraph on each tensor of a sequence.")
    .DYNAMIC_INPUT(values, "")
    .DYNAMIC_OUTPUT(results, "")
    .ATTR(num_captures, Int, 0)
    .InferType(InferSequenceMap)
    .SizesOutputs()
    .Kernel(RunSequenceMap);

}  // namespace
}  // namespace openatc
