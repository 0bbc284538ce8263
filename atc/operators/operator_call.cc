#include "atc/operators/operator_call.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/quote.h"
#include "base/suggest.h"
#include "parser/onnx/model.h"
#include "parser/onnx/parser.h"

namespace openatc {
namespace {

using onnx::AttributeProto;

Status Encode(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  for (const int64_t dim : tensor.dims()) proto.add_dims(dim);
  if (tensor.dtype() == DType::kString) {
    for (const auto text : tensor.values<std::string_view>()) *proto.add_string_data() = text;
    return OkStatus();
  }
  if (tensor.dtype() != DType::kBool && BitsOf(tensor.dtype()) < 8) {
    return Unsupported("it is a tensor of {}", tensor.dtype()).Fix("give it in a wider type");
  }
  proto.set_raw_data(tensor.raw<char>(), tensor.bytes());
  return OkStatus();
}

Status Encode(const Attribute& value, AttributeProto& proto) {
  constexpr AttributeProto::AttributeType kTypes[] = {
      AttributeProto::INT,     AttributeProto::FLOAT,  AttributeProto::STRING,
      AttributeProto::TENSOR,  AttributeProto::INTS,   AttributeProto::FLOATS,
      AttributeProto::STRINGS, AttributeProto::TENSORS};
  proto.set_type(kTypes[static_cast<int>(value.kind())]);
  switch (value.kind()) {
    case AttrKind::kInt:
      proto.set_i(value.Int());
      break;
    case AttrKind::kFloat:
      proto.set_f(value.Float());
      break;
    case AttrKind::kString:
      proto.set_s(value.String());
      break;
    case AttrKind::kTensor:
      return Encode(value.AsTensor(), *proto.mutable_t());
    case AttrKind::kListInt:
      for (const int64_t item : value.Ints()) proto.add_ints(item);
      break;
    case AttrKind::kListFloat:
      for (const float item : value.Floats()) proto.add_floats(item);
      break;
    case AttrKind::kListString:
      for (const std::string& item : value.Strings()) proto.add_strings(item);
      break;
    case AttrKind::kListTensor:
      for (const Tensor& item : value.Tensors())
        RETURN_IF_ERROR(Encode(item, *proto.add_tensors()));
  }
  return OkStatus();
}

// An expansion may ignore an attribute that it does not know. Plugins make their own checks.
Status CheckDeclared(const ListedOperator& op, std::string_view name) {
  std::vector<std::string> names;
  names.reserve(op.def.attrs.size());
  for (const AttrDef& attr : op.def.attrs) names.push_back(attr.name);
  if (op.is_loaded() || !op.has_signature || llvm::is_contained(names, name)) return OkStatus();
  return Invalid("the operator has no such attribute").Fix(Suggest(name, names, "attributes"));
}

Status AddAttributes(const ListedOperator& op, const OperatorCall& call, onnx::NodeProto& node) {
  for (const auto& [name, value] : call.attrs) {
    AttributeProto& proto = *node.add_attribute();
    proto.set_name(name);
    RETURN_IF_ERROR(CheckDeclared(op, name).At("attribute " + Quote(name)));
    RETURN_IF_ERROR(Encode(value, proto).At("attribute " + Quote(name)));
  }
  for (const auto& [name, bytes] : call.graphs) {
    AttributeProto& proto = *node.add_attribute();
    proto.set_name(name);
    proto.set_type(AttributeProto::GRAPH);
    if (proto.mutable_g()->ParseFromString(bytes)) continue;
    return Invalid("it is no graph").At("attribute " + Quote(name)).Fix("give an onnx.GraphProto");
  }
  return OkStatus();
}

// The port's own name where it is free, since errors show it.
std::string ValueName(ArrayRef<PortDef> ports, size_t index, std::string_view side) {
  const bool is_fixed = index < ports.size() &&
                        llvm::none_of(
                            ports.take_front(index + 1),
                            [](const PortDef& port) { return port.arity == Arity::kDynamic; });
  return is_fixed ? fmt::format("{} {}", side, ports[index].name)
                  : fmt::format("{} {}", side, index);
}

Status CheckInputCount(const ListedOperator& op, size_t count) {
  const auto is_dynamic = [](const PortDef& port) { return port.arity == Arity::kDynamic; };
  const std::vector<PortDef>& ports = op.def.inputs;
  if (!op.has_signature || count <= ports.size() || llvm::any_of(ports, is_dynamic)) return {};
  return Invalid("it takes at most {} inputs, and was given {}", ports.size(), count)
      .Fix("give attributes by name");
}

// The number of values of the lists that this attribute counts, or 1 if the call does not tell.
int64_t ListLength(const OpDef& def, const OperatorCall& call, const std::string& attribute) {
  const Attribute* given = call.attrs.Find(attribute);
  if (given != nullptr) return given->kind() == AttrKind::kInt ? given->Int() : 1;
  const int64_t lists =
      llvm::count_if(def.inputs, [&](const PortDef& port) { return port.count == attribute; });
  if (lists > 0) return (std::ssize(call.inputs) - (std::ssize(def.inputs) - lists)) / lists;
  const AttrDef* declared = def.FindAttr(attribute);
  return declared != nullptr && declared->default_value ? declared->default_value->Int() : 1;
}

int OutputCount(const OpDef& def, const OperatorCall& call) {
  constexpr int64_t kLongestList = 65535;  // a longer one fails as one that does not fit
  int64_t count = DefaultOutputCount(def);
  for (const PortDef& port : def.outputs) {
    if (port.count.empty()) continue;
    count += std::clamp<int64_t>(ListLength(def, call, port.count), 0, kLongestList) - 1;
  }
  return static_cast<int>(count);
}

Result<onnx::ModelProto> MakeModel(const ListedOperator& op, const OperatorCall& call) {
  RETURN_IF_ERROR(CheckInputCount(op, call.inputs.size()));
  onnx::ModelProto model;
  model.set_ir_version(onnx::IR_VERSION);
  Opsets opsets{{std::string(kOnnxDomain), kNewestOpset}};
  if (op.is_loaded() || op.domain != kOnnxDomain) opsets[op.domain] = op.versions.back();
  for (const auto& [domain, version] : opsets) {
    onnx::OperatorSetIdProto& import = *model.add_opset_import();
    import.set_domain(domain);
    import.set_version(version);
  }
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::NodeProto& node = *graph.add_node();
  node.set_name(op.def.name);
  node.set_op_type(op.def.name);
  node.set_domain(op.domain);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    *node.add_input() = call.inputs[i] ? ValueName(op.def.inputs, i, "in") : "";
    if (!call.inputs[i]) continue;
    // ImportCall gives it its real type.
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(node.input(i));
    input.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  }
  const int num_outputs = call.num_outputs > 0 ? call.num_outputs : OutputCount(op.def, call);
  for (int i = 0; i < num_outputs; ++i) {
    *node.add_output() = ValueName(op.def.outputs, i, "out");
    onnx::ValueInfoProto& output = *graph.add_output();
    output.set_name(node.output(i));
    // A hint, which counts only for a plugin that has no rule for the type.
    if (!op.is_loaded() || call.inputs.empty() || !call.inputs[0]) continue;
    output.mutable_type()->mutable_tensor_type()->set_elem_type(
        static_cast<int>(call.inputs[0]->dtype));
  }
  RETURN_IF_ERROR(AddAttributes(op, call, node));
  return model;
}

}  // namespace

