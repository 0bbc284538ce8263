// The address of a tensor's data, as a plugin is shown it.
#pragma once

#include <cstddef>

#include "graph/data/dense_tensor.h"

namespace openatc {

// Plugins take a null address for an error, even that of an empty tensor.
inline void* AddressOf(const Tensor& tensor) {
  alignas(kTensorAlignment) static std::byte nothing[kTensorAlignment];
  return tensor.raw() == nullptr ? nothing : const_cast<std::byte*>(tensor.raw());
}

}  // namespace openatc
