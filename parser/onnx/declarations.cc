#include "parser/onnx/declarations.h"

#include <llvm/ADT/StringRef.h>
#include <onnx/onnx_pb.h>

#include <algorithm>

#include "parser/onnx/model.h"
#include "parser/onnx/scope.h"

namespace openatc {
namespace {

// Newer element types than the linked ONNX has are left to the compiled model to name.
std::string TypeText(const onnx::TypeProto& type) {
  const auto element = [](int number) {
    return llvm::StringRef(onnx::TensorProto::DataType_Name(number)).lower();
  };
  const auto wrap = [](std::string_view start, const std::string& inner) {
    return inner.empty() ? inner : fmt::format("{}{})", start, inner);
  };
  if (type.has_tensor_type()) {
    const int number = type.tensor_type().elem_type();
    return number == onnx::TensorProto::UNDEFINED ? "" : wrap("tensor(", element(number));
  }
  if (type.has_sequence_type()) return wrap("seq(", TypeText(type.sequence_type().elem_type()));
  if (type.has_optional_type()) {
    return wrap("optional(", TypeText(type.optional_type().elem_type()));
  }
  if (!type.has_map_type()) return "";
  return wrap(fmt::format("map({},", element(type.map_type().key_type())),
              TypeText(type.map_type().value_type()));
}

DeclaredPort PortOf(const onnx::ValueInfoProto& info) {
  DeclaredPort port{.name = info.name(), .type = TypeText(info.type())};
  const onnx::TypeProto& type =
      info.type().has_optional_type() ? info.type().optional_type().elem_type() : info.type();
  if (!type.tensor_type().has_shape()) return port;
  std::vector<DeclaredDim>& shape = port.shape.emplace();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    shape.push_back(
        {dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param(), dim.denotation()});
  }
  return port;
}

struct LocationFinder {
  template <typename Message>
  void Visit(const google::protobuf::RepeatedPtrField<Message>& messages) {
    for (const Message& message : messages) Visit(message);
  }

  void Visit(const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") found.insert(entry.value());
    }
  }

  void Visit(const onnx::SparseTensorProto& tensor) {
    Visit(tensor.values());
    Visit(tensor.indices());
  }

  void Visit(const onnx::AttributeProto& attribute) {
    Visit(attribute.t());
    Visit(attribute.tensors());
    Visit(attribute.sparse_tensor());
    Visit(attribute.sparse_tensors());
    Visit(attribute.g());
    Visit(attribute.graphs());
  }

  void Visit(const onnx::NodeProto& node) { Visit(node.attribute()); }

  void Visit(const onnx::GraphProto& graph) {
    Visit(graph.initializer());
    Visit(graph.sparse_initializer());
    Visit(graph.node());
  }

  std::set<std::string>& found;
};

template <typename List, typename Predicate>
void EraseIf(List& list, Predicate predicate) {
  list.erase(std::remove_if(list.begin(), list.end(), predicate), list.end());
}

void SetShape(const std::vector<DeclaredDim>& dims, onnx::TypeProto& declared) {
  onnx::TypeProto& type = declared.has_optional_type()
                              ? *declared.mutable_optional_type()->mutable_elem_type()
                              : declared;
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  shape.clear_dim();
  for (const DeclaredDim& dim : dims) {
    auto& added = *shape.add_dim();
    if (dim.size >= 0) {
      added.set_dim_value(dim.size);
    } else if (!dim.name.empty()) {
      added.set_dim_param(dim.name);
    }
  }
}

}  // namespace

Result<Declarations> ReadDeclarations(std::string_view model_bytes) {
  onnx::ModelProto model;
  RETURN_IF_ERROR(ReadOnnxModel({.bytes = model_bytes}, model));
  const onnx::GraphProto& graph = model.graph();
  std::set<std::string> weights;
  for (const auto& weight : graph.initializer()) weights.insert(weight.name());
  for (const auto& weight : graph.sparse_initializer()) weights.insert(weight.values().name());

  Declarations declared{.has_model_version = model.has_model_version()};
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!weights.contains(input.name())) {
      declared.inputs.push_back(PortOf(input));
    } else if (model.ir_version() >= 4) {
      declared.overridable.push_back(PortOf(input));
    }
  }
  for (const auto& output : graph.output()) declared.outputs.push_back(PortOf(output));
  LocationFinder finder{declared.external_data};
  finder.Visit(graph);
  for (const onnx::FunctionProto& function : model.functions()) {
    finder.Visit(function.node());
    ASSIGN_OR_RETURN(const auto defaults, DefaultAttributes(function));
    for (const onnx::AttributeProto& attribute : defaults) finder.Visit(attribute);
  }
  return declared;
}

Result<std::string> RedeclareInputs(std::string_view model_bytes, const std::set<std::string>& fed,
                                    const std::map<std::string, std::vector<DeclaredDim>>& shapes) {
  onnx::ModelProto model;
  RETURN_IF_ERROR(ReadOnnxModel({.bytes = model_bytes}, model));
  onnx::GraphProto& graph = *model.mutable_graph();
  EraseIf(*graph.mutable_initializer(),
          [&](const auto& weight) { return fed.contains(weight.name()); });
  EraseIf(*graph.mutable_sparse_initializer(),
          [&](const auto& weight) { return fed.contains(weight.values().name()); });
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    const auto shape = shapes.find(input.name());
    if (shape != shapes.end()) SetShape(shape->second, *input.mutable_type());
  }
  return model.SerializeAsString();
}

}  // namespace openatc
