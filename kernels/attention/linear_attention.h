// Attention through a matrix of fixed size, which every token decays, writes to and reads.
#pragma once

#include <cstdint>

namespace openatc {

// The columns of a state do not affect one another, so a task takes at most this many.
inline constexpr int64_t kStateColumns = 64;

// What each token has, `stride` floats after the token before it.
template <typename T>
struct ByToken {
  T* operator[](int64_t token) const { return data + (token * stride); }

  T* data = nullptr;
  int64_t stride = 0;
};

// Some columns of one head's state, for all tokens of one sequence.
struct LinearAttentionTask {
  int64_t tokens = 0;
  int64_t depth = 0;    // the rows of the state, and the size of a key or a query
  int64_t columns = 0;  // at most kStateColumns
  int64_t width = 0;    // all columns: from a row of a state to the next, and likewise for results
  int64_t queries = 0;  // consecutive heads that read this state
  float scale = 1;

  ByToken<const float> query;
  ByToken<const float> key;
  ByToken<const float> value;
  ByToken<const float> decay;  // factors, or null
  bool decays_by_row = false;
  ByToken<const float> rate;  // of the delta rule, or null
  ByToken<float> result;

  const float* past = nullptr;  // null for zeros
  float* present = nullptr;
  ByToken<float> states;  // after each token, or null
};

// `scratch` holds depth * kStateColumns floats.
void AttendLinearly(const LinearAttentionTask& task, float* scratch);

}  // namespace openatc
