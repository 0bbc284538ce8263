#include "plugin/ge/convert.h"

#include <utility>

#include "graph/ir/compile_budget.h"

namespace openatc {
namespace {

constexpr std::pair<DType, ge::DataType> kElementTypes[] = {
    {DType::kF32, ge::DT_FLOAT},       {DType::kF16, ge::DT_FLOAT16},
    {DType::kBF16, ge::DT_BF16},       {DType::kF64, ge::DT_DOUBLE},
    {DType::kI8, ge::DT_INT8},         {DType::kI16, ge::DT_INT16},
    {DType::kI32, ge::DT_INT32},       {DType::kI64, ge::DT_INT64},
    {DType::kU8, ge::DT_UINT8},        {DType::kU16, ge::DT_UINT16},
    {DType::kU32, ge::DT_UINT32},      {DType::kU64, ge::DT_UINT64},
    {DType::kBool, ge::DT_BOOL},       {DType::kC64, ge::DT_COMPLEX64},
    {DType::kC128, ge::DT_COMPLEX128},
};

struct AttrTypeRow {
  std::string_view name;
  GeAttrType type;
  AttrKind kind;
};

// The first row of a type has its name, and the first of a kind has its plain type.
constexpr AttrTypeRow kAttrTypes[] = {
    {"Int", GeAttrType::kInt, AttrKind::kInt},
    {"Float", GeAttrType::kFloat, AttrKind::kFloat},
    {"String", GeAttrType::kString, AttrKind::kString},
    {"Tensor", GeAttrType::kTensor, AttrKind::kTensor},
    {"ListInt", GeAttrType::kListInt, AttrKind::kListInt},
    {"ListFloat", GeAttrType::kListFloat, AttrKind::kListFloat},
    {"ListString", GeAttrType::kListString, AttrKind::kListString},
    {"ListTensor", GeAttrType::kListTensor, AttrKind::kListTensor},
    {"Bool", GeAttrType::kBool, AttrKind::kInt},
    {"Type", GeAttrType::kType, AttrKind::kInt},
    {"Bytes", GeAttrType::kBytes, AttrKind::kString},
    {"ListBool", GeAttrType::kListBool, AttrKind::kListInt},
    {"ListType", GeAttrType::kListType, AttrKind::kListInt},
    {"ListListInt", GeAttrType::kListListInt, AttrKind::kListTensor},
    {"NamedAttrs", GeAttrType::kNamedAttrs, AttrKind::kString},
    {"ListNamedAttrs", GeAttrType::kListNamedAttrs, AttrKind::kString},
    {"AscendString", GeAttrType::kString, AttrKind::kString},
    {"ListAscendString", GeAttrType::kListString, AttrKind::kListString},
};

const AttrTypeRow& RowOf(GeAttrType type) {
  for (const AttrTypeRow& row : kAttrTypes) {
    if (row.type == type) return row;
  }
  return kAttrTypes[0];
}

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

Result<DType> FromGe(ge::DataType type) {
  for (const auto& [ours, theirs] : kElementTypes) {
    if (theirs == type) return ours;
  }
  return Unsupported("ge::DataType {} has no tensors here", static_cast<int>(type))
      .Fix("use a float, integer, complex or bool type of 8 bits or more");
}

Result<ge::DataType> ToGe(DType dtype) {
  for (const auto& [ours, theirs] : kElementTypes) {
    if (ours == dtype) return theirs;
  }
  return Unsupported("a plugin cannot be given a tensor of {}", dtype)
      .Fix("cast it in the model to a float, integer, complex or bool type that GE has");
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

std::string_view NameOf(GeAttrType type) { return RowOf(type).name; }

std::optional<GeAttrType> GeAttrTypeNamed(std::string_view name) {
  for (const AttrTypeRow& row : kAttrTypes) {
    if (row.name == name) return row.type;
  }
  return std::nullopt;
}

AttrKind KindOf(GeAttrType type) { return RowOf(type).kind; }

GeAttrType PlainTypeOf(AttrKind kind) {
  for (const AttrTypeRow& row : kAttrTypes) {
    if (row.kind == kind) return row.type;
  }
  return GeAttrType::kAny;
}

Result<Attribute> FromGe(const ge::AttrValue& value) {
  switch (ge::HandleAccess::TypeOf(value)) {
    case GeAttrType::kInt:
      return Attribute(Get<int64_t>(value));
    case GeAttrType::kBool:
      return Attribute(Get<bool>(value));
    case GeAttrType::kType:
      return Attribute(static_cast<int64_t>(Get<ge::DataType>(value)));
    case GeAttrType::kFloat:
      return Attribute(Get<float>(value));
    case GeAttrType::kString:
      return Attribute(Get<std::string>(value));
    case GeAttrType::kBytes: {
      const auto bytes = Get<std::vector<uint8_t>>(value);
      return Attribute(std::string(bytes.begin(), bytes.end()));
    }
    case GeAttrType::kTensor: {
      ASSIGN_OR_RETURN(Tensor tensor, FromGe(Get<ge::Tensor>(value)));
      return Attribute(std::move(tensor));
    }
    case GeAttrType::kListInt:
      return AsInts<int64_t>(value);
    case GeAttrType::kListBool:
      return AsInts<bool>(value);
    case GeAttrType::kListType:
      return AsInts<ge::DataType>(value);
    case GeAttrType::kListFloat:
      return Attribute(Get<std::vector<float>>(value));
    case GeAttrType::kListString:
      return Attribute(Get<std::vector<std::string>>(value));
    case GeAttrType::kListTensor:
    case GeAttrType::kListListInt:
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

Result<ge::AttrValue> ToGe(const Attribute& given, GeAttrType type) {
  ASSIGN_OR_RETURN(const Attribute value, ConvertAttribute(given, KindOf(type)));
  switch (type) {
    case GeAttrType::kInt:
      return ge::AttrValue(value.Int());
    case GeAttrType::kBool:
      return ge::AttrValue(value.Int() != 0);
    case GeAttrType::kType: {
      ASSIGN_OR_RETURN(const auto types, TypesNumbered(value.Int()));
      return ge::AttrValue(types[0]);
    }
    case GeAttrType::kFloat:
      return ge::AttrValue(value.Float());
    case GeAttrType::kString:
      return ge::AttrValue(value.String());
    case GeAttrType::kBytes:
      return ge::AttrValue(std::vector<uint8_t>(value.String().begin(), value.String().end()));
    case GeAttrType::kTensor: {
      ASSIGN_OR_RETURN(const ge::Tensor tensor, ToGe(value.AsTensor()));
      return ge::AttrValue(tensor);
    }
    case GeAttrType::kListInt:
      return ge::AttrValue(value.Ints().vec());
    case GeAttrType::kListBool:
      return ge::AttrValue(std::vector<bool>(value.Ints().begin(), value.Ints().end()));
    case GeAttrType::kListType: {
      ASSIGN_OR_RETURN(const auto types, TypesNumbered(value.Ints()));
      return ge::AttrValue(types);
    }
    case GeAttrType::kListFloat:
      return ge::AttrValue(value.Floats().vec());
    case GeAttrType::kListString:
      return ge::AttrValue(value.Strings().vec());
    case GeAttrType::kListTensor:
      return TensorsToGe(value.Tensors());
    case GeAttrType::kListListInt:
      return RowsToGe(value.Tensors());
    case GeAttrType::kNamedAttrs:
      return ge::AttrValue(ge::NamedAttrs());
    default:
      return ge::AttrValue();
  }
}

}  // namespace openatc
