#include "parser/onnx/decode.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

#include "graph/ir/limits.h"

namespace openatc {
namespace {

constexpr std::string_view kExportAgain = "the model is damaged; export it again";

ExternalRange RangeOf(const onnx::TensorProto& proto) {
  ExternalRange range;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") range.location = entry.value();
    if (entry.key() == "offset") range.offset = entry.value();
    if (entry.key() == "length") range.length = entry.value();
  }
  return range;
}

Result<Tensor> DecodeDense(const onnx::TensorProto& proto, Payload payload,
                           ExternalData& external) {
  if (proto.has_segment()) {
    return Unsupported("the tensor is stored in segments").Fix("save it as external data");
  }
  if (proto.data_location() != onnx::TensorProto::EXTERNAL ||
      proto.data_type() == onnx::TensorProto::STRING) {
    return DecodeTensorProto(proto, payload);
  }
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(proto.data_type()));
  const Dims dims(proto.dims().begin(), proto.dims().end());
  ASSIGN_OR_RETURN(const size_t size, RawDataSize(dtype, dims));
  ASSIGN_OR_RETURN(const SharedBytes mapped, external.Map(RangeOf(proto), size));
  return TensorOverRawData(mapped, dtype, dims);
}

// `indices` has, for each value, a position in the flattened tensor or a row of coordinates.
Result<Tensor> Densify(const Tensor& values, const Tensor& indices, DimsRef dims) {
  ASSIGN_OR_RETURN(Tensor dense, Tensor::Zeros(values.dtype(), dims));
  const Dims limits = indices.rank() == 2 ? Dims(dims.begin(), dims.end()) : Dims{dense.size()};
  if (!kIntegerTypes.Has(indices.dtype()) || indices.size() != values.size() * limits.size()) {
    return Invalid("sparse indices {} do not fit values {} and shape {}", indices.TypeText(),
                   values.TypeText(), ToString(dims));
  }
  const size_t width = SizeOf(values.dtype());
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      const int64_t index = indices.IntAt(next++);
      if (index < 0 || index >= limit) {
        return Invalid("the sparse index {} lies outside shape {}", index, ToString(dims));
      }
      position = position * limit + index;
    }
    std::memcpy(dense.raw() + position * width, values.raw() + i * width, width);
  }
  if (dense.dtype() == DType::kString) dense.OwnStrings();
  return dense;
}

// The earliest models do not say which field holds the value.
onnx::AttributeProto::AttributeType KindOf(const onnx::AttributeProto& proto) {
  using A = onnx::AttributeProto;
  if (proto.type() != A::UNDEFINED) return proto.type();
  if (proto.has_f()) return A::FLOAT;
  if (proto.has_i()) return A::INT;
  if (proto.has_s()) return A::STRING;
  if (proto.has_t()) return A::TENSOR;
  if (proto.has_g()) return A::GRAPH;
  if (proto.floats_size() > 0) return A::FLOATS;
  return proto.strings_size() > 0 ? A::STRINGS : A::INTS;
}

Result<std::optional<Attribute>> AsAttribute(const Result<Tensor>& tensor) {
  if (!tensor.ok()) return tensor.status();
  return Attribute(*tensor);
}

template <typename TensorTypeProto>
Result<Type> DecodeTensorType(const TensorTypeProto& proto) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(proto.elem_type()));
  if (!proto.has_shape()) return Type::OfTensor(dtype, Shape::Unranked());
  RETURN_IF_ERROR(CheckRank(proto.shape().dim_size()));
  Shape shape;
  for (const onnx::TensorShapeProto::Dimension& dim : proto.shape().dim()) {
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : Dim::Unknown());
  }
  return Type::OfTensor(dtype, shape);
}

Status CannotNest(std::string_view container, const Type& item) {
  return Unsupported("a {} of {} is not supported", container, item)
      .Fix("use tensors, sequences of tensors or of maps, and maps of tensors");
}

// Exporters write these for any dim that they do not know, so two of them need not be equal.
bool IsPlaceholder(llvm::StringRef name) {
  constexpr std::string_view kPlaceholders[] = {"",     "?",   "*",       "_",   "-1",     "none",
                                                "null", "unk", "unknown", "any", "dynamic"};
  return llvm::is_contained(kPlaceholders, name.trim().lower());
}

Result<Type> DecodeInputType(const onnx::TypeProto& proto) {
  ASSIGN_OR_RETURN(Type type, DecodeType(proto));
  // Exporters describe a sequence by one of its items, which says nothing of the others.
  if (type.kind == ValueKind::kSequence) type.shape = Shape::Unranked();
  const onnx::TensorShapeProto& shape = proto.tensor_type().shape();
  for (int axis = 0; axis < shape.dim_size(); ++axis) {
    const std::string& name = shape.dim(axis).dim_param();
    if (!IsPlaceholder(name)) type.shape.Set(axis, Dim::Named(name));
  }
  return type;
}

class DimNames {
 public:
  explicit DimNames(const std::vector<ModelInput>& inputs) {
    for (const ModelInput& input : inputs) {
      for (const Dim dim : input.type.shape) taken_.insert(dim.name());
    }
  }

  Dim Fresh(std::string_view input, int axis) {
    std::string name = fmt::format("{}_dim{}", input, axis);
    while (!taken_.insert(name).second) name += '_';
    return Dim::Named(name);
  }

