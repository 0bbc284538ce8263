#include "kernels/simd/machine_limits.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/machine_limits.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Enough independent sums to fill two multipliers with a latency of five.
constexpr int kSums = 12;

// Adds `load(i)` into the sums for `steps` steps, and returns the multiply-adds done. The result
// goes to `sink`, so that the work cannot be dropped.
template <typename Load>
HWY_INLINE int64_t Churn(int64_t steps, const Load& load, float* sink) {
  Floats sums[kSums];
  for (int i = 0; i < kSums; ++i) sums[i] = Splat(static_cast<float>(i));
  const Floats factor = Splat(*sink);
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < kSums; ++i) Accumulate(factor, load(step, i), sums[i]);
  }
  for (const Floats sum : sums) *sink += hn::GetLane(sum * factor);
  return steps * kSums * kLanes;
}

int64_t Multiply(int64_t steps, float* sink) {
  const Floats one = Splat(1);
  return Churn(steps, [=](int64_t, int) HWY_ATTR { return one; }, sink);
}

// Four streams at once keep more cache lines in flight than one. Returns the floats read.
int64_t Read(const float* data, int64_t count, float* sink) {
  constexpr int kStreams = 4;
  constexpr int kRun = kSums / kStreams;
  const auto load = [=](int64_t step, int i) HWY_ATTR {
    return LoadFloats(data + (i / kRun * (count / kStreams)) + ((step * kRun + i % kRun) * kLanes));
  };
  return Churn(count / (kSums * kLanes), load, sink);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// The best of many tries, since a shared machine is often slower than it can be. `work` does one
// thread's part, and returns how much that was.
double BestRate(ThreadPool& pool, FunctionRef<int64_t(int64_t part, float* sink)> work) {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  std::vector<int64_t> amounts(pool.size());
  for (int attempt = 0; attempt < 31; ++attempt) {
    const Clock::time_point start = Clock::now();
    pool.Run(pool.size(), [&](int64_t part, int /*worker*/) {
      float sink = 0;
      amounts[part] = work(part, &sink);
    });
    const std::chrono::duration<double> seconds = Clock::now() - start;
    best = std::max(best, static_cast<double>(amounts[0] * pool.size()) / seconds.count());
  }
  return best;
}

}  // namespace

MachineLimits MeasureLimits(ThreadPool& pool) {
  const std::vector<float> memory(int64_t{64} << 20, 1);
  const int64_t share = static_cast<int64_t>(memory.size()) / pool.size();
  const auto multiply = [](int64_t /*part*/, float* sink) {
    return SIMD_DISPATCH(Multiply)(int64_t{1} << 21, sink);
  };
  const auto read = [&](int64_t part, float* sink) {
    return SIMD_DISPATCH(Read)(memory.data() + (part * share), share, sink);
  };
  return {BestRate(pool, multiply), BestRate(pool, read) * sizeof(float)};
}

}  // namespace openatc
#endif
