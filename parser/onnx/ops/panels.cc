#include "parser/onnx/ops/panels.h"

#include <numeric>
#include <utility>
#include <vector>

#include "kernels/gemm/gemm.h"
#include "parser/onnx/ops/expansion.h"

namespace openatc {

Value* PadToMultiple(Builder& b, Value* x, int64_t axis, int64_t step) {
  const Dim size = x->shape()[axis];
  if (size.is_constant() && size.value() % step == 0) return x;
  Value* missing = b.Op("Mod", {b.Op("Neg", {SizeAlong(b, x, axis)}), b.Ints({step})});
  return b.Op("Pad", {x, Join(b, {b.Ints({0}), missing}, 0), nullptr, b.Ints({axis})});
}

Value* InPanels(Builder& b, Value* x, int axis, int rank) {
  x = PadToMultiple(b, x, axis, kPanelColumns);
  Value* width = b.Ints({kPanelColumns});
  x = RegroupLast(b, x, rank - axis,
                  {b.Op("Div", {SizeAlong(b, x, axis), width}), width,
                   b.Op("Shape", {x}, {{"start", axis + 1}})});
  Dims order(rank + 1);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis + 1], order[axis + 2]);
  return b.Op("Transpose", {x}, {{"perm", order}});
}

Value* SplitNibbles(Builder& b, Value* bytes) {
  Value* x = Unsqueezed(b, bytes, {-1});
  Value* lower = b.Op("BitwiseAnd", {x, b.Scalar(DType::kU8, 15)});
  Value* upper = b.Op("BitShift", {x, b.Scalar(DType::kU8, 4)}, {{"direction", "RIGHT"}});
  return RegroupLast(b, Join(b, {lower, upper}, -1), 2,
                     {b.Op("Mul", {SizeAlong(b, bytes, -1), b.Ints({2})})});
}

Value* RegroupLast(Builder& b, Value* x, int count, ArrayRef<Value*> sizes) {
  std::vector<Value*> dims{b.Op("Shape", {x}, {{"end", -count}})};
  dims.insert(dims.end(), sizes.begin(), sizes.end());
  return b.Op("Reshape", {x, Join(b, dims, 0)}, {{"allowzero", 1}});
}

}  // namespace openatc
