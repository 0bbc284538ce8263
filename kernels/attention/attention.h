// Attention for all heads, a block of queries at a time, so that scores never leave the cache.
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

// y = softmax((keep ? scale * q k' : fill) + mask) v, with the roundings of masking and of the
// softmax in that order, so that masked rows come out as they would from separate operators.
struct AttentionArgs {
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;  // Divides `heads`: consecutive query heads share keys and values.
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  HeadArray<const float> q;  // queries x depth, with column stride 1
  HeadArray<const float> k;  // keys x depth
  HeadArray<const float> v;  // keys x value_depth
  HeadArray<float> y;        // queries x value_depth, with column stride 1
  // Optional, queries x keys, with column stride 0 or 1.
  HeadArray<const bool> keep;
  HeadArray<const float> mask;
  float scale = 1;
  float fill = 0;
  // Weights that would be NaN, as those of a row masked by -inf are, become 0.
  bool zeroes_nan = false;
};

// In floats. The pointers in `args` do not count.
int64_t AttentionScratchSize(const AttentionArgs& args, int threads);

// `scratch` is aligned for a double, and sized for the pool's threads.
void Attention(const AttentionArgs& args, float* scratch, ThreadPool* pool = nullptr);

}  // namespace openatc
