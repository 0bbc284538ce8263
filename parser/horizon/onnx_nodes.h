// The ONNX nodes that Python operators and Horizon's layers serve.
#pragma once

#include "plugin/origin.h"
#include "plugin/resolver.h"

namespace openatc {

// For a PyOp in a horizon.* domain, and a node whose type is the free name of a Python operator.
// Null for any other.
const OriginMapping* FindPythonMapping(const Resolver& resolver, const OriginKey& key);

}  // namespace openatc
