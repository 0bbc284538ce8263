// ONNX Runtime's quantised matrix products and tables, as float work on dequantised operands. The
// passes put that on the integer and narrow-weight kernels.
#include <algorithm>

#include "opp/matmul/linear.h"
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// One scale for the tensor, or one for each index along `axis`.
Value* Dequantize(ImportContext& c, Value* levels, Value* scale, Value* zero_point, int64_t axis) {
  return c.Op("DequantizeLinear", {levels, c.Cast(scale, DType::kF32), zero_point},
              {{"axis", axis}});
}

Status ReturnBiased(ImportContext& c, Value* product, Value* bias, DType dtype) {
  if (bias != nullptr) product = c.Op("Add", {product, c.Cast(bias, DType::kF32)});
  return c.Return(c.Cast(product, dtype));
}

// Scales and zero points here may also be given for each row, or for each matrix of a batch.
Value* ScaledSums(ImportContext& c, ArrayRef<Value*> operands, Value* a_scale, Value* b_scale) {
  Value* factor = c.Op("Mul", {c.Cast(a_scale, DType::kF32), c.Cast(b_scale, DType::kF32)});
  return c.Op("Mul", {c.Cast(c.Op("MatMulInteger", operands), DType::kF32), factor});
}

Status DynamicQuantizeMatMul(ImportContext& c) {
  const std::vector<Value*> a = c.MultiOp("DynamicQuantizeLinear", {c.input(0)}, 3);
  Value* y = ScaledSums(c, {a[0], c.input(1), a[2], c.optional_input(3)}, a[1], c.input(2));
  return ReturnBiased(c, y, c.optional_input(4), DType::kF32);
}

Status MatMulIntegerToFloat(ImportContext& c) {
  Value* y = ScaledSums(c, {c.input(0), c.input(1), c.optional_input(4), c.optional_input(5)},
                        c.input(2), c.input(3));
  return ReturnBiased(c, y, c.optional_input(6), c.input(2)->dtype());
}

Status QGemm(ImportContext& c) {
  const int64_t transposes_b = c.TakeInt("transB", 0);
  const float alpha = c.TakeFloat("alpha", 1);
  Value* bias = c.optional_input(6);
  if (bias != nullptr) {
    bias = c.Op("Mul", {c.Cast(bias, DType::kF32), c.Op("Mul", {c.input(1), c.input(4)})});
  }
  Value* a = c.TakeInt("transA", 0) != 0 ? c.Op("Transpose", {c.input(0)}) : c.input(0);
  Value* y =
      c.Op("Gemm",
           {Dequantize(c, a, c.input(1), c.input(2), 0),
            Dequantize(c, c.input(3), c.input(4), c.input(5), transposes_b != 0 ? 0 : 1), bias},
           {{"transB", transposes_b}, {"alpha", alpha}, {"beta", alpha}});
  if (c.optional_input(7) == nullptr) return c.Return(y);
  return c.Return(c.Op("QuantizeLinear", {y, c.input(7), c.optional_input(8)}));
}

// The first `count` levels of each of `rows` rows of bytes. A byte's first level is its lowest.
Value* Unpack(ImportContext& c, Value* packed, int64_t bits, int64_t rows, int64_t count) {
  Value* levels = c.Op("Reshape", {packed, c.Ints({rows, -1, 1})});
  if (bits < 8) {
    std::vector<Value*> fields;
    for (int64_t shift = 0; shift < 8; shift += bits) {
      Value* shifted = c.Op("BitShift", {levels, c.Scalar(DType::kU8, static_cast<double>(shift))},
                            {{"direction", "RIGHT"}});
      fields.push_back(c.Op("BitwiseAnd", {shifted, c.Scalar(DType::kU8, (1 << bits) - 1)}));
    }
    levels = c.Op("Concat", fields, {{"axis", 2}});
  }
  levels = c.Op("Reshape", {levels, c.Ints({rows, -1})});
  return c.Op("Slice", {levels, c.Ints({0}), c.Ints({count}), c.Ints({1})});
}

// Signed levels need no zero points. A table of equal ones could be too large to become a constant.
Value* AboutTheMiddle(ImportContext& c, Value* levels, int64_t bits) {
  return c.Cast(c.Op("Sub", {levels, c.Scalar(DType::kU8, 1 << (bits - 1))}), DType::kI8);
}

