// Small questions about values that several of these passes ask.
#pragma once

#include <optional>
#include <string_view>

#include "graph/ir/ir.h"

namespace openatc {

// The producer, if it is `op` and nothing else reads `value`.
Node* SoleProducer(const Value* value, std::string_view op);

// The number in `constant`, if it has one element and does not add axes to `other`.
std::optional<double> ScalarBeside(const Value* constant, const Value* other);

// Farther from 1, a factor could overflow or vanish when it is applied elsewhere.
bool IsModerate(double factor);

struct Scaled {
  Value* value;
  double factor;
};

// A Mul or Div by a scalar constant that is moderate enough to be applied elsewhere instead.
std::optional<Scaled> ScalingBy(const Node* node);

// Whether `constant` has one value for each position along the last axes of `x`, which are static,
// or does so after broadcasting.
bool IsConstantAlongRows(const Value* constant, const Value* x, int axes = 1);

bool IsLastAxis(std::optional<double> axis, const Value* x);

// Whether `node` is a Transpose of only the last two axes.
bool SwapsLastAxes(const Node* node);

}  // namespace openatc
