#include "compat/aicpu/convert.h"

#include <span>

#include "graph/types.h"

namespace aicpu {
namespace {

constexpr std::pair<DataType, openatc_dtype> kTypes[] = {
    {DT_FLOAT, OPENATC_F32},  {DT_FLOAT16, OPENATC_F16},   {DT_BF16, OPENATC_BF16},
    {DT_DOUBLE, OPENATC_F64}, {DT_INT8, OPENATC_I8},       {DT_INT16, OPENATC_I16},
    {DT_INT32, OPENATC_I32},  {DT_INT64, OPENATC_I64},     {DT_UINT8, OPENATC_U8},
    {DT_UINT16, OPENATC_U16}, {DT_UINT32, OPENATC_U32},    {DT_UINT64, OPENATC_U64},
    {DT_BOOL, OPENATC_BOOL},  {DT_COMPLEX64, OPENATC_C64}, {DT_COMPLEX128, OPENATC_C128},
};

template <typename T>
std::span<const T> ValuesOf(const openatc_attr& attr) {
  return {static_cast<const T*>(attr.values), attr.count};
}

}  // namespace

int GetSizeByDataType(DataType type) {
  return ge::GetSizeByDataType(static_cast<ge::DataType>(type));
}

DataType ToAicpu(openatc_dtype dtype) {
  for (const auto& [theirs, ours] : kTypes) {
    if (ours == dtype) return theirs;
  }
  return DT_UNDEFINED;
}

void HostAccess::Show(const openatc_operand& operand, Tensor& tensor) {
  constexpr int64_t kNoRank = -2;
  tensor.type_ = ToAicpu(operand.dtype);
  tensor.data_ = operand.data;
  tensor.bytes_ = operand.bytes;
  tensor.grow_ = nullptr;
  TensorShape& shape = *tensor.shape_;
  const int64_t* dims = operand.max_dims != nullptr ? operand.max_dims : operand.dims;
  if (operand.rank < 0) {
    shape.dims_ = {kNoRank};
  } else {
    shape.dims_.assign(dims, dims + operand.rank);
  }
  shape.format_ = FORMAT_ND;
  shape.is_unknown_ = operand.data == nullptr;
  shape.has_set_dims_ = false;
}

AttrValue HostAccess::AttrOf(const openatc_attr& attr) {
  AttrValue value;
  switch (attr.kind) {
    case OPENATC_ATTR_FLOAT:
      for (const float number : ValuesOf<float>(attr)) value.floats_.push_back(number);
      break;
    case OPENATC_ATTR_STRING:
      for (const openatc_string& text : ValuesOf<openatc_string>(attr)) {
        value.texts_.emplace_back(text.data, text.data + text.size);
      }
      break;
    case OPENATC_ATTR_TENSOR:
      for (const openatc_tensor& view : ValuesOf<openatc_tensor>(attr)) {
        Show({view.dtype, static_cast<int>(view.rank), view.dims, const_cast<void*>(view.data),
              view.bytes},
             value.tensors_.emplace_back());
        if (view.dtype != OPENATC_I64 || attr.is_list == 0) continue;
        const auto* row = static_cast<const int64_t*>(view.data);
        value.rows_.emplace_back(row, row + (view.bytes / sizeof(int64_t)));
        value.shapes_.emplace_back().dims_ = value.rows_.back();
      }
      break;
    default:
      for (const int64_t number : ValuesOf<int64_t>(attr)) {
        value.ints_.push_back(number);
        if (attr.kind != OPENATC_ATTR_DTYPE) continue;
        value.ints_.back() = ToAicpu(static_cast<openatc_dtype>(number));
      }
      // GE has no shape attribute, so a shape is a list of ints.
      if (attr.is_list != 0) value.shapes_.emplace_back().dims_ = value.ints_;
  }
  return value;
}

}  // namespace aicpu
