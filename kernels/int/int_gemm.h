// Exact products of unsigned bytes and signed bytes. docs/kernels.md describes the packed layout.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/gemm/gemm_core.h"

namespace openatc {

// One instruction multiplies four rows of B, which we call a step.
inline constexpr int64_t kIntStep = 4;

// A K x N matrix whose element (i, j) is data[i * k_stride + j * n_stride].
struct IntMatrix {
  const int8_t* data = nullptr;
  int64_t k = 0;
  int64_t n = 0;
  int64_t k_stride = 0;
  int64_t n_stride = 1;
  // The bytes are unsigned, and each is packed less 128.
  bool is_unsigned = false;
};

// In bytes. The layout is the same for every instruction set.
int64_t PackedIntSize(int64_t k, int64_t n);

// Also writes the sum of each packed column, for zero points, unless `column_sums` is null.
void PackInts(const IntMatrix& b, int8_t* packed, int32_t* column_sums);

struct IntGemmArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  // Each row is read up to a whole step. What follows its K bytes counts for nothing.
  const uint8_t* a = nullptr;
  int64_t a_stride = 0;
  const int8_t* packed_b = nullptr;
  std::byte* scratch = nullptr;  // IntGemmScratchBytes for each worker
};

// Of this CPU's integer tiles.
GemmPartition::Grain IntGrain();

// A multiple of 64.
int64_t IntGemmScratchBytes(int64_t m, int64_t k);

// A finished part of A * B, modulo 2^32, in a buffer that stays in L1. It starts at a multiple of
// 16 columns. Its rows are aligned to 64 bytes and may be read up to a multiple of 16 columns.
struct IntSums {
  static constexpr int64_t kStride = 64;
  static constexpr int64_t kMaxRows = 24;

  GemmBlock block;
  const int32_t* data = nullptr;
};

// Scales and stores sums. It is called once for each element of the product.
using IntEpilogue = FunctionRef<void(const IntSums&)>;

// Allocates nothing. Any size may be 0. With a pool, the epilogue runs on several threads at once.
void IntGemm(const IntGemmArgs& args, IntEpilogue epilogue, ThreadPool* pool = nullptr);

// Only one block of a GemmPartition, on the calling thread. Here `args.a` is the block's first
// row, so that the caller can gather its rows into a buffer, and `args.scratch` is this worker's.
// The epilogue's rows and columns count from the start of the whole product.
void IntGemmPart(const IntGemmArgs& args, const GemmBlock& block, IntEpilogue epilogue);

}  // namespace openatc
