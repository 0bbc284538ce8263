// MatMulBnb4: weights in bitsandbytes' two formats of 4 bits, whose levels are not evenly spaced.
#include <numeric>

#include "kernels/gemm/coded_gemm.h"
#include "parser/onnx/ops/expansion.h"
#include "parser/onnx/ops/panels.h"

namespace openatc {
namespace {

// By quant_type: FP4, and NF4 of the QLoRA paper.
constexpr float kTables[2][kCodes] = {
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F,  //
     -0.0F, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928010F, -0.5250730515F, -0.3949174881F, -0.2844413817F, -0.1847734302F,
     -0.09105003625F, 0, 0.07958029956F, 0.1609302014F, 0.2461123019F, 0.3379152417F, 0.4407098293F,
     0.5626170039F, 0.7229568362F, 1},
};

// Blocks run on from one of the N rows of K weights to the next. Gives a scale for each `step`.
Value* ScalesByRow(Builder& b, Value* absmax, int64_t n, int64_t k, int64_t block_size,
                   int64_t step) {
  Value* repeated = b.Op("Expand", {Unsqueezed(b, absmax, {1}), b.Ints({1, block_size / step})});
  Value* flat = b.Op("Reshape", {repeated, b.Ints({-1})});
  return b.Op("Reshape", {Cut(b, flat, 0, b.Ints({0}), b.Ints({n * k / step})), b.Ints({n, -1})});
}

// As floats, [N][K].
Value* Decoded(Builder& b, Value* bytes, Value* scales, Value* table, int64_t n, int64_t k) {
  Value* codes = b.Op("Reshape", {SplitNibbles(b, bytes), b.Ints({-1, 2})});
  codes = b.Op("Gather", {codes, b.Ints({1, 0})}, {{"axis", 1}});
  codes = Cut(b, b.Op("Reshape", {codes, b.Ints({-1})}), 0, b.Ints({0}), b.Ints({n * k}));
  codes = b.Cast(b.Op("Reshape", {codes, b.Ints({n, k})}), DType::kI32);
  return b.Op("Mul", {b.Op("Gather", {table, codes}), scales});
}

Status MatMulBnb4(ImportContext& c) {
  const int64_t k = c.TakeInt("K");
  const int64_t n = c.TakeInt("N");
  const int64_t block_size = c.TakeInt("block_size");
  const int64_t type = c.TakeInt("quant_type");
  const bool is_forward = c.TakeInt("transB", 1) != 0;
  c.attrs.Erase("training_mode");  // It only keeps a kernel from changing B's layout.
  RefuseTheRest(c, 3);
  RETURN_IF_ERROR(c.status());
  const auto is_size = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
  if (!is_size(k) || !is_size(n) || !is_size(block_size) || (type != 0 && type != 1)) {
    return Invalid("K is {}, N is {}, block_size is {} and quant_type is {}", k, n, block_size,
                   type)
        .Fix("make the sizes positive, and quant_type 0 for FP4 or 1 for NF4");
  }
  Value* bytes = c.Op("Reshape", {c.input(1), c.Ints({-1})});
  Value* absmax = c.Op("Reshape", {Widened(c, c.input(2)), c.Ints({-1})});
  ExpectDims(c, bytes, {CeilDiv(n * k, 2)}, "B");
  ExpectDims(c, absmax, {CeilDiv(n * k, block_size)}, "absmax");
  Value* table = c.Constant(Tensor::Of<float>({kCodes}, kTables[type]));
  Value* x = Widened(c, c.input(0));
  Value* y = nullptr;
  // The kernel wants both codes of a byte in one output and one block.
  if (const int64_t step = std::gcd(k, block_size); is_forward && step % 2 == 0) {
    y = c.Op("CodedLinear",
             {x, InPanels(c, c.Op("Reshape", {bytes, c.Ints({n, k / 2})}), 0, 2),
              InPanels(c, ScalesByRow(c, absmax, n, k, block_size, step), 0, 2), table},
             {{"depth", k}, {"columns", n}, {"block_size", step}});
  } else {
    Value* weights = Decoded(c, bytes, ScalesByRow(c, absmax, n, k, block_size, 1), table, n, k);
    y = c.Op("MatMul", {x, is_forward ? c.Op("Transpose", {weights}) : weights});
  }
  return c.Return(c.Cast(y, c.input(0)->dtype()));
}

const OnnxImporters kRows({{"MatMulBnb4", 1, MatMulBnb4,
                            "(A:T B:u8 absmax:T -> Y:T) K:Int! N:Int! block_size:Int! "
                            "quant_type:Int! training_mode=0 transB=1",
                            "A product with weights in bitsandbytes' FP4 or NF4."}},
                          "com.microsoft");

}  // namespace
}  // namespace openatc
