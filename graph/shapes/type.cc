#include "graph/shapes/type.h"

#include <utility>

#include "graph/data/scalar.h"

namespace openatc {

Type Type::OfTensor(DType dtype, Shape shape) {
  return {.dtype = dtype, .shape = std::move(shape)};
}

Type Type::OfSequence(DType dtype, Shape element_shape) {
  return {.kind = ValueKind::kSequence, .dtype = dtype, .shape = std::move(element_shape)};
}

Type Type::Of(const Tensor& tensor) { return OfTensor(tensor.dtype(), Shape(tensor.dims())); }

std::string Type::ToString() const {
  std::string text = fmt::format("{}{}", dtype, shape);
  if (kind == ValueKind::kMap || kind == ValueKind::kMapSequence) {
    text = fmt::format("map<{},{}>", key_dtype, text);
  }
  if (kind == ValueKind::kSequence || kind == ValueKind::kMapSequence) text = "seq<" + text + ">";
  return is_optional ? "optional<" + text + ">" : text;
}

bool TracksElements(DType dtype, const Shape& shape) {
  if (!TypeSet{kIndexTypes, DType::kBool}.Has(dtype) || !shape.is_static()) return false;
  const Dim count = shape.NumElements();
  return count.is_constant() && count.value() >= 0 && count.value() <= kMaxTrackedElements;
}

std::optional<Tensor> KnownContents(const Type& type) {
  if (!type.elements) return std::nullopt;
  int64_t storage[kMaxTrackedElements] = {};
  int64_t index = 0;
  for (const Dim element : *type.elements) {
    if (!element.is_constant()) return std::nullopt;
    WriteInt(type.dtype, storage, index++, element.value());
  }
  return Tensor::Copy(type.dtype, type.shape.ToDims(), storage);
}

}  // namespace openatc