int DefaultOutputCount(const OpDef& def) {
  const int64_t required =
      llvm::count_if(def.outputs, [](const auto& port) { return port.arity != Arity::kOptional; });
  return static_cast<int>(required > 0 ? required : std::max<int64_t>(def.outputs.size(), 1));
}

Result<Program> ImportCall(const Resolver& resolver, const ListedOperator& op,
                           const OperatorCall& call) {
  const Result<onnx::ModelProto> model = MakeModel(op, call);
  RETURN_IF_ERROR(model.status().At(op.def.name));
  const auto set_types = [&](std::vector<ModelInput>& inputs) {
    auto input = inputs.begin();
    for (const std::optional<Type>& type : call.inputs) {
      if (type) (input++)->type = *type;
    }
    return OkStatus();
  };
  const std::string bytes = model->SerializeAsString();
  std::vector<std::string> warnings;
  Result<std::unique_ptr<Graph>> graph = [&] {
    // Notes would be about a model that the caller has never seen.
    const MessageCapture capture([&](Severity severity, std::string_view text) {
      if (severity == Severity::kWarning) warnings.emplace_back(text);
    });
    return ParseOnnx({.bytes = bytes, .edit_inputs = set_types, .resolver = resolver});
  }();
  for (const std::string& warning : warnings) Warn(warning);
  RETURN_IF_ERROR(graph.status().Fix(
      fmt::format("check the inputs and attributes against opptool doc {}", op.def.name)));
  return Program{.graph = *std::move(graph)};
}

}  // namespace openatc
