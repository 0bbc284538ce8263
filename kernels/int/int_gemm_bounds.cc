// Finds the runs of steps that AVX2's integer tiles may add up in 16 bits.
#ifdef __x86_64__
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "kernels/int/int_gemm_tile.h"
#include "kernels/simd/avx2_functions.h"

namespace openatc {
namespace {

AVX2_INLINE __m256i BroadcastStep(const uint8_t* from) {
  return _mm256_broadcastd_epi32(_mm_loadu_si32(from));
}

AVX2_INLINE __m256i FirstSteps(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

AVX2_INLINE __m256i LoadSteps(const uint8_t* from, __m256i present) {
  return _mm256_maskload_epi32(reinterpret_cast<const int*>(from), present);
}

AVX2_INLINE __m256i SumBytes(__m256i bytes) {
  return _mm256_sad_epu8(bytes, _mm256_setzero_si256());
}

AVX2_FUNCTION bool Measure(const ByteRows& rows, uint8_t* most, uint8_t* half_floor) {
  __m256i surplus = _mm256_setzero_si256();
  for (int64_t at = 0; at < rows.steps * kIntStep; at += kGroupBytes) {
    const uint8_t* from = rows.data + at;
    const int64_t steps = rows.steps - (at / kIntStep);
    __m256i high = _mm256_setzero_si256();
    __m256i low = _mm256_set1_epi8(-1);
    if (steps >= kGroupSteps) {
#pragma GCC unroll 4
      for (int64_t r = 0; r < rows.count; ++r) {
        const __m256i bytes = LoadBytes(from + (r * rows.stride));
        high = _mm256_max_epu8(high, bytes);
        low = _mm256_min_epu8(low, bytes);
      }
    } else {
      const __m256i present = FirstSteps(steps);
#pragma GCC unroll 4
      for (int64_t r = 0; r < rows.count; ++r) {
        const __m256i bytes = LoadSteps(from + (r * rows.stride), present);
        high = _mm256_max_epu8(high, bytes);
        low = _mm256_min_epu8(low, bytes);
      }
    }
    StoreBytes(high, most + at);
    StoreBytes(_mm256_and_si256(_mm256_srli_epi16(low, 1), _mm256_set1_epi8(0x7f)),
               half_floor + at);
    surplus += (SumBytes(low) << 2) - SumBytes(high);
  }
  // The floor is over a quarter of the bounds.
  return surplus[0] + surplus[1] + surplus[2] + surplus[3] > 0;
}

AVX2_INLINE __m256i FloorAt(const uint8_t* half_floor) {
  const __m256i half = LoadBytes(half_floor);
  return _mm256_add_epi8(half, half);
}

AVX2_FUNCTION void Lower(const ByteRows& rows, const uint8_t* half_floor, uint8_t* most,
                         uint8_t* copy, int64_t copy_stride) {
  for (int64_t at = 0; at < rows.steps * kIntStep; at += kGroupBytes) {
    StoreBytes(_mm256_sub_epi8(LoadBytes(most + at), FloorAt(half_floor + at)), most + at);
  }
  const auto [data, stride, count, steps] = rows;
  const int64_t whole = steps / kGroupSteps * kGroupBytes;
  // The ends first and in order, since each may spill into the next row.
  if (steps % kGroupSteps != 0) {
    const __m256i present = FirstSteps(steps % kGroupSteps);
    const __m256i floor = FloorAt(half_floor + whole);
    for (int64_t r = 0; r < count; ++r) {
      StoreBytes(_mm256_sub_epi8(LoadSteps(data + (r * stride) + whole, present), floor),
                 copy + (r * copy_stride) + whole);
    }
  }
  for (int64_t r = 0; whole > 0 && r < count; ++r) {
    for (int64_t at = 0; at < whole; at += kGroupBytes) {
      StoreBytes(_mm256_sub_epi8(LoadBytes(data + (r * stride) + at), FloorAt(half_floor + at)),
                 copy + (r * copy_stride) + at);
    }
  }
}

// Halves are under 128, and so never saturate.
AVX2_FUNCTION void MultiplyFloor(const uint8_t* half_floor, const IntStrip& s, int32_t* sums) {
  const __m256i twos = _mm256_set1_epi16(2);
  for (int64_t panel = 0; panel < s.panels; ++panel, sums += kPanelColumns) {
    const int8_t* b = s.b + (panel * s.panel_bytes);
    __m256i halves[2] = {};
#pragma GCC unroll 2
    for (int64_t step = 0; step < s.steps; ++step) {
      const __m256i x = BroadcastStep(half_floor + (step * kIntStep));
      for (__m256i& sum : halves) {
        sum = _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(x, LoadBytes(b)), twos));
        b += kStepBytes / 2;
      }
    }
    StoreBytes(halves[0], sums);
    StoreBytes(halves[1], sums + (kPanelColumns / 2));
  }
}

AVX2_FUNCTION void GrowTrees(const uint8_t* most, int64_t steps, uint8_t* trees) {
  for (int64_t step = 0; step < steps; step += kGroupSteps, trees += kTreeNodes) {
    __m256i high = LoadBytes(most + (step * kIntStep));
    high = _mm256_max_epu8(high, _mm256_srli_epi32(high, 16));
    high = _mm256_max_epu8(high, _mm256_srli_epi32(high, 8));
    std::array<uint8_t, kGroupBytes> bytes;
    StoreBytes(high, bytes.data());
    for (int64_t i = 0; i < kGroupSteps; ++i) trees[kGroupSteps + i] = bytes[i * kIntStep];
    for (int64_t i = kGroupSteps - 1; i > 0; --i) {
      trees[i] = std::max(trees[2 * i], trees[(2 * i) + 1]);
    }
    trees[0] = 0;
  }
}

// A bit for each node whose sums fit 16 bits.
AVX2_INLINE uint32_t SafeNodes(const uint8_t* row_tree, const uint8_t* panel_tree) {
  const __m256i bounds = _mm256_mullo_epi16(
      _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(row_tree))),
      _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(panel_tree))));
  const __m256i excess = _mm256_subs_epu16(bounds, _mm256_set1_epi16(INT16_MAX / kMagnitudeUnit));
  const __m256i fits = _mm256_cmpeq_epi16(excess, _mm256_setzero_si256());
  return _mm_movemask_epi8(
      _mm_packs_epi16(_mm256_castsi256_si128(fits), _mm256_extracti128_si256(fits, 1)));
}