Status CheckBits(int64_t bits) {
  if (bits == 2 || bits == 4 || bits == 8) return OkStatus();
  return Unsupported("the weights have {} bits", bits).Fix("quantise them to 2, 4 or 8");
}

// The same for the last axis of a tensor of any rank, whose levels have these dims.
Value* UnpackAs(ImportContext& c, Value* packed, int64_t bits, DimsRef dims) {
  Value* levels = Unpack(c, packed, bits, Product(dims.drop_back()), dims.back());
  return c.Op("Reshape", {levels, c.Ints(dims)});
}

Status GatherBlockQuantized(ImportContext& c) {
  const int64_t bits = c.TakeInt("bits", 4);
  int64_t block_size = c.TakeInt("block_size", 128);
  Value* levels = c.input(0);
  Value* scales = c.input(2);
  Value* zero_points = c.optional_input(3);
  RETURN_IF_ERROR(c.status());
  const int rank = levels->shape().rank();
  if (!levels->shape().is_static() || !scales->shape().is_static() ||
      scales->shape().rank() != rank) {
    return Invalid("the table {} has the scales {}", levels->shape(), scales->shape())
        .Fix("make both constants of one rank");
  }
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.TakeInt("quantize_axis", 1), rank));
  ASSIGN_OR_RETURN(const int gather_axis, NormalizeAxis(c.TakeInt("gather_axis", 0), rank));
  Dims dims = levels->shape().ToDims();
  Dims blocks = scales->shape().ToDims();
  if (levels->dtype() == DType::kU8) {
    RETURN_IF_ERROR(CheckBits(bits));
    dims.back() *= 8 / bits;
    if (bits < 8) levels = UnpackAs(c, levels, bits, dims);
    if (bits < 8 && zero_points != nullptr) zero_points = UnpackAs(c, zero_points, bits, blocks);
    if (zero_points == nullptr) levels = AboutTheMiddle(c, levels, bits);
  }
  // A table of small floats may have one block, and scales that serve a whole axis.
  if (block_size == 0) block_size = std::max<int64_t>(dims[axis], 1);
  for (int i = 0; i < rank; ++i) blocks[i] = i != axis && blocks[i] == 1 ? dims[i] : blocks[i];
  if (scales->shape() != Shape(blocks)) scales = c.Op("Expand", {scales, c.Ints(blocks)});

  // Only a matrix stays narrow, so each entry becomes a row where its blocks allow that.
  const bool flattens = rank > 2 && gather_axis == 0 && axis == rank - 1 &&
                        DimsRef(blocks).drop_back() == DimsRef(dims).drop_back() &&
                        Dim(blocks.back()) * block_size == dims.back();
  for (Value** x : {&levels, &scales, &zero_points}) {
    if (flattens && *x != nullptr) *x = c.Op("Reshape", {*x, c.Ints({dims[0], -1})});
  }
  Value* table = c.Op("DequantizeLinear", {levels, scales, zero_points},
                      {{"axis", flattens ? 1 : axis}, {"block_size", block_size}});
  Value* y = c.Op("Gather", {table, c.input(1)}, {{"axis", gather_axis}});
  if (!flattens) return c.Return(y);
  Value* shape = c.Op("Concat", {c.Op("Shape", {c.input(1)}), c.Ints(DimsRef(dims).drop_front())},
                      {{"axis", 0}});
  return c.Return(c.Op("Reshape", {y, shape}, {{"allowzero", 1}}));
}

