#include "atc/ports/port_types.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

#include "graph/types.h"
#include "runtime/input_check.h"

namespace openatc {
namespace {

// All of them for the empty name.
Result<std::vector<int>> OutputsNamed(const std::string& name, ArrayRef<std::string> aliases,
                                      const Graph& graph) {
  std::vector<int> found;
  std::string known;
  for (int i = 0; i < graph.outputs().size(); ++i) {
    const std::string& own = graph.output_name(i);
    const std::string alias = i < aliases.size() && !aliases[i].empty() ? aliases[i] : own;
    if (name.empty() || name == own || name == alias || name == own + ":0") found.push_back(i);
    known += fmt::format(" \"{}\"", alias);
  }
  if (!found.empty()) return found;
  return Invalid("\"{}\" is not an output", name)
      .Fix("add it to --out_nodes, or choose from" + known);
}

}  // namespace

Result<Value*> FindInput(const Graph& graph, std::string_view name) {
  for (Value* input : graph.inputs()) {
    if (input->name == name) return input;
  }
  return Invalid("the model has no input \"{}\"", name)
      .Fix("choose from its inputs: " + DescribeInputs(graph));
}

bool LabelChannelsLast(const Value* input, Program& program) {
  const ArrayRef<Value*> inputs = program.graph->inputs();
  std::vector<int>& formats = program.input_formats;
  for (const Value* other : inputs.drop_front(formats.size())) {
    formats.push_back(other->shape().rank() == 4 ? ge::FORMAT_NCHW : ge::FORMAT_ND);
  }
  int& format = formats[llvm::find(inputs, input) - inputs.begin()];
  return std::exchange(format, ge::FORMAT_NHWC) == ge::FORMAT_NHWC;
}

void RecordImageInput(const Value* input, ImageInput image, Program& program) {
  const ArrayRef<Value*> inputs = program.graph->inputs();
  image.input = llvm::find(inputs, input) - inputs.begin();
  program.image_inputs.push_back(image);
}

Status AdaptInput(Graph& graph, Value* input, const Type& type, std::string_view origin,
                  FunctionRef<Value*(Builder&)> convert) {
  // Holds the present readers apart from those that `convert` adds.
  Value* stand_in = graph.AddConstant(Tensor::OfInts({}));
  graph.ReplaceAllUses(input, stand_in);
  input->type = type;
  Builder builder(graph);
  builder.SetPlace(input->name, std::string(origin),
                   graph.nodes().empty() ? nullptr : &graph.nodes().front());
  graph.ReplaceAllUses(stand_in, convert(builder));
  return builder.status();
}

Status ApplyFp16Inputs(ArrayRef<std::string> names, Graph& graph) {
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(Value * input, FindInput(graph, name));
    const DType dtype = input->dtype();
    if (!input->type.is_tensor() || !kFloatTypes.Has(dtype)) {
      return Invalid("input \"{}\" is {}, not a tensor of floats", input->name, input->type)
          .Fix("leave it out of the flag; an input that has AIPP takes bytes");
    }
    RETURN_IF_ERROR(AdaptInput(graph, input, Type::OfTensor(DType::kF16, input->shape()),
                               "--input_fp16_nodes",
                               [&](Builder& b) { return b.Cast(input, dtype); }));
  }
  return OkStatus();
}

Status ApplyOutputTypes(ArrayRef<OutputType> types, ArrayRef<std::string> aliases, Graph& graph) {
  const std::vector<Value*> originals = graph.outputs();
  Builder builder(graph);
  for (const auto& [name, dtype] : types) {
    ASSIGN_OR_RETURN(const std::vector<int> outputs, OutputsNamed(name, aliases, graph));
    for (const int i : outputs) {
      builder.SetPlace(graph.output_name(i), "--output_type");
      graph.SetOutput(i, builder.Cast(originals[i], dtype));
      RETURN_IF_ERROR(builder.status()
                          .At(fmt::format("output \"{}\"", graph.output_name(i)))
                          .Fix("name only outputs that are tensors of numbers"));
    }
  }
  return OkStatus();
}

}  // namespace openatc
