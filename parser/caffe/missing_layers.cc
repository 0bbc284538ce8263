#include "parser/caffe/missing_layers.h"

#include "parser/caffe/literals.h"
#include "parser/caffe/plugin_scope.h"
#include "parser/plugin/attribute_watch.h"
#include "register/definition/node_form.h"

namespace openatc::caffe {
namespace {

Status DescribeUnknown(Layer& layer, const LayerSpec& spec, MissingNode& node) {
  if (const Message python = layer.text().Child("python_param"); spec.type == "Python") {
    node.key.type = python.String("module") + "." + python.String("layer");
  }
  for (const auto& [name, values] : ParametersOf(*spec.text)) {
    if (IsTrainingField(name)) continue;
    const Result<Attribute> value = AttributeOf(values, values.size() > 1);
    RETURN_IF_ERROR(value.status().At(name));
    node.attrs.Set(name, *value);
    if (values[0].AsTruthWord()) node.flags.push_back(name);
  }
  return OkStatus();
}

Status DescribeCustom(const Message& param, const Shape& first, MissingNode& node) {
  node.is_custom_layer = true;
  const std::vector<Message> shapes = param.Children("shape");
  for (auto [shape, output] : llvm::zip(shapes, node.outputs)) {
    output = Type::OfTensor(DType::kF32, Shape());
    for (const int64_t size : shape.Ints("dim")) {
      output.shape.push_back(size == -1 ? first[output.shape.rank()] : size);
    }
  }
  ASSIGN_OR_RETURN(const Attributes params, ParseLiterals(param.String("params", "")));
  for (const auto& [name, value] : params) {
    if (!IsBookkeeping(name)) node.attrs.Set(name, value);
  }
  return OkStatus();
}

}  // namespace

Result<std::optional<MissingNode>> DescribeIfMissing(Layer& layer, const Net& net,
                                                     const LayerSpec& spec) {
  MissingNode node{.key = layer.key, .name = spec.name};
  node.outputs.resize(spec.tops.size());
  const OriginMapping* mapping = FindOrigin(layer.key);
  if (mapping == nullptr) {
    RETURN_IF_ERROR(DescribeUnknown(layer, spec, node));
  } else {
    if (spec.type != "Custom" || mapping->plugin != nullptr || spec.bottoms.empty())
      return std::optional<MissingNode>();
    const Message param = layer.text().Child("custom_param");
    node.key.type = param.String("kind");
    const Resolver& resolver = layer.resolver();
    if (resolver.FindCppForm(node.key.type) || resolver.FindPythonForm(node.key.type))
      return std::optional<MissingNode>();
    RETURN_IF_ERROR(DescribeCustom(param, layer.inputs[0]->shape(), node));
  }
  RETURN_IF_ERROR(layer.findings().failure);
  layer.AppendBlobsToInputs();
  for (const int bottom : spec.bottoms) node.inputs.push_back({net.blobs[bottom]});
  node.inputs.resize(layer.inputs.size(), {"blob"});
  DescribeInputs(layer, node);
  return std::optional(std::move(node));
}

}  // namespace openatc::caffe
