// Broadcasting in one direction: an operand repeats to fill a shape that it cannot change.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/status.h"
#include "graph/shapes/shape.h"

namespace openatc {

// `what` names the operand in the message.
Status ExpectBroadcastsTo(const Shape& shape, const Shape& target, std::string_view what);

// The strides that read an array of shape `dims` as one of rank `rank`: 0 where it repeats.
Dims BroadcastStrides(DimsRef dims, size_t rank);

}  // namespace openatc
