// NumPy's archives.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

struct NpzArray {
  // As ParseNpy.
  Result<Tensor> Parse(DType expected) const;

  std::string name;
  std::string npy;  // the bytes of a .npy file
};

bool IsArchiveName(const std::string& path);

// There is at least one array.
Result<std::vector<NpzArray>> ReadNpz(const std::string& path);

// The array for the one of a model's `ports` inputs, or outputs, that has this name and index; or
// null. Arrays go by name or, as numpy.savez numbers them, by position.
const NpzArray* FindArray(ArrayRef<NpzArray> arrays, std::string_view name, size_t index,
                          size_t ports);

// Quoted, with commas between.
std::string ArrayNames(ArrayRef<NpzArray> arrays);

}  // namespace openatc
