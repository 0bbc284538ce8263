// Between levels and vectors of floats, with the same rounding on every instruction set.
#if defined(OPENATC_KERNELS_LEVELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPENATC_KERNELS_LEVELS_INL_H_
#undef OPENATC_KERNELS_LEVELS_INL_H_
#else
#define OPENATC_KERNELS_LEVELS_INL_H_
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/int/levels.h"
#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {

// Four vectors of floats narrow to one of bytes. We see those as rows of 16 levels.
inline constexpr int64_t kRowLevels = 16;
inline constexpr int64_t kRowVectors = kRowLevels / kLanes;
inline constexpr int64_t kLevelRows = std::max<int64_t>(1, 4 / kRowVectors);

HWY_INLINE Ints LoadInts(const int32_t* from) { return hn::LoadU(IntTag(), from); }

HWY_INLINE Ints LoadLevels(const uint8_t* from) {
  return hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<uint8_t, IntTag>(), from));
}

// With one rounding, which Highway's MulAdd does not promise.
HWY_INLINE Floats FusedMultiplyAdd(Floats a, Floats b, Floats c) {
#if HWY_TARGET <= HWY_AVX2 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
  return hn::MulAdd(a, b, c);
#else
  float lanes[3][kLanes];
  StoreFloats(a, lanes[0]);
  StoreFloats(b, lanes[1]);
  StoreFloats(c, lanes[2]);
  for (int64_t i = 0; i < kLanes; ++i)
    lanes[0][i] = std::fma(lanes[0][i], lanes[1][i], lanes[2][i]);
  return LoadFloats(lanes[0]);
#endif
}

// A product that the compiler cannot fuse with a later sum.
HWY_INLINE Floats RoundedProduct(Floats a, Floats b) {
  auto product = a * b;
#if HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(product.raw));
#elif HWY_TARGET == HWY_NEON
  asm("" : "+w"(product.raw));
#else
  asm("" : "+m"(product));
#endif
  return product;
}

// The nearest whole number in [low, high], which are small and whole. NaN gives `low`.
HWY_INLINE Floats RoundWithin(Floats x, Floats low, Floats high) {
#if HWY_TARGET <= HWY_AVX2
  return hn::Round(hn::Min(hn::Max(x, low), high));
#else
  // Adding this leaves no bits for a fraction. Highway's scalar Round misses some near-ties.
  const Floats shift = Splat(0x1.8p23F);
  return AtMost(hn::IfThenElse(hn::Gt(x, low), x, low), high) + shift - shift;
#endif
}

class LevelReader {
 public:
  HWY_INLINE explicit LevelReader(const Quantization& q)
      : zero_point_(hn::Set(IntTag(), q.zero_point)), scale_(Splat(q.scale)) {}

  HWY_INLINE Floats ValueOf(Ints levels) const {
    return RoundedProduct(hn::ConvertTo(FloatTag(), levels - zero_point_), scale_);
  }
  HWY_INLINE Floats Load(const uint8_t* from) const { return ValueOf(LoadLevels(from)); }

 private:
  Ints zero_point_;
  Floats scale_;
};

// Does all of quantising but the division. Store takes value(row, column) for each vector of
// kLevelRows rows, and only then writes each row to place(row). StoreTogether is for rows that
// follow each other.
#if HWY_TARGET <= HWY_AVX2
class LevelWriter {
 public:
  using ShortTag = hn::Repartition<int16_t, FloatTag>;
  using ByteTag = hn::Repartition<uint8_t, FloatTag>;

  HWY_INLINE explicit LevelWriter(const Quantization& q)
      : high_(Splat(static_cast<float>(q.high - q.zero_point))),
        zero_point_(hn::Set(ShortTag(), static_cast<int16_t>(q.zero_point))),
        low_(hn::Set(ByteTag(), static_cast<uint8_t>(q.low))) {}

  template <typename Value, typename Place>
  HWY_INLINE void Store(const Value& value, const Place& place) const {
    const auto bytes = Narrow(value).raw;
#if HWY_TARGET == HWY_AVX2
    StoreRow(_mm256_castsi256_si128(bytes), place(0));
    StoreRow(_mm256_extracti128_si256(bytes, 1), place(1));
#else
    StoreRow(_mm512_castsi512_si128(bytes), place(0));
    StoreRow(_mm512_extracti32x4_epi32(bytes, 1), place(1));
    StoreRow(_mm512_extracti32x4_epi32(bytes, 2), place(2));
    StoreRow(_mm512_extracti32x4_epi32(bytes, 3), place(3));
#endif
  }

  template <typename Value>
  HWY_INLINE void StoreTogether(const Value& value, uint8_t* to) const {
    hn::StoreU(Narrow(value), ByteTag(), to);
  }

  template <typename Value>
  HWY_INLINE hn::Vec<ByteTag> Narrow(const Value& value) const {
    // What is NaN, or too low for an integer, converts to the lowest one.
    const auto bounded = [&](int64_t i) HWY_ATTR {
      return hn::Min(high_, value(i / kRowVectors, i % kRowVectors * kLanes)).raw;
    };
    // Highway narrows one vector at a time, at three times the shuffles.
#if HWY_TARGET == HWY_AVX2
    const auto shorts = [&](int64_t i) HWY_ATTR {
      return _mm256_adds_epi16(
          _mm256_packs_epi32(_mm256_cvtps_epi32(bounded(i)), _mm256_cvtps_epi32(bounded(i + 1))),
          zero_point_.raw);
    };
    const __m256i first = shorts(0);
    return {_mm256_permutevar8x32_epi32(
        _mm256_max_epu8(_mm256_packus_epi16(first, shorts(2)), low_.raw),
        _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
    const auto shorts = [&](int64_t i) HWY_ATTR {
      return _mm512_adds_epi16(
          _mm512_packs_epi32(_mm512_cvtps_epi32(bounded(i)), _mm512_cvtps_epi32(bounded(i + 1))),
          zero_point_.raw);
    };
    const __m512i first = shorts(0);
    return {_mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
        _mm512_max_epu8(_mm512_packus_epi16(first, shorts(2)), low_.raw))};
#endif
  }

 private:
  static HWY_INLINE void StoreRow(__m128i row, uint8_t* to) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), row);
  }

  Floats high_;
  hn::Vec<ShortTag> zero_point_;
  hn::Vec<ByteTag> low_;
};
#else
class LevelWriter {
 public:
  HWY_INLINE explicit LevelWriter(const Quantization& q)
      : low_(Splat(static_cast<float>(q.low - q.zero_point))),
        high_(Splat(static_cast<float>(q.high - q.zero_point))),
        zero_point_(q.zero_point) {}

  template <typename Value, typename Place>
  HWY_INLINE void Store(const Value& value, const Place& place) const {
    float centred[kLevelRows * kRowLevels];
    for (int64_t i = 0; i < kLevelRows * kRowLevels; i += kLanes) {
      StoreFloats(RoundWithin(value(i / kRowLevels, i % kRowLevels), low_, high_), centred + i);
    }
    for (int64_t row = 0; row < kLevelRows; ++row) {
      uint8_t* to = place(row);
      for (int64_t i = 0; i < kRowLevels; ++i) {
        to[i] = static_cast<int32_t>(centred[(row * kRowLevels) + i]) + zero_point_;
      }
    }
  }

  template <typename Value>
  HWY_INLINE void StoreTogether(const Value& value, uint8_t* to) const {
    Store(value, [=](int64_t row) { return to + (row * kRowLevels); });
  }

 private:
  Floats low_;
  Floats high_;
  int32_t zero_point_;
};
#endif

}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
