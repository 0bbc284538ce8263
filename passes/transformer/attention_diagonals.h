// Proves what a matrix of queries by keys is along its diagonals. Diagonal d has the elements whose
// key, less their query, is d.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/ir/ir.h"

namespace openatc {

// A condition that changes between the diagonal `last` and the next, and nowhere else.
struct Triangle {
  Dim last;
  bool holds_up_to_last;
  // Of the matrix in which it is computed.
  Dim rows;
  Dim columns;
};

// For a comparison of positions, such as Range(0, k) <= Unsqueeze(Range(p, p + q)), or for what a
// Trilu keeps.
std::optional<Triangle> TriangleOf(const Node& node);

// The number in each element, if all are the same.
std::optional<double> UniformNumber(const Value* value);

// The diagonals after which a constant's matrices change, if there are at most `most` and nothing
// changes along a diagonal.
std::optional<Dims> EdgesOf(const Tensor& matrices, int most);

// A column for each matrix, with the values of these diagonals or of the nearest that exist.
Result<Tensor> PickDiagonals(const Tensor& matrices, DimsRef diagonals);

}  // namespace openatc