// The highest and lowest that each 16-bit sum of a node can reach, with saturation.
struct Reach {
  __m256i high[2];
  __m256i low[2];
};

// Sets the bit of `kNode`, and of each node under it, whose sums fit 16 bits.
template <int kNode>
AVX2_INLINE Reach ReachOf(const uint8_t* most, const int8_t* group, int64_t steps, uint32_t& safe) {
  Reach reach{};
  if constexpr (kNode >= kGroupSteps) {
    constexpr int64_t kStep = kNode - kGroupSteps;
    if (kStep >= steps) return reach;
    const __m256i x = BroadcastStep(most + (kStep * kIntStep));
    for (int half = 0; half < 2; ++half) {
      const __m256i weights = LoadBytes(group + (kStep * kStepBytes) + (half * kStepBytes / 2));
      reach.high[half] = _mm256_maddubs_epi16(x, _mm256_max_epi8(weights, __m256i{}));
      reach.low[half] = _mm256_maddubs_epi16(x, _mm256_min_epi8(weights, __m256i{}));
    }
  } else {
    const Reach left = ReachOf<2 * kNode>(most, group, steps, safe);
    const Reach right = ReachOf<(2 * kNode) + 1>(most, group, steps, safe);
    for (int half = 0; half < 2; ++half) {
      reach.high[half] = _mm256_adds_epi16(left.high[half], right.high[half]);
      reach.low[half] = _mm256_adds_epi16(left.low[half], right.low[half]);
    }
  }
  // A sum at either end may have saturated.
  const __m256i widest = _mm256_max_epi16(_mm256_max_epi16(reach.high[0], reach.high[1]),
                                          ~_mm256_min_epi16(reach.low[0], reach.low[1]));
  const bool fits =
      _mm256_movemask_epi8(_mm256_cmpeq_epi16(widest, _mm256_set1_epi16(INT16_MAX))) == 0;
  safe |= static_cast<uint32_t>(fits) << kNode;
  return reach;
}

