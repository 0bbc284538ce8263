// Integer arithmetic that gives a dim: an exporter's, over the names of free dims, or a shape
// rule's, over the operator's inputs and attributes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "graph/shapes/shape.h"

namespace openatc::scaffold {

struct Formula {
  enum class Kind : uint8_t {
    kOpen,  // nothing is known
    kNumber,
    kName,
    kInputDim,
    kAttribute,
    kItem,     // of a list attribute
    kOwnItem,  // the one whose position is that of the output among its variadic port's values
    kLength,   // of a list attribute
    kCount,    // of the variadic port's values
    // These have two operands.
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,  // rounds down
    kModulo,
    kMin,
    kMax,
    kByLayout  // the first for channels-last tensors, and else the second
  };

  static Formula Number(int64_t value) { return {.kind = Kind::kNumber, .value = value}; }
  static Formula InputDim(int input, int axis) { return {Kind::kInputDim, input, axis}; }
  static Formula Of(Kind kind, Formula left, Formula right);

  bool is_open() const { return kind == Kind::kOpen; }
  bool is_attribute() const { return kind >= Kind::kAttribute && kind <= Kind::kLength; }
  // From left to right, each once.
  std::vector<Formula> Leaves() const;
  bool operator==(const Formula&) const = default;

  Kind kind = Kind::kOpen;
  int index = 0;      // of the input or the attribute
  int64_t value = 0;  // the number, the input's axis, or the item's position
  std::string name;
  std::vector<Formula> operands;
};

// Each leaves out an operand that changes nothing.
Formula operator+(Formula a, Formula b);
Formula operator-(Formula a, Formula b);
Formula operator*(Formula a, Formula b);
Formula operator/(Formula a, Formula b);

// Nothing if a leaf has no value, on overflow, and on division by zero.
using LeafValues = FunctionRef<std::optional<int64_t>(const Formula&)>;
std::optional<int64_t> Evaluate(const Formula& formula, LeafValues leaves);

// Reads a dim's name as SymPy prints it for PyTorch and ONNX Runtime, such as "(time//2) - 1" or
// "floor(h/2 - 1/2) + 1". Any other name stands for itself.
Formula FormulaOf(Dim dim);

}  // namespace openatc::scaffold
