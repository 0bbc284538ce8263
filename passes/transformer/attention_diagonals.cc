#include "passes/transformer/attention_diagonals.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cstring>

#include "passes/movement/sources.h"

namespace openatc {
namespace {

// Integers that are `offset` plus or minus their index along some axes.
struct Ramp {
  struct Slope {
    int axis;  // negative
    int sign;
    Dim extent;
  };

  Ramp Plus(int sign, const Ramp& other) const {
    Ramp sum{offset + (other.offset * sign), slopes};
    for (const Slope& slope : other.slopes) {
      sum.slopes.push_back({slope.axis, slope.sign * sign, slope.extent});
    }
    return sum;
  }

  Dim offset;
  SmallVector<Slope, 2> slopes;
};

std::optional<Dim> OnlyElement(const Value* value) {
  if (value->shape().NumElements() != 1) return std::nullopt;
  if (const Tensor* tensor = value->constant()) return Dim(tensor->IntAt(0));
  if (!value->type.elements || value->type.elements->front().is_unknown()) return std::nullopt;
  return value->type.elements->front();
}

// The only axis whose size may be other than 1, from the end.
std::optional<int> LongAxis(const Shape& shape) {
  const auto is_long = [](Dim size) { return size != 1; };
  if (llvm::count_if(shape, is_long) != 1) return std::nullopt;
  return static_cast<int>(llvm::find_if(shape, is_long) - shape.end());
}

std::optional<Ramp> ConstantRamp(const Tensor& tensor, std::optional<int> axis) {
  if (!axis || tensor.size() == 0) return std::nullopt;
  const int64_t first = tensor.IntAt(0);
  if (first > INT32_MAX) return std::nullopt;
  for (int64_t i = 1; i < tensor.size(); ++i) {
    if (tensor.IntAt(i) != first + i) return std::nullopt;
  }
  return Ramp{first, {{*axis, 1, tensor.size()}}};
}

// `budget` counts the nodes that may still be visited.
std::optional<Ramp> RampOf(const Value* value, int& budget) {
  if (--budget < 0 || (value->dtype() != DType::kI64 && value->dtype() != DType::kI32)) {
    return std::nullopt;
  }
  if (const std::optional<Dim> number = OnlyElement(value)) return Ramp{*number, {}};
  const std::optional<int> axis = LongAxis(value->shape());
  if (value->constant() != nullptr) return ConstantRamp(*value->constant(), axis);
  const Node* node = value->producer();
  if (node == nullptr) return std::nullopt;
  if (node->Is("Range")) {
    const std::optional<Dim> first = OnlyElement(node->input(0));
    if (!first || OnlyElement(node->input(2)) != Dim(1)) return std::nullopt;
    return Ramp{*first, {{-1, 1, value->shape()[0]}}};
  }
  const bool is_sum = node->Is("Add") || node->Is("Sub");
  if (!is_sum && !node->Is("Cast") && !node->Is("Expand") && !node->def->is_view) {
    return std::nullopt;
  }
  std::optional<Ramp> ramp = RampOf(node->input(0), budget);
  if (ramp && is_sum) {
    const std::optional<Ramp> other = RampOf(node->input(1), budget);
    return other ? std::optional(ramp->Plus(node->Is("Add") ? 1 : -1, *other)) : std::nullopt;
  }
  if (!ramp || !node->def->is_view) return ramp;
  const Shape& from = node->input(0)->shape();
  if (ramp->slopes.size() == 1 && axis && LongAxis(from) == ramp->slopes[0].axis) {
    ramp->slopes[0].axis = *axis;
    return ramp;
  }
  // Any other view has to leave the sloping axes, and those after them, where they are.
  for (const Ramp::Slope& slope : ramp->slopes) {
    for (int kept = slope.axis; kept < 0; ++kept) {
      if (from[kept] != value->shape()[kept]) return std::nullopt;
    }
  }
  return ramp;
}

std::optional<Triangle> ComparedPositions(const Node& node) {
  const bool is_negated = node.Is("Greater") || node.Is("GreaterOrEqual");
  if (!is_negated && !node.Is("Less") && !node.Is("LessOrEqual")) return std::nullopt;
  int budget = 2 * kMaxLookBack;
  const std::optional<Ramp> left = RampOf(node.input(0), budget);
  const std::optional<Ramp> right = RampOf(node.input(1), budget);
  if (!left || !right) return std::nullopt;
  const Ramp difference = left->Plus(-1, *right);
  if (difference.slopes.size() != 2) return std::nullopt;
  const bool has_key_first = difference.slopes[0].axis == -1;
  const Ramp::Slope key = difference.slopes[has_key_first ? 0 : 1];
  const Ramp::Slope query = difference.slopes[has_key_first ? 1 : 0];
  if (key.axis != -1 || query.axis != -2 || key.sign == query.sign) return std::nullopt;
  // The comparison, or its negation, is key.sign * d <= bound.
  const Dim bound = Dim(node.Is("Less") || node.Is("GreaterOrEqual") ? -1 : 0) - difference.offset;
  if (key.sign > 0) return Triangle{bound, !is_negated, query.extent, key.extent};
  return Triangle{Dim(-1) - bound, is_negated, query.extent, key.extent};
}

// The element of each diagonal that lies in the first row or column.
const std::byte* OnDiagonal(const Tensor& matrices, int64_t matrix, int64_t diagonal) {
  const int64_t columns = matrices.dims().back();
  const int64_t rows = matrices.dims().drop_back().back();
  const int64_t index =
      diagonal >= 0 ? std::min(diagonal, columns - 1) : std::min(-diagonal, rows - 1) * columns;
  return matrices.raw() + (((matrix * rows * columns) + index) * SizeOf(matrices.dtype()));
}

}  // namespace

std::optional<Triangle> TriangleOf(const Node& node) {
  if (!node.Is("Trilu")) return ComparedPositions(node);
  const std::optional<Dim> diagonal =
      node.input(1) != nullptr ? OnlyElement(node.input(1)) : Dim(0);
  if (!diagonal) return std::nullopt;
  const bool is_upper = node.attrs.Bool("upper");
  const Shape& shape = node.output()->shape();
  return Triangle{is_upper ? *diagonal - 1 : *diagonal, !is_upper, shape[-2], shape[-1]};
}

std::optional<double> UniformNumber(const Value* value) {
  bool is_cast = false;
  const Node* node = value->producer();
  for (int i = 0; i < kMaxLookBack && node != nullptr; ++i) {
    if (!node->def->is_view && !node->Is("Expand") && !node->Is("Cast")) break;
    is_cast = is_cast || node->Is("Cast");
    value = node->input(0);
    node = value->producer();
  }
  const bool is_filled = node != nullptr && node->Is("ConstantOfShape");
  const Tensor* tensor = is_filled ? &node->attrs.Get("value").AsTensor() : value->constant();
  if (tensor == nullptr || tensor->size() == 0 || tensor->dtype() == DType::kString) {
    return std::nullopt;
  }
  const size_t size = SizeOf(tensor->dtype());
  if (std::memcmp(tensor->raw(), tensor->raw() + size, tensor->bytes() - size) != 0) {
    return std::nullopt;
  }
  // 0 and 1 are the same in every type. Large integers are not in a double.
  const double number = tensor->DoubleAt(0);
  const bool is_exact =
      number == 0 || number == 1 || (!is_cast && kFloatTypes.Has(tensor->dtype()));
  return is_exact ? std::optional(number) : std::nullopt;
}

std::optional<Dims> EdgesOf(const Tensor& matrices, int most) {
  if (matrices.size() == 0) return std::nullopt;
  const int64_t columns = matrices.dims().back();
  const int64_t rows = matrices.dims().drop_back().back();
  const size_t size = SizeOf(matrices.dtype());
  Dims edges;
  for (int64_t matrix = 0; matrix < matrices.size() / rows / columns; ++matrix) {
    for (int64_t d = 1 - rows; d + 1 < columns; ++d) {
      const bool changes = std::memcmp(OnDiagonal(matrices, matrix, d),
                                       OnDiagonal(matrices, matrix, d + 1), size) != 0;
      if (changes && !llvm::is_contained(edges, d)) edges.push_back(d);
      if (std::ssize(edges) > most) return std::nullopt;
    }
    const std::byte* row = OnDiagonal(matrices, matrix, 0);
    for (int64_t i = 1; i < rows; ++i, row += columns * size) {
      if (std::memcmp(row, row + ((columns + 1) * size), (columns - 1) * size) != 0) {
        return std::nullopt;
      }
    }
  }
  return edges;
}

Result<Tensor> PickDiagonals(const Tensor& matrices, DimsRef diagonals) {
  const DimsRef leading = matrices.dims().drop_back(2);
  Dims dims(leading.begin(), leading.end());
  dims.append({std::ssize(diagonals), 1});
  ASSIGN_OR_RETURN(Tensor picked, Tensor::Allocate(matrices.dtype(), dims));
  std::byte* next = picked.raw();
  for (int64_t matrix = 0; matrix < Product(leading); ++matrix) {
    for (const int64_t d : diagonals) {
      next = std::copy_n(OnDiagonal(matrices, matrix, d), SizeOf(matrices.dtype()), next);
    }
  }
  return picked;
}

}  // namespace openatc
