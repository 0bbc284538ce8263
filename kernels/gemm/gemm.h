// Matrix products in float32. docs/kernels.md describes the packed layout and the blocking.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/thread_pool.h"
#include "kernels/vector/activation.h"

namespace openatc {

// A packed K x N matrix is an array [ceil(N / 16)][K][16] whose unused columns are zero. It is the
// same for every instruction set. Any address works; a multiple of 64 bytes is fastest.
inline constexpr int64_t kPanelColumns = 16;

// In floats.
constexpr int64_t PackedSize(int64_t k, int64_t n) {
  return (n + kPanelColumns - 1) / kPanelColumns * kPanelColumns * k;
}

// A K x N matrix whose element (i, j) is data[i * k_stride + j * n_stride].
struct StridedMatrix {
  const float* data = nullptr;
  int64_t k = 0;
  int64_t n = 0;
  int64_t k_stride = 0;
  int64_t n_stride = 1;
};

// Writes `scale * b` as PackedSize(b.k, b.n) floats. Fast when either stride is 1.
void PackB(const StridedMatrix& b, float* packed, float scale = 1, ThreadPool* pool = nullptr);

// For products in bfloat16, a word of a panel holds two rows, the even one in its low half.
constexpr int64_t PackedBf16Size(int64_t k, int64_t n) { return PackedSize((k + 1) / 2, n); }
// Rounds what PackB has made to such words.
void NarrowPanels(const float* packed, int64_t k, int64_t n, float* words);

// Writes `rows` rows of a panel as floats. `first_row` is a multiple of 8, and there is room for
// the rows up to the next multiple. Paired weights are asked for by PairedShape::slices.
using PanelWidener = FunctionRef<void(int64_t panel, int64_t first_row, int64_t rows, float* to)>;

// C = activation(A * B + bias + residual). Strides are in floats, from one row to the next.
struct GemmArgs {
  int64_t PanelStride() const {
    if (panel_stride != 0) return panel_stride;
    return is_bf16 ? PackedBf16Size(k, 1) : PackedSize(k, 1);
  }
  bool NeedsScratch() const { return widen || is_bf16 || pairing.is_used || sparse_share > 0; }

  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  const float* a = nullptr;
  int64_t a_stride = 0;
  const float* packed_b = nullptr;
  // Or else, where B is stored in fewer bits, what gives its panels from `first_panel` on.
  PanelWidener widen = nullptr;
  int64_t first_panel = 0;
  // A hint: the panels that it reads, and the size of one of their rows.
  const void* stored_b = nullptr;
  int64_t stored_row_bytes = 0;
  // From one panel to the next, to use only some rows of a packed matrix. 0 means 16 * k.
  int64_t panel_stride = 0;
  float* c = nullptr;  // Must not overlap A.
  int64_t c_stride = 0;
  const float* bias = nullptr;      // N values, or null.
  const float* residual = nullptr;  // M x N, or null. May be C itself, to accumulate.
  int64_t residual_stride = 0;
  Activation activation = {};
  // A hint: the packed matrix, of this shape, that the caller will multiply by next.
  const float* next_packed_b = nullptr;
  // B comes from NarrowPanels, and A is rounded likewise. The sums are float32.
  bool is_bf16 = false;
  // A is what Bf16Tiles::round_rows has made, and kAmxRows more rows may be read. The scratch then
  // needs only kSweepScratchBytes.
  bool is_a_rounded = false;
  // Where B comes from PairPanels. See paired_weights.h.
  struct Pairing {
    const float* columns = nullptr;
    int64_t slice_stride = 0;
    const float* row_weights = nullptr;
    bool is_used = false;  // or else the product is the plain one
  } pairing = {};
  // What SparseShareOf gives for the whole product, or 0 to multiply every zero.
  float sparse_share = 0;
  bool has_finite_b = false;  // if that is known
  // If NeedsScratch: GemmScratchBytes for each thread, aligned to 64 bytes.
  std::byte* scratch = nullptr;
  // A hint: what the caller will read next, and is probably not in L2.
  std::span<const float> upcoming = {};
};

size_t GemmScratchBytes();
// From the shape and the kind of B alone. See sparse_rows.h.
float SparseShareOf(const GemmArgs& args);

// Allocates nothing. Any size may be 0. Without a pool it runs on the calling thread, for use
// inside another parallel loop. The thread count does not change the result.
void Gemm(const GemmArgs& args, ThreadPool* pool = nullptr);

}  // namespace openatc