Status MatMulNBits(ImportContext& c) {
  const int64_t k = c.TakeInt("K");
  const int64_t n = c.TakeInt("N");
  const int64_t bits = c.TakeInt("bits", 4);
  const int64_t block_size = c.TakeInt("block_size");
  RETURN_IF_ERROR(c.status());
  RETURN_IF_ERROR(CheckBits(bits));
  if (c.TakeInt("weight_prepacked", 0) != 0) {
    return Unsupported("the weights are packed for one of ONNX Runtime's own kernels")
        .Fix("export the model with weight_prepacked=0");
  }
  if (k <= 0 || n <= 0 || block_size <= 0) {
    return Invalid("K is {}, N is {} and block_size is {}", k, n, block_size)
        .Fix("make them positive");
  }
  const int64_t blocks = ((k - 1) / block_size) + 1;
  Value* by_block = c.Ints({n, blocks});
  Value* levels = Unpack(c, c.input(1), bits, n, k);
  RETURN_IF_ERROR(c.status());
  if (ProvablyDiffer(c.input(1)->shape().NumElements(),
                     Dim(n) * blocks * CeilDiv(Dim(block_size) * bits, 8))) {
    return Invalid(
               "B has shape {}, but {} columns of {} blocks of {} levels of {} bits need "
               "[{},{},{}]",
               c.input(1)->shape(), n, blocks, block_size, bits, n, blocks,
               CeilDiv(Dim(block_size) * bits, 8))
        .Fix("correct K, N, bits or block_size");
  }
  Value* scales = c.Op("Reshape", {c.Cast(c.input(2), DType::kF32), by_block});
  Value* zero_points = c.optional_input(3);
  if (zero_points == nullptr) {
    levels = AboutTheMiddle(c, levels, bits);
  } else if (zero_points->dtype() == DType::kU8) {
    zero_points = Unpack(c, zero_points, bits, n, blocks);
  } else {
    zero_points = c.Op("Reshape", {zero_points, by_block});
  }

  Value* weights = nullptr;
  Value* block_of_row = c.optional_input(4);
  if (block_of_row == nullptr && (zero_points == nullptr || zero_points->dtype() == DType::kU8)) {
    weights = c.Op("DequantizeLinear", {levels, scales, zero_points},
                   {{"axis", 1}, {"block_size", block_size}});
  } else {
    block_of_row =
        block_of_row != nullptr
            ? c.Op("Slice", {block_of_row, c.Ints({0}), c.Ints({k})})
            : c.Op("Div", {c.Op("Range", {c.Int(0), c.Int(k), c.Int(1)}), c.Int(block_size)});
    const auto by_row = [&](Value* values) {
      return c.Op("Gather", {c.Cast(values, DType::kF32), block_of_row}, {{"axis", 1}});
    };
    weights = c.Cast(levels, DType::kF32);
    if (zero_points != nullptr) weights = c.Op("Sub", {weights, by_row(zero_points)});
    weights = c.Op("Mul", {weights, by_row(scales)});
  }
  Attributes attrs{{"layout", kColumnsLayout}};
  constexpr int64_t kInt8Level = 4;
  if (c.TakeInt("accuracy_level", 0) == kInt8Level) attrs.Set("may_round_rows", kRoundToBytes);
  Value* y = c.Op("Linear", {c.Cast(c.input(0), DType::kF32), weights}, attrs);
  return ReturnBiased(c, y, c.optional_input(5), c.input(0)->dtype());
}

const OnnxImporters kRows(
    {
        {"DynamicQuantizeMatMul", 1, DynamicQuantizeMatMul,
         "(A:T1 B:T2 b_scale:T1 b_zero_point:T2? bias:T1? -> Y:T1)",
         "A product with quantised weights, whose input is quantised by its own range."},
        {"GatherBlockQuantized", 1, GatherBlockQuantized,
         "(data:T1 indices:Tind scales:T2 zero_points:T1? -> output:T2) bits=4 block_size=128 "
         "gather_axis=0 quantize_axis=1",
         "Gather from a table that has a scale for each block."},
        {"MatMulIntegerToFloat", 1, MatMulIntegerToFloat,
         "(A:T1 B:T2 a_scale:T3 b_scale:T3 a_zero_point:T1? b_zero_point:T2? bias:T3? -> Y:T3)",
         "Matrix product from quantised tensors to floats."},
        {"MatMulNBits", 1, MatMulNBits,
         "(A:T1 B:u8 scales:T1 zero_points:T3? g_idx:i32? bias:T1? -> Y:T1) K:Int! N:Int! "
         "accuracy_level=0 bits=4 block_size:Int! weight_prepacked=0",
         "A product with weights of 2, 4 or 8 bits, which have a scale for each block."},
        {"QGemm", 1, QGemm,
         "Gemm(A:TA a_scale:f32 a_zero_point:TA B:TB b_scale:f32 b_zero_point:TB C:i32? "
         "y_scale:f32? y_zero_point:TYZ? -> Y:TY) -beta",
         "Gemm of quantised tensors, to floats or, given y_scale, to a quantised one."},
    },
    "com.microsoft");

}  // namespace
}  // namespace openatc
