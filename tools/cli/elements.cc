#include "tools/cli/elements.h"

#include "base/quote.h"
#include "graph/shapes/shape.h"

namespace openatc {

Tensor AsReal(const Tensor& tensor) {
  if (!kComplexTypes.Has(tensor.dtype())) return tensor;
  Dims dims(tensor.dims().begin(), tensor.dims().end());
  dims.push_back(2);
  return Tensor::View(tensor.dtype() == DType::kC64 ? DType::kF32 : DType::kF64, dims,
                      tensor.raw());
}

std::string ElementText(const Tensor& tensor, int64_t flat_index) {
  if (tensor.dtype() == DType::kString) return Quote(tensor.values<std::string_view>()[flat_index]);
  if (tensor.dtype() == DType::kU64) return std::to_string(tensor.values<uint64_t>()[flat_index]);
  if (!kInexactTypes.Has(tensor.dtype())) return std::to_string(tensor.IntAt(flat_index));
  return fmt::format("{:.8g}", tensor.DoubleAt(flat_index));
}

std::string PositionText(DimsRef dims, int64_t flat_index) {
  Dims position(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; flat_index /= dims[axis]) {
    position[axis] = flat_index % dims[axis];
  }
  return ToString(position);
}

}  // namespace openatc
