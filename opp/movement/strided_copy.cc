#include "opp/movement/strided_copy.h"

#include "kernels/vector/transpose.h"

namespace openatc {

Window Window::Shifted(size_t axis, int64_t count) const {
  return {.offset = offset + (count * strides[axis]), .strides = strides};
}

int64_t Window::Locate(DimsRef dims, int64_t index) const {
  int64_t position = offset;
  for (size_t i = dims.size(); i-- > 0; index /= dims[i]) position += index % dims[i] * strides[i];
  return position;
}

void StridedCopy::Run(const void* source, Tensor& target, ThreadPool& pool) const {
  const auto size = static_cast<int64_t>(SizeOf(target.dtype()));
  CopyStrided(static_cast<const std::byte*>(source) + (from.offset * size),
              target.raw() + (to.offset * size), size, dims, from.strides, to.strides, &pool);
}

void FillTensor(const void* element, Tensor& target, ThreadPool& pool) {
  const Dims dims{target.size()};
  StridedCopy{dims, Window::Repeated(1), Window::Dense(dims)}.Run(element, target, pool);
}

void CopyTensor(const Tensor& source, Tensor& target, ThreadPool& pool) {
  if (source.raw() == target.raw()) return;
  const Dims dims{target.size()};
  StridedCopy{dims, Window::Dense(dims), Window::Dense(dims)}.Run(source.raw(), target, pool);
}

}  // namespace openatc
