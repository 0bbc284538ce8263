// ONNX's tensors, attributes and types as ours.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/status.h"
#include "graph/data/dense_tensor.h"
#include "graph/ir/attribute.h"
#include "graph/shapes/type.h"
#include "io/tensor_proto.h"
#include "parser/onnx/external_data.h"
#include "parser/onnx/parser.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class SparseTensorProto;
class TensorProto;
class TypeProto;
}  // namespace onnx

namespace openatc {

// Decodes each message once, however often its graph is imported. The messages outlive it.
class TensorDecoder {
 public:
  explicit TensorDecoder(std::string model_path) : external_(std::move(model_path)) {}

  Result<Tensor> Decode(const onnx::TensorProto& proto, Payload payload);
  Result<Tensor> Decode(const onnx::SparseTensorProto& proto, Payload payload);  // made dense
  // Nothing for graphs and types.
  Result<std::optional<Attribute>> Decode(const onnx::AttributeProto& proto, Payload payload);

 private:
  template <typename List>
  Result<std::optional<Attribute>> DecodeList(const List& protos, Payload payload);

  ExternalData external_;
  std::unordered_map<const void*, Tensor> decoded_;
};

// Free dims become unknown.
Result<Type> DecodeType(const onnx::TypeProto& proto);

// The inputs that have no initializer. Each free dim of a tensor gets a name.
Result<std::vector<ModelInput>> DecodeModelInputs(const onnx::GraphProto& graph);

}  // namespace openatc