// For each byte, the positions of its set bits.
constexpr auto kBitPositions = [] {
  std::array<std::array<uint8_t, kGroupSteps>, 256> table{};
  for (size_t bits = 0; bits < table.size(); ++bits) {
    for (uint8_t bit = 0, count = 0; bit < kGroupSteps; ++bit) {
      if ((bits >> bit & 1) != 0) table[bits][count++] = bit;
    }
  }
  return table;
}();

// From a bit for each of up to four nodes to a bit for each of their halves.
constexpr std::array<uint8_t, 16> kHalvesOf = {0x00, 0x03, 0x0c, 0x0f, 0x30, 0x33, 0x3c, 0x3f,
                                               0xc0, 0xc3, 0xcc, 0xcf, 0xf0, 0xf3, 0xfc, 0xff};

// Takes each safe node that lies under no other. The choices are random to a branch predictor, so
// they only decide how much of what is written counts.
class RunLister {
 public:
  explicit RunLister(StepRuns& runs) : runs_(runs) {}
  ~RunLister() { std::copy_n(count_, StepRuns::kKinds, runs_.count); }
  RunLister(const RunLister&) = delete;
  RunLister& operator=(const RunLister&) = delete;

  AVX2_INLINE void AddGroup(int64_t first, int64_t steps, uint32_t safe) {
    const int64_t present = std::min(kGroupSteps, steps - first);
    const __m128i start = _mm_set1_epi16(static_cast<int16_t>(first * kIntStep));
    uint32_t covered = 0;
#pragma GCC unroll 5
    for (int kind = 0; kind < StepRuns::kKinds; ++kind) {
      const int64_t length = StepRuns::LengthOf(kind);
      const uint32_t whole = (1U << (present / length)) - 1;
      const uint32_t allowed =
          kind == StepRuns::kSaturating ? whole : safe >> (kGroupSteps / length);
      const uint32_t taken = allowed & whole & ~covered;
      const __m128i nodes = _mm_cvtepu8_epi16(_mm_loadu_si64(kBitPositions[taken].data()));
      _mm_storeu_si128(
          reinterpret_cast<__m128i*>(runs_.offsets + StepRuns::ListAt(kind) + count_[kind]),
          _mm_add_epi16(start,
                        _mm_slli_epi16(nodes, std::countr_zero<uint32_t>(length * kIntStep))));
      count_[kind] += std::popcount(taken);
      covered |= taken;
      if (kind < StepRuns::kOne) covered = kHalvesOf[covered];
    }
  }

 private:
  StepRuns& runs_;
  int count_[StepRuns::kKinds] = {};
};

AVX2_FUNCTION void FindRuns(const uint8_t* row_trees, const uint8_t* panel_trees, int64_t steps,
                            StepRuns& runs) {
  RunLister lister(runs);
  for (int64_t first = 0; first < steps; first += kGroupSteps) {
    const int64_t tree = first / kGroupSteps * kTreeNodes;
    lister.AddGroup(first, steps, SafeNodes(row_trees + tree, panel_trees + tree));
  }
}

AVX2_FUNCTION void FindLongestRuns(const uint8_t* most, const int8_t* panel, int64_t steps,
                                   StepRuns& runs) {
  RunLister lister(runs);
  for (int64_t first = 0; first < steps; first += kGroupSteps) {
    uint32_t safe = 0;
    ReachOf<1>(most + (first * kIntStep), panel + (first * kStepBytes), steps - first, safe);
    lister.AddGroup(first, steps, safe);
  }
}

}  // namespace

const IntBounds& Avx2Bounds() {
  static constexpr IntBounds kBounds = {Measure,   Lower,    MultiplyFloor,
                                        GrowTrees, FindRuns, FindLongestRuns};
  return kBounds;
}

}  // namespace openatc
#endif
