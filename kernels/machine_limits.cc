#include "kernels/machine_limits.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "kernels/int/int_gemm.h"
#include "kernels/simd/amx.h"
#include "kernels/simd/simd.h"
#include "kernels/simd/vnni.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/machine_limits.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/simd/bf16-inl.h"
#include "kernels/simd/dot-inl.h"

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

#if HWY_TARGET <= HWY_AVX2
// Repeats an instruction that is volatile, and so needs no sink. Returns the lanes that it filled.
template <typename Vector, void (*kAdd)(Vector, Vector, Vector&)>
HWY_INLINE int64_t Repeat(int64_t steps) {
  const Vector zero = hn::Zero(hn::DFromV<Vector>());
  Vector sums[kSums];
  for (Vector& sum : sums) sum = zero;
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) kAdd(zero, zero, sum);
  }
  return steps * kSums * kLanes;
}
#endif

#if HWY_TARGET <= HWY_AVX3
// Returns how many pairs of words it multiplied.
template <AmxFactors kFactors>
int64_t RepeatOnAmx(int64_t steps) {
  const AmxScope scope;
  const int64_t blocks = steps / kAmxRows;
  for (int64_t i = 0; i < blocks; ++i)
    AmxBlock<kFactors, true, true>::template Add<false, false>({}, {});
  return blocks * 4 * kAmxRows * kAmxRows * kLanes;
}
#endif

// Without the instruction, the kernels widen pairs and multiply floats.
int64_t MultiplyBf16(int64_t steps, float* sink) {
#if HWY_TARGET <= HWY_AVX3
  if (HasAmx()) return 2 * RepeatOnAmx<AmxFactors::kBf16>(steps);
  if (ThisCpu().avx512_bf16) return 2 * Repeat<Floats, AccumulatePairs>(steps);
#endif
  return Multiply(steps, sink);
}

int64_t MultiplyBytes(int64_t steps) {
#if HWY_TARGET <= HWY_AVX3
  if (HasAmx()) return kIntStep * RepeatOnAmx<AmxFactors::kUnsignedBySignedBytes>(steps);
#endif
#if HWY_TARGET <= HWY_AVX2
  return kIntStep *
         (HasVnni() ? Repeat<Ints, AddDotProduct>(steps) : Repeat<Ints, AddDotInHalves>(steps));
#else
  // No one instruction does it, so the limit is the kernel's own rate within the first cache.
  constexpr int64_t kRows = IntSums::kMaxRows;
  constexpr int64_t kColumns = IntSums::kStride;
  constexpr int64_t kDepth = 256;
  const std::vector<uint8_t> a(kRows * kDepth);
  const std::vector<int8_t> b(PackedIntSize(kDepth, kColumns));
  std::vector<std::byte> scratch(IntGemmScratchBytes(kRows, kDepth));
  int64_t done = 0;
  for (; done < steps * kSums; done += kRows * kColumns * kDepth) {
    IntGemm({kRows, kColumns, kDepth, a.data(), kDepth, b.data(), scratch.data()},
            [](const IntSums& /*sums*/) {});
  }
  return done;
#endif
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

// A try of arithmetic takes under a millisecond, so that some go uninterrupted on a busy machine.
constexpr int64_t kSteps = int64_t{1} << 17;
constexpr int kArithmeticTries = 255;
constexpr int kMemoryTries = 31;

// The best of many tries, since a shared machine is often slower than it can be. `work` does one
// thread's part, and returns how much that was.
double BestRate(ThreadPool& pool, int tries, FunctionRef<int64_t(int64_t part, float* sink)> work) {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  std::vector<int64_t> amounts(pool.size());
  for (int attempt = 0; attempt < tries; ++attempt) {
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

double MeasureFloatLimit(ThreadPool& pool) {
  return BestRate(pool, kArithmeticTries, [](int64_t /*part*/, float* sink) {
    return SIMD_DISPATCH(Multiply)(kSteps, sink);
  });
}

double MeasureBf16Limit(ThreadPool& pool) {
  return BestRate(pool, kArithmeticTries, [](int64_t /*part*/, float* sink) {
    return SIMD_DISPATCH(MultiplyBf16)(kSteps, sink);
  });
}

double MeasureInt8Limit(ThreadPool& pool) {
  return BestRate(pool, kArithmeticTries, [](int64_t /*part*/, float* /*sink*/) {
    return SIMD_DISPATCH(MultiplyBytes)(kSteps);
  });
}

double MeasureMemoryLimit(ThreadPool& pool) {
  const std::vector<float> memory(int64_t{64} << 20, 1);
  const int64_t share = static_cast<int64_t>(memory.size()) / pool.size();
  const auto read = [&](int64_t part, float* sink) {
    return SIMD_DISPATCH(Read)(memory.data() + (part * share), share, sink);
  };
  return BestRate(pool, kMemoryTries, read) * sizeof(float);
}

}  // namespace openatc
#endif
