#include "opp/matmul/product.h"

#include <algorithm>
#include <type_traits>

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/gemm_core.h"
#include "kernels/gemm/row_product.h"
#include "kernels/simd/parallel.h"
#include "opp/broadcast_to.h"

namespace openatc {
namespace {

// A product with fewer multiplications than this is not worth sharing between threads.
constexpr double kSmallProduct = 1 << 20;

// c = a b without packing, with the columns of `b` shared between threads.
void MultiplyRowInParallel(const float* a, const StridedMatrix& b, float* c, ThreadPool* pool) {
  ForRanges(pool, DivideUp(b.n, kColumnStep), b.k * kColumnStep / 2,
            [&](int64_t begin, int64_t end) {
              const int64_t first = begin * kColumnStep;
              StridedMatrix part = b;
              part.data += first * b.n_stride;
              part.n = std::min(b.n, end * kColumnStep) - first;
              MultiplyRow(a, part, c + first);
            });
}

}  // namespace

BatchedProduct::BatchedProduct(DType dtype, DimsRef a, DimsRef b, bool transpose_b, int threads)
    : dtype_(dtype),
      m_(a[a.size() - 2]),
      n_(b[b.size() - (transpose_b ? 2 : 1)]),
      k_(a.back()),
      k_stride_(transpose_b ? 1 : n_),
      n_stride_(transpose_b ? k_ : 1) {
  const size_t rank = std::max(a.size(), b.size());
  const auto dim = [rank](DimsRef dims, size_t axis) {
    return axis + dims.size() < rank ? 1 : dims[axis + dims.size() - rank];
  };
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    batch_.push_back(dim(a, axis) == 1 ? dim(b, axis) : dim(a, axis));
  }
  a_strides_ = BroadcastStrides(a, rank);
  b_strides_ = BroadcastStrides(b, rank);
  // Products that share `b` and follow each other in `a` are one product with more rows.
  while (!batch_.empty() && dim(b, batch_.size() - 1) == 1) m_ *= batch_.pop_back_val();
  const int64_t count = Product(batch_);
  const double work = static_cast<double>(m_ * n_) * static_cast<double>(k_);
  if (count > 1 && (work < kSmallProduct || count % threads == 0 || count >= 4 * threads)) {
    workers_ = threads;
  }
}

bool BatchedProduct::packs() const {
  return dtype_ == DType::kF32 && m_ > kMaxUnpackedRows && n_ > 1;
}

size_t BatchedProduct::scratch_bytes() const {
  return packs() ? PackedSize(k_, n_) * workers_ * sizeof(float) : 0;
}

BatchedProduct::Offsets BatchedProduct::Locate(int64_t index) const {
  Offsets offsets;
  for (size_t axis = batch_.size(); axis-- > 0; index /= batch_[axis]) {
    offsets.a += index % batch_[axis] * a_strides_[axis];
    offsets.b += index % batch_[axis] * b_strides_[axis];
  }
  return offsets;
}

void BatchedProduct::MultiplyFloats(const float* a, const float* b, float* y, float* scratch,
                                    ThreadPool* pool) const {
  const StridedMatrix matrix{b, k_, n_, k_stride_, n_stride_};
  if (packs()) {
    PackB(matrix, scratch, 1, pool);
    Gemm({.m = m_,
          .n = n_,
          .k = k_,
          .a = a,
          .a_stride = k_,
          .packed_b = scratch,
          .c = y,
          .c_stride = n_},
         pool);
  } else if (n_ == 1) {
    MultiplyRowInParallel(b, {a, k_, m_, 1, k_}, y, pool);
  } else {
    for (int64_t row = 0; row < m_; ++row) {
      MultiplyRowInParallel(a + (row * k_), matrix, y + (row * n_), pool);
    }
  }
}

template <typename T>
void BatchedProduct::RunPlain(const T* a, const T* b, T* y, ThreadPool& pool) const {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  pool.ParallelFor(Product(batch_) * m_, n_ * k_, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const Offsets offsets = Locate(row / m_);
      T* sums = y + (row * n_);
      std::fill_n(sums, n_, T{0});
      for (int64_t i = 0; i < k_; ++i) {
        const Wide factor = a[offsets.a + (row % m_ * k_) + i];
        const T* from = b + offsets.b + (i * k_stride_);
        for (int64_t j = 0; j < n_; ++j) sums[j] += static_cast<T>(factor * from[j * n_stride_]);
      }
    }
  });
}

Status BatchedProduct::Run(const void* a, const void* b, void* y, float* scratch,
                           ThreadPool& pool) const {
  if (dtype_ != DType::kF32) {
    const auto run = [&]<typename T>(T) {
      RunPlain(static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(y), pool);
    };
    // Signed integers wrap to the same bits as unsigned ones.
    DType bits = dtype_;
    if (kIntegerTypes.Has(dtype_)) bits = SizeOf(dtype_) == 4 ? DType::kU32 : DType::kU64;
    return Dispatch<double, uint32_t, uint64_t>(bits, run);
  }
  const int64_t count = Product(batch_);
  const double work = static_cast<double>(count * m_ * n_) * static_cast<double>(k_);
  const int threads = workers_ > 1 ? ThreadsWorthUsing(&pool, work) : 1;
  RunTasks(&pool, threads, count, [&](int64_t index, int worker) {
    const Offsets offsets = Locate(index);
    MultiplyFloats(static_cast<const float*>(a) + offsets.a,
                   static_cast<const float*>(b) + offsets.b,
                   static_cast<float*>(y) + (index * m_ * n_),
                   packs() ? scratch + (worker * PackedSize(k_, n_)) : nullptr,
                   workers_ > 1 ? nullptr : &pool);
  });
  return OkStatus();
}

}  // namespace openatc
