// A panel of the state stays in the first cache for all tokens.
#include "kernels/attention/linear_attention.h"

#include <algorithm>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/linear_attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Four sums at once hide the latency of a multiply-add.
constexpr int kVectors = 4;
constexpr int64_t kWidth = kVectors * kLanes;
static_assert(kWidth <= kStateColumns);

struct Row {
  static HWY_INLINE Row Zeros() { return {{Splat(0), Splat(0), Splat(0), Splat(0)}}; }

  static HWY_INLINE Row Load(const float* from, int64_t count = kWidth) {
    float padded[kWidth];
    if (count < kWidth) {
      std::fill(std::copy_n(from, count, padded), padded + kWidth, 0.0F);
      from = padded;
    }
    return {{LoadFloats(from), LoadFloats(from + kLanes), LoadFloats(from + (2 * kLanes)),
             LoadFloats(from + (3 * kLanes))}};
  }

  HWY_INLINE void Store(float* to, int64_t count = kWidth) const {
    float padded[kWidth];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      StoreFloats(parts[v], (count < kWidth ? padded : to) + (v * kLanes));
    }
    if (count < kWidth) std::copy_n(padded, count, to);
  }

  HWY_INLINE Row Times(float factor) const {
    const Floats f = Splat(factor);
    return {{parts[0] * f, parts[1] * f, parts[2] * f, parts[3] * f}};
  }

  HWY_INLINE void Add(float factor, const Row& row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) parts[v] = hn::MulAdd(Splat(factor), row.parts[v], parts[v]);
  }

  Floats parts[kVectors];
};

[[gnu::flatten]] void WalkPanel(const LinearAttentionTask& given, int64_t column, float* panel) {
  static constexpr float kNoDecay = 1;
  const LinearAttentionTask t = given;
  const int64_t count = std::min(kWidth, t.columns - column);
  const int64_t decay_step = t.decays_by_row ? 1 : 0;
  const auto save = [&](float* state) HWY_ATTR {
    for (int64_t i = 0; i < t.depth; ++i) {
      Row::Load(panel + (i * kWidth)).Store(state + (i * t.width) + column, count);
    }
  };
  for (int64_t i = 0; i < t.depth; ++i) {
    (t.past != nullptr ? Row::Load(t.past + (i * t.width) + column, count) : Row::Zeros())
        .Store(panel + (i * kWidth));
  }
  for (int64_t token = 0; token < t.tokens; ++token) {
    const float* key = t.key[token];
    const float* query = t.query[token];
    const float* decay = t.decay.data != nullptr ? t.decay[token] : &kNoDecay;
    Row update = Row::Load(t.value[token] + column, count);
    if (t.rate.data != nullptr) {
      Row recalled = Row::Zeros();
      for (int64_t i = 0; i < t.depth; ++i) {
        recalled.Add(key[i] * decay[i * decay_step], Row::Load(panel + (i * kWidth)));
      }
      update.Add(-1, recalled);
      update = update.Times(*t.rate[token]);
    }
    // The first query reads each row as it is written.
    Row read = Row::Zeros();
    for (int64_t i = 0; i < t.depth; ++i) {
      Row row = Row::Load(panel + (i * kWidth)).Times(decay[i * decay_step]);
      row.Add(key[i], update);
      row.Store(panel + (i * kWidth));
      read.Add(query[i], row);
    }
    read.Times(t.scale).Store(t.result[token] + column, count);
    for (int64_t head = 1; head < t.queries; ++head) {
      read = Row::Zeros();
      for (int64_t i = 0; i < t.depth; ++i) {
        read.Add(query[(head * t.depth) + i], Row::Load(panel + (i * kWidth)));
      }
      read.Times(t.scale).Store(t.result[token] + (head * t.width) + column, count);
    }
    if (t.states.data != nullptr) save(t.states[token]);
  }
  save(t.present);
}

void AttendLinearly(const LinearAttentionTask& task, float* scratch) {
  for (int64_t column = 0; column < task.columns; column += kWidth) {
    WalkPanel(task, column, scratch);
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

void AttendLinearly(const LinearAttentionTask& task, float* scratch) {
  SIMD_DISPATCH(AttendLinearly)(task, scratch);
}

}  // namespace openatc
#endif
