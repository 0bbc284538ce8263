#include "plugin/ge/convert.h"

#include <utility>

#include "graph/ir/compile_budget.h"

namespace openatc {
namespace {

template <typename T>
T Get(const ge::AttrValue& value) {
  T stored{};
  value.GetValue(stored);
  return stored;
}

template <typename T>
Attribute AsInts(const ge::AttrValue& value) {
  const auto items = Get<std::vector<T>>(value);
  return std::vector<int64_t>(items.begin(), items.end());
}

Result<Attribute> TensorsFromGe(const ge::AttrValue& value) {
  std::vector<Tensor> tensors;
  for (const ge::Tensor& tensor : Get<std::vector<ge::Tensor>>(value)) {
    ASSIGN_OR_RETURN(tensors.emplace_back(), FromGe(tensor));
  }
  for (const std::vector<int64_t>& row : Get<std::vector<std::vector<int64_t>>>(value)) {
    tensors.push_back(Tensor::OfInts(row));
  }
  return Attribute(std::move(tensors));
}

Result<ge::AttrValue> TensorsToGe(ArrayRef<Tensor> tensors) {
  std::vector<ge::Tensor> converted;
  for (const Tensor& tensor : tensors) {
    ASSIGN_OR_RETURN(converted.emplace_back(), ToGe(tensor));
  }
  return ge::AttrValue(converted);
}

Result<ge::AttrValue> RowsToGe(ArrayRef<Tensor> tensors) {
  std::vector<std::vector<int64_t>> rows;
  for (const Tensor& tensor : tensors) {
    if (tensor.dtype() != DType::kI64) return Invalid("{} is no list of ints", tensor.TypeText());
    rows.push_back(tensor.values<int64_t>().vec());
  }
  return ge::AttrValue(rows);
}

Result<std::vector<ge::DataType>> TypesNumbered(DimsRef numbers) {
  std::vector<ge::DataType> types;
  for (const int64_t number : numbers) {
    if (number < 0 || number >= ge::DT_MAX) return Invalid("{} is no ge::DataType", number);
    types.push_back(static_cast<ge::DataType>(number));
  }
  return types;
}

}  // namespace

// Offline models store an element type by GE's number.
Result<DType> FromGe(ge::DataType type) {
  if (const DType dtype = DTypeStoredAs(type); dtype != DType::kUndefined) return dtype;
  return Unsupported("ge::DataType {} has no tensors here", static_cast<int>(type))
      .Fix("use a float, integer, complex or bool type of 8 bits or more");
}

Result<ge::DataType> ToGe(DType dtype) {
  ASSIGN_OR_RETURN(const int64_t number, StoredNumberOf(dtype));
  return static_cast<ge::DataType>(number);
}

std::vector<int64_t> ToGeDims(const Shape& shape) {
  if (!shape.has_rank()) return ge::UNKNOWN_RANK;
  std::vector<int64_t> dims;
  for (const Dim dim : shape) dims.push_back(dim.is_constant() ? dim.value() : ge::UNKNOWN_DIM);
  return dims;
}

Shape FromGeDims(DimsRef dims) {
  if (dims == DimsRef(ge::UNKNOWN_RANK)) return Shape::Unranked();
  Shape shape;
  for (const int64_t dim : dims) shape.push_back(dim < 0 ? Dim::Unknown() : Dim(dim));
  return shape;
}

ge::TensorDesc ToGeDesc(const Type& type) {
  const Result<ge::DataType> element = ToGe(type.dtype);
  return ge::TensorDesc(ge::Shape(ToGeDims(type.shape)), ge::FORMAT_ND,
                        element.ok() ? *element : ge::DT_UNDEFINED);
}

Result<ge::Tensor> ToGe(const Tensor& tensor) {
  RETURN_IF_ERROR(ToGe(tensor.dtype()).status());
  return ge::Tensor(ToGeDesc(Type::Of(tensor)), tensor.raw<uint8_t>(), tensor.bytes());
}

Result<Tensor> FromGe(const ge::Tensor& tensor) {
  const ge::TensorDesc desc = tensor.GetTensorDesc();
  ASSIGN_OR_RETURN(const DType dtype, FromGe(desc.GetDataType()));
  const std::vector<int64_t> dims = desc.GetShape().GetDims();
  // Tensor(), the usual default of an attribute.
  if (dims.empty() && tensor.GetSize() == 0) return Tensor::Zeros(dtype, {0});
  ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, dims));
  if (bytes != tensor.GetSize()) {
    return Invalid("a tensor of {}{} takes {} bytes, but has {}", dtype, ToString(dims), bytes,
                   tensor.GetSize())
        .Fix("give ge::Tensor its size in bytes, and a description that matches its data");
  }
  if (bytes == 0) return Tensor::Zeros(dtype, dims);
  CompileBudget::AddSource(bytes);
  return Tensor::Copy(dtype, dims, tensor.GetData());
}

