// Finds and builds the ends of quantised tensors: bytes with one constant scale and zero point,
// which stand for float32. Signed levels count plus 128 here, as in kernels/int/levels.h.
#pragma once

#include <optional>

#include "graph/ir/ir.h"
#include "kernels/int/levels.h"
#include "register/nodes/builder.h"

namespace openatc {

bool IsBytes(DType dtype);

// The DequantizeLinear that makes `value` from constants, if one does.
Node* DequantizerOfConstants(const Value* value);

// Of a QuantizeLinear or DequantizeLinear, if it is at such an end. The scale is positive.
std::optional<Quantization> QuantizationOf(const Node& node);

// A float tensor that is made from such bytes.
struct Dequantized {
  static std::optional<Dequantized> Of(const Value* value);
  Value* Unsigned(Builder& b) const;

  Value* bytes;
  Quantization levels;
};

// What a QuantizeLinear to unsigned bytes reads, ahead of any Relu or Clip that is there for it
// alone. Those narrow the range of `levels`.
struct Quantized {
  static std::optional<Quantized> By(const Node& quantize);

  Value* real;
  Quantization levels;
};

// The bounds of a Relu, or of a Clip by constants, with low <= high.
struct Bounds {
  static std::optional<Bounds> Of(const Node& node);

  float low;
  float high;
};

int32_t LevelOf(float real, const Quantization& levels);

// A MapBytes between signed and unsigned bytes that keeps their order.
bool IsSignFlip(const Node* node);
// Undoes a flip, or adds one.
Value* FlipSign(Builder& b, Value* bytes);

Value* AddDequantize(Builder& b, Value* unsigned_bytes, const Quantization& levels);
// It ignores the range of `levels`.
Value* AddQuantize(Builder& b, Value* real, const Quantization& levels, DType dtype = DType::kU8);

}  // namespace openatc
