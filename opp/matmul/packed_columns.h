// GatherColumns(panels, indices) reads whole columns of a product's packed weights, as Gather reads
// the rows of their transpose. So a table that is also a product's weights is stored once.
//   columns, depth   the size of the matrix
//   bits             0 for the panels' own elements; 4 or 8 for the levels of a BlockMatrix
//   is_signed        levels come less the middle one, as int8, and not as uint8
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/data/dense_tensor.h"
#include "graph/ir/attribute.h"

namespace openatc {

struct PackedColumns {
  static PackedColumns Of(const Attributes& attrs);
  Attributes ToAttributes() const;

  DType ResultType(DType panels) const;
  bool Fits(DType dtype, const Shape& panels) const;
  // Writes `depth` elements.
  void Read(const Tensor& panels, int64_t column, std::byte* to) const;

  int64_t columns = 0;
  int64_t depth = 0;
  int64_t bits = 0;
  bool is_signed = false;
};

}  // namespace openatc