 private:
  llvm::StringSet<> taken_;
};

}  // namespace

Result<Tensor> TensorDecoder::Decode(const onnx::TensorProto& proto, Payload payload) {
  if (const auto known = decoded_.find(&proto); known != decoded_.end()) return known->second;
  const Result<Tensor> tensor = DecodeDense(proto, payload, external_);
  if (!tensor.ok()) return tensor.status().Fix(kExportAgain);
  return decoded_[&proto] = *tensor;
}

Result<Tensor> TensorDecoder::Decode(const onnx::SparseTensorProto& proto, Payload payload) {
  if (const auto known = decoded_.find(&proto); known != decoded_.end()) return known->second;
  ASSIGN_OR_RETURN(const Tensor values, Decode(proto.values(), payload));
  Tensor indices = Tensor::OfInts({});
  if (proto.has_indices()) {
    ASSIGN_OR_RETURN(indices, Decode(proto.indices(), payload));
  }
  const Dims dims(proto.dims().begin(), proto.dims().end());
  const Result<Tensor> dense = Densify(values, indices, dims);
  if (!dense.ok()) return dense.status().Fix(kExportAgain);
  return decoded_[&proto] = *dense;
}

template <typename List>
Result<std::optional<Attribute>> TensorDecoder::DecodeList(const List& protos, Payload payload) {
  std::vector<Tensor> tensors;
  for (const auto& proto : protos) {
    ASSIGN_OR_RETURN(tensors.emplace_back(), Decode(proto, payload));
  }
  return Attribute(std::move(tensors));
}

Result<std::optional<Attribute>> TensorDecoder::Decode(const onnx::AttributeProto& proto,
                                                       Payload payload) {
  using A = onnx::AttributeProto;
  switch (KindOf(proto)) {
    case A::INT:
      return Attribute(proto.i());
    case A::FLOAT:
      return Attribute(proto.f());
    case A::STRING:
      return Attribute(proto.s());
    case A::INTS:
      return Attribute(std::vector<int64_t>(proto.ints().begin(), proto.ints().end()));
    case A::FLOATS:
      return Attribute(std::vector<float>(proto.floats().begin(), proto.floats().end()));
    case A::STRINGS:
      return Attribute(std::vector<std::string>(proto.strings().begin(), proto.strings().end()));
    case A::TENSOR:
      return AsAttribute(Decode(proto.t(), payload));
    case A::SPARSE_TENSOR:
      return AsAttribute(Decode(proto.sparse_tensor(), payload));
    case A::TENSORS:
      return DecodeList(proto.tensors(), payload);
    case A::SPARSE_TENSORS:
      return DecodeList(proto.sparse_tensors(), payload);
    default:
      return std::optional<Attribute>();
  }
}

Result<Type> DecodeType(const onnx::TypeProto& proto) {
  if (proto.has_tensor_type()) return DecodeTensorType(proto.tensor_type());
  if (proto.has_sparse_tensor_type()) return DecodeTensorType(proto.sparse_tensor_type());
  if (proto.has_optional_type()) {
    ASSIGN_OR_RETURN(Type type, DecodeType(proto.optional_type().elem_type()));
    type.is_optional = true;
    return type;
  }
  if (proto.has_sequence_type()) {
    ASSIGN_OR_RETURN(Type type, DecodeType(proto.sequence_type().elem_type()));
    const bool is_map = type.kind == ValueKind::kMap && !type.is_optional;
    if (!is_map && !type.is_tensor()) return CannotNest("sequence", type);
    type.kind = is_map ? ValueKind::kMapSequence : ValueKind::kSequence;
    return type;
  }
  if (proto.has_map_type()) {
    ASSIGN_OR_RETURN(Type type, DecodeType(proto.map_type().value_type()));
    if (!type.is_tensor()) return CannotNest("map", type);
    type.kind = ValueKind::kMap;
    type.shape = Shape();
    ASSIGN_OR_RETURN(type.key_dtype, DTypeNumbered(proto.map_type().key_type()));
    return type;
  }
  if (proto.has_opaque_type()) {
    return Unsupported("the type is opaque, so only its maker knows what it holds")
        .Fix("export the model with tensors, sequences or maps in its place");
  }
  return Invalid("no type is declared");
}

Dim FreshDim(const std::vector<ModelInput>& inputs, std::string_view name, int axis) {
  return DimNames(inputs).Fresh(name, axis);
}

Result<std::vector<ModelInput>> DecodeModelInputs(const onnx::GraphProto& graph) {
  llvm::StringSet<> defined;
  for (const onnx::TensorProto& weight : graph.initializer()) defined.insert(weight.name());
  for (const auto& weight : graph.sparse_initializer()) defined.insert(weight.values().name());

  std::vector<ModelInput> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!defined.insert(input.name()).second) continue;
    const Result<Type> type = DecodeInputType(input.type());
    if (!type.ok()) {
      return type.status()
          .At(fmt::format("input \"{}\"", input.name()))
          .Fix("declare the input with an element type");
    }
    inputs.push_back({input.name(), *type});
  }
  DimNames names(inputs);
  for (ModelInput& input : inputs) {
    Shape& shape = input.type.shape;
    for (int axis = 0; input.type.is_tensor() && axis < shape.rank(); ++axis) {
      if (shape[axis].is_unknown()) shape.Set(axis, names.Fresh(input.name, axis));
    }
  }
  return inputs;
}

}  // namespace openatc
