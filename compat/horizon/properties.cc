#include "compat/horizon/properties.h"

#include <algorithm>
#include <string>

#include "compat/horizon/call.h"

namespace horizon {
namespace {

struct TypeRow {
  openatc_dtype dtype;
  hbDNNDataType type;
  int size;
};

constexpr TypeRow kTypes[] = {
    {OPENATC_I8, HB_DNN_TENSOR_TYPE_S8, 1},   {OPENATC_U8, HB_DNN_TENSOR_TYPE_U8, 1},
    {OPENATC_F16, HB_DNN_TENSOR_TYPE_F16, 2}, {OPENATC_I16, HB_DNN_TENSOR_TYPE_S16, 2},
    {OPENATC_U16, HB_DNN_TENSOR_TYPE_U16, 2}, {OPENATC_F32, HB_DNN_TENSOR_TYPE_F32, 4},
    {OPENATC_I32, HB_DNN_TENSOR_TYPE_S32, 4}, {OPENATC_U32, HB_DNN_TENSOR_TYPE_U32, 4},
    {OPENATC_F64, HB_DNN_TENSOR_TYPE_F64, 8}, {OPENATC_I64, HB_DNN_TENSOR_TYPE_S64, 8},
    {OPENATC_U64, HB_DNN_TENSOR_TYPE_U64, 8}};

void RequireDescribable(bool condition) {
  Require(condition,
          "the port is no tensor of plain numbers with a known rank of at most 8 and less than "
          "2 GiB; use openatc/model.h for this model",
          HB_DNN_INCOMPATIBLE_MODEL);
}

// The first dim may be larger, since that moves no element.
bool IsPadded(const hbDNNTensorShape& valid, const hbDNNTensorShape& aligned) {
  for (int axis = 1; axis < valid.numDimensions && axis < aligned.numDimensions; ++axis) {
    if (aligned.dimensionSize[axis] > valid.dimensionSize[axis]) return true;
  }
  return false;
}

}  // namespace

hbDNNTensorProperties Describe(openatc_dtype dtype, const std::vector<int64_t>& dims) {
  const TypeRow* row = std::ranges::find(kTypes, dtype, &TypeRow::dtype);
  RequireDescribable(row != std::end(kTypes) && dims.size() <= HB_DNN_TENSOR_MAX_DIMENSIONS);
  hbDNNTensorProperties properties = {};
  properties.tensorType = row->type;
  properties.tensorLayout = dims.size() == 4 ? HB_DNN_LAYOUT_NCHW : HB_DNN_LAYOUT_NONE;
  properties.validShape.numDimensions = static_cast<int32_t>(dims.size());
  int64_t bytes = row->size;
  for (size_t axis = dims.size(); axis-- > 0;) {
    RequireDescribable(dims[axis] <= INT32_MAX);
    properties.validShape.dimensionSize[axis] = static_cast<int32_t>(dims[axis]);
    properties.stride[axis] = static_cast<int32_t>(bytes);
    bytes = bytes < 0 || dims[axis] < 0 ? -1 : bytes * dims[axis];
    RequireDescribable(bytes <= INT32_MAX);
  }
  properties.alignedShape = properties.validShape;
  properties.alignedByteSize = static_cast<int32_t>(bytes);
  return properties;
}

hbDNNTensorProperties Describe(const openatc_port& port) {
  RequireDescribable(port.kind == OPENATC_TENSOR && port.rank >= 0);
  return Describe(port.dtype, {port.dims, port.dims + port.rank});
}

openatc::Value Borrow(const hbDNNTensor& tensor) {
  const hbDNNTensorShape& shape = tensor.properties.validShape;
  const TypeRow* row = std::ranges::find_if(
      kTypes, [&](const TypeRow& each) { return each.type == tensor.properties.tensorType; });
  Require(row != std::end(kTypes), "an input's tensorType is no type that a model can take");
  Require(shape.numDimensions >= 0 && shape.numDimensions <= HB_DNN_TENSOR_MAX_DIMENSIONS,
          "an input's validShape has an impossible number of dims");
  const std::vector<int64_t> dims(shape.dimensionSize, shape.dimensionSize + shape.numDimensions);
  const int32_t bytes = Describe(row->dtype, dims).alignedByteSize;
  Require(bytes >= 0, "an input's validShape has a free dim; set it to the real size");
  Require(!IsPadded(shape, tensor.properties.alignedShape),
          "an input's alignedShape is larger than its validShape; fill the memory without padding, "
          "and make the two equal");
  const hbSysMem& memory = tensor.sysMem[0];
  Require(memory.virAddr != nullptr && std::cmp_less_equal(bytes, memory.memSize),
          "an input's sysMem[0] is null, or smaller than its validShape needs");
  return openatc::Value::Borrow(row->dtype, dims, memory.virAddr, bytes);
}

}  // namespace horizon
