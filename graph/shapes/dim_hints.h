// The likely sizes of free dims. They guide choices of speed, and never change a result's meaning.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "graph/shapes/shape.h"

namespace openatc {

struct DimHints {
  // With each name that has a hint replaced by it.
  Dim Apply(Dim dim) const;
  Shape Apply(Shape shape) const {
    for (int axis = 0; axis < shape.rank(); ++axis) shape.Set(axis, Apply(shape[axis]));
    return shape;
  }

  std::map<std::string, int64_t> sizes;
};

}  // namespace openatc
