// Pointwise arithmetic on rows of floats, on the calling thread. Results follow IEEE and libm for
// every input, within a few units in the last place. An output may be one of the inputs.
// Relu, Sigmoid, Tanh, Gelu and their kin are in activation.h.
#pragma once

#include <cstdint>

namespace openatc {

enum class UnaryOp : uint8_t {
  kAbs,
  kNeg,
  kFloor,
  kCeil,
  kRound,  // halves go to the even integer
  kReciprocal,
  kSqrt,
  kExp,
  kLog,
  kErf,
  kSin,
  kCos,
  kSoftplus,
};

void Unary(UnaryOp op, const float* x, float* y, int64_t count);

// kMin and kMax keep NaN. kPow is fast for a scalar exponent of -1, 0.5, 1, 2, 3 or 4.
// kPRelu is a * b where a is negative, and a elsewhere.
enum class BinaryOp : uint8_t { kAdd, kSub, kMul, kDiv, kMin, kMax, kPow, kPRelu };

// A scalar operand is one float that stands for a whole row.
enum class Operands : uint8_t { kRowRow, kRowScalar, kScalarRow };

// y[i] = a[i] op b[i]. Select once, then call for each row.
using BinaryRow = void (*)(const float* a, const float* b, float* y, int64_t count);
BinaryRow SelectBinary(BinaryOp op, Operands operands);

}  // namespace openatc
