#include "passes/narrow_floats.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "opp/elementwise/convert.h"

namespace openatc {
namespace {

bool Survives(ArrayRef<float> values, DType half) {
  constexpr size_t kStep = 1024;
  for (size_t first = 0; first < values.size(); first += kStep) {
    const ArrayRef<float> part = values.drop_front(first).take_front(kStep);
    const auto count = static_cast<int64_t>(part.size());
    uint16_t halves[kStep];
    float again[kStep];
    ConvertElements(DType::kF32, part.data(), half, halves, count);
    ConvertElements(half, halves, DType::kF32, again, count);
    if (std::memcmp(part.data(), again, part.size() * sizeof(float)) != 0 ||
        !std::ranges::all_of(part, [](float value) { return std::isfinite(value); })) {
      return false;
    }
  }
  return true;
}

}  // namespace

Result<Tensor> NarrowIfExact(Tensor floats, int64_t min_elements) {
  if (floats.size() < min_elements) return floats;
  for (const DType half : {DType::kF16, DType::kBF16}) {
    if (!Survives(floats.values<float>(), half)) continue;
    ASSIGN_OR_RETURN(Tensor narrow, Tensor::Allocate(half, floats.dims()));
    ConvertElements(DType::kF32, floats.raw(), half, narrow.raw(), floats.size());
    return narrow;
  }
  return floats;
}

}  // namespace openatc
