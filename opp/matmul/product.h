// Matrix products whose operands are both known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/data/dense_tensor.h"

namespace openatc {

// y = a b, over leading axes that broadcast. Integers wrap.
class BatchedProduct {
 public:
  BatchedProduct() = default;
  // Both have rank 2 or more. With `transpose_b`, the last two axes of `b` are [N, K].
  BatchedProduct(DType dtype, DimsRef a, DimsRef b, bool transpose_b, int threads);

  size_t scratch_bytes() const;
  Status Run(const void* a, const void* b, void* y, float* scratch, ThreadPool& pool) const;

 private:
  // Where the operands of one product of the batch start, in elements.
  struct Offsets {
    int64_t a = 0;
    int64_t b = 0;
  };
  Offsets Locate(int64_t index) const;
  bool packs() const;

  void MultiplyFloats(const float* a, const float* b, float* y, float* scratch,
                      ThreadPool* pool) const;
  template <typename T>
  void RunPlain(const T* a, const T* b, T* y, ThreadPool& pool) const;

  DType dtype_ = DType::kUndefined;
  int64_t m_ = 0;
  int64_t n_ = 0;
  int64_t k_ = 0;
  int64_t k_stride_ = 0;  // of b
  int64_t n_stride_ = 0;
  Dims batch_;
  Dims a_strides_;
  Dims b_strides_;
  // The threads that each take whole products, or 1 if they all share each product.
  int workers_ = 1;
};

}  // namespace openatc
