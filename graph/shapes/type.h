// What is known of a value before it is computed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/data/dense_tensor.h"
#include "graph/data/dtype.h"
#include "graph/shapes/dim.h"
#include "graph/shapes/shape.h"

namespace openatc {

enum class ValueKind : uint8_t { kTensor, kSequence, kMap, kMapSequence };

// Integer and bool tensors up to this size have their elements followed symbolically.
inline constexpr int64_t kMaxTrackedElements = 32;

struct Type {
  static Type OfTensor(DType dtype, Shape shape);
  static Type OfSequence(DType dtype, Shape element_shape = Shape::Unranked());
  static Type Of(const Tensor& tensor);  // without `elements`

  bool is_tensor() const { return kind == ValueKind::kTensor && !is_optional; }
  // "f32[n,3]", "seq<f32[*]>", "map<i64,f32[]>", "seq<map<string,f32[]>>", "optional<f32[2]>".
  std::string ToString() const;

  ValueKind kind = ValueKind::kTensor;
  bool is_optional = false;
  // Of the tensor, of each element of a sequence, or of each value of a map.
  DType dtype = DType::kUndefined;
  Shape shape = Shape::Unranked();
  DType key_dtype = DType::kUndefined;  // of a map
  // The row-major contents of a small i64, i32 or bool tensor of static shape, where known.
  std::optional<std::vector<Dim>> elements;
};

// Whether a tensor of this type can have `elements`.
bool TracksElements(DType dtype, const Shape& shape);
// The tensor that a type describes completely, because its elements are all constant.
std::optional<Tensor> KnownContents(const Type& type);

}  // namespace openatc

template <>
struct fmt::formatter<openatc::Type> : openatc::ToStringFormatter {};
