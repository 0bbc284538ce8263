// Types, tensors and attributes, between GE's forms and the IR's.
#pragma once

#include <vector>

#include "base/status.h"
#include "exe_graph/runtime/tensor.h"
#include "graph/ir/attribute.h"
#include "graph/shapes/type.h"
#include "plugin/ge/handles.h"

namespace openatc {

// Only the types whose elements lie in memory alike on both sides.
Result<DType> FromGe(ge::DataType type);
Result<ge::DataType> ToGe(DType dtype);

// -1 is a free dim, and {-2} a shape without rank.
std::vector<int64_t> ToGeDims(const Shape& shape);
Shape FromGeDims(DimsRef dims);

// The element type is DT_UNDEFINED where GE has none for it.
ge::TensorDesc ToGeDesc(const Type& type);
Result<ge::Tensor> ToGe(const Tensor& tensor);
Result<Tensor> FromGe(const ge::Tensor& tensor);
// A view, with data unless `data` is null.
Result<gert::Tensor> ToGert(const Type& type, const Tensor* data);
Result<Dims> FromGert(const gert::Shape& shape);

Result<Attribute> FromGe(const ge::AttrValue& value);
Result<ge::AttrValue> ToGe(const Attribute& value, AttrType type);

}  // namespace openatc
