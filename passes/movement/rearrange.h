// Splits axes, reorders the parts and joins them again, with one copy at most.
#pragma once

#include <optional>

#include "register/nodes/builder.h"

namespace openatc {

// For [n, 12] -> [n, 4, 3] -> [n, 3, 4] -> [n, 12], the parts are {0, n}, {1, 4} and {1, 3}, and
// the groups are {0} and {2, 1}.
struct Rearrangement {
  struct Part {
    int64_t axis;
    Dim size;  // Within an axis, all but one are constants above 0.
  };

  // What a view does, if no axis of either side straddles one of the other. `is_squeeze` says that
  // it only adds or drops axes of size 1, so that even unknown sizes correspond.
  static std::optional<Rearrangement> OfView(const Shape& from, const Shape& to, bool is_squeeze);

  // What a DepthToSpace or a SpaceToDepth does, if its channels are known.
  static std::optional<Rearrangement> OfBlocks(const Node& node);

  // The same after a Transpose of the input, or before one of the result.
  Rearrangement After(DimsRef perm) const;
  Rearrangement Before(DimsRef perm) const;

  Value* Apply(Builder& b, Value* x) const;

  SmallVector<Part, 8> parts;   // those of one axis from the outermost on
  SmallVector<Dims, 6> groups;  // the parts of each axis of the result
};

// A Transpose, and the views that follow it.
struct ViewedTranspose {
  // Nothing unless `value` comes from at least one view, and the whole is a rearrangement.
  static std::optional<ViewedTranspose> Of(const Value* value);

  Value* source;
  Rearrangement rearrangement;
};

}  // namespace openatc