Result<gert::Tensor> ToGert(const Type& type, const Tensor* data) {
  if (!type.is_tensor()) return Unsupported("a plugin takes only tensors, not {}", type);
  if (type.shape.rank() > static_cast<int>(gert::Shape::kMaxDimNum)) {
    return Unsupported("{} has more dims than gert::Shape holds", type);
  }
  gert::Shape shape;
  for (const int64_t dim : ToGeDims(type.shape)) shape.AppendDim(dim);
  ge::DataType element = ge::DT_UNDEFINED;
  if (type.dtype != DType::kUndefined) {
    ASSIGN_OR_RETURN(element, ToGe(type.dtype));
  }
  gert::Tensor tensor({shape, shape}, {}, element);
  const size_t bytes = std::max<int64_t>(shape.GetShapeSize(), 0) * SizeOf(type.dtype);
  tensor.SetData(data == nullptr ? nullptr : const_cast<std::byte*>(data->raw()), bytes);
  return tensor;
}

Result<Dims> FromGert(const gert::Shape& shape) {
  if (shape.GetDimNum() > gert::Shape::kMaxDimNum) {
    return Error(Code::kPlugin, "a shape has {} dims, more than gert::Shape holds",
                 shape.GetDimNum());
  }
  Dims dims;
  for (size_t i = 0; i < shape.GetDimNum(); ++i) dims.push_back(shape[i]);
  return dims;
}

Result<Attribute> FromGe(const ge::AttrValue& value) {
  switch (ge::HandleAccess::TypeOf(value)) {
    case AttrType::kInt:
      return Attribute(Get<int64_t>(value));
    case AttrType::kBool:
      return Attribute(Get<bool>(value));
    case AttrType::kType:
      return Attribute(static_cast<int64_t>(Get<ge::DataType>(value)));
    case AttrType::kFloat:
      return Attribute(Get<float>(value));
    case AttrType::kString:
      return Attribute(Get<std::string>(value));
    case AttrType::kBytes: {
      const auto bytes = Get<std::vector<uint8_t>>(value);
      return Attribute(std::string(bytes.begin(), bytes.end()));
    }
    case AttrType::kTensor: {
      ASSIGN_OR_RETURN(Tensor tensor, FromGe(Get<ge::Tensor>(value)));
      return Attribute(std::move(tensor));
    }
    case AttrType::kListInt:
      return AsInts<int64_t>(value);
    case AttrType::kListBool:
      return AsInts<bool>(value);
    case AttrType::kListType:
      return AsInts<ge::DataType>(value);
    case AttrType::kListFloat:
      return Attribute(Get<std::vector<float>>(value));
    case AttrType::kListString:
      return Attribute(Get<std::vector<std::string>>(value));
    case AttrType::kListTensor:
    case AttrType::kListListInt:
      return TensorsFromGe(value);
    default:
      if (Get<ge::NamedAttrs>(value).GetAllAttrs().empty() &&
          Get<std::vector<ge::NamedAttrs>>(value).empty()) {
        return Attribute("");
      }
      return Unsupported("an offline model cannot hold NamedAttrs")
          .Fix("set its items as attributes of their own");
  }
}

Result<ge::AttrValue> ToGe(const Attribute& given, AttrType type) {
  ASSIGN_OR_RETURN(const Attribute value, ConvertAttribute(given, KindOf(type)));
  switch (type) {
    case AttrType::kInt:
      return ge::AttrValue(value.Int());
    case AttrType::kBool:
      return ge::AttrValue(value.Int() != 0);
    case AttrType::kType: {
      ASSIGN_OR_RETURN(const auto types, TypesNumbered(value.Int()));
      return ge::AttrValue(types[0]);
    }
    case AttrType::kFloat:
      return ge::AttrValue(value.Float());
    case AttrType::kString:
      return ge::AttrValue(value.String());
    case AttrType::kBytes:
      return ge::AttrValue(std::vector<uint8_t>(value.String().begin(), value.String().end()));
    case AttrType::kTensor: {
      ASSIGN_OR_RETURN(const ge::Tensor tensor, ToGe(value.AsTensor()));
      return ge::AttrValue(tensor);
    }
    case AttrType::kListInt:
      return ge::AttrValue(value.Ints().vec());
    case AttrType::kListBool:
      return ge::AttrValue(std::vector<bool>(value.Ints().begin(), value.Ints().end()));
    case AttrType::kListType: {
      ASSIGN_OR_RETURN(const auto types, TypesNumbered(value.Ints()));
      return ge::AttrValue(types);
    }
    case AttrType::kListFloat:
      return ge::AttrValue(value.Floats().vec());
    case AttrType::kListString:
      return ge::AttrValue(value.Strings().vec());
    case AttrType::kListTensor:
      return TensorsToGe(value.Tensors());
    case AttrType::kListListInt:
      return RowsToGe(value.Tensors());
    case AttrType::kNamedAttrs:
      return ge::AttrValue(ge::NamedAttrs());
    default:
      return ge::AttrValue();
  }
}

}  // namespace openatc
