// Attention for all heads, in memory that does not grow with the product of the lengths.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"

namespace openatc {

// An array indexed by [batch][head][row][column]. Strides count elements, and 0 broadcasts.
template <typename T>
struct HeadArray {
  T* Row(int64_t batch, int64_t head, int64_t row = 0) const {
    return data + (batch * batch_stride) + (head * head_stride) + (row * row_stride);
  }

  T* data = nullptr;
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

inline constexpr int64_t kNoWindow = -1;
// A `fill` this low or lower leaves a key no weight beside any ordinary score.
inline constexpr float kHidingFill = -1e30F;

// y = softmax((keep ? cap(scale * q k') : fill) + mask) v, with the roundings of masking and of the
// softmax in that order, so that masked rows come out as they would from separate operators.
//
// A key that `lengths` or the window hides has no effect on that query, whatever it holds. A query
// that sees no key gives zeros.
struct AttentionArgs {
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;  // Divides `heads`: consecutive query heads share keys and values.
  int64_t queries = 0;
  int64_t keys = 0;  // The most that a sequence has. Time follows `lengths`, and scratch neither.
  int64_t depth = 0;
  int64_t value_depth = 0;
  HeadArray<const float> q;  // queries x depth, with column stride 1
  HeadArray<const float> k;  // keys x depth
  HeadArray<const float> v;  // keys x value_depth
  HeadArray<float> y;        // queries x value_depth, with column stride 1
  // With `widen`, one of kernels/vector/convert.h, these 16-bit floats stand in for k and v.
  HeadArray<const uint16_t> half_k;
  HeadArray<const uint16_t> half_v;
  void (*widen)(const uint16_t* x, float* y, int64_t count) = nullptr;
  // Optional, queries x keys, with column stride 0 or 1. Not read past a sequence's length.
  HeadArray<const bool> keep;
  HeadArray<const float> mask;
  // Optional: a second mask, which is added to the first. It repeats every `cycle` sequences, as
  // one for each window of an image does in a batch of images.
  HeadArray<const float> cyclic_mask;
  int64_t cycle = 1;
  // Optional, one for each sequence of the batch: how many keys it has, from 0 to `keys`.
  HeadArray<const int64_t> lengths;
  // Optional, one for each sequence: the key at which its first query stands, which may be
  // negative. By default the last query stands at the last key.
  HeadArray<const int64_t> starts;
  // Optional, one for each head: a score that takes weight and has no value.
  HeadArray<const float> sinks;
  // How many keys a query sees before and after its own. Causal attention has 0 after.
  int64_t window_before = kNoWindow;
  int64_t window_after = kNoWindow;
  // The window stands for a spelled-out mask: keys outside it score `fill`, which is at most
  // kHidingFill, as if `keep` dropped them. That shows only in a row that is masked throughout.
  bool fills_outside_window = false;
  float scale = 1;
  float softcap = 0;  // If not 0, cap(x) = softcap * tanh(x / softcap).
  float fill = 0;
  // Weights that would be NaN, as those of a row masked by -inf are, become 0.
  bool zeroes_nan = false;
  // A row whose scores are all -inf gives zeros, and any other NaN stays.
  bool zeroes_masked_rows = false;
  // Where there are many rows, the factors of both products are rounded to bfloat16.
  bool multiplies_bf16 = false;
};

// In floats. The arrays' data do not count.
int64_t AttentionScratchSize(const AttentionArgs& args, int threads);

// `scratch` is aligned for a double, and sized for the pool's threads. Allocates nothing.
void Attention(const AttentionArgs& args, float* scratch, ThreadPool* pool = nullptr);

}  // namespace openatc
