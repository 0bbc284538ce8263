// Turns the sums of an integer convolution into its output, some panels of channels at a time.
#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/int/int_conv_parts.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/int_conv_epilogue.cc"
#include <hwy/foreach_target.h>

#include "kernels/int/int_conv_epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

using Kind = IntConvEpilogue::Kind;

// So many channels of a pixel fill a vector of bytes.
constexpr int64_t kWideColumns = kLevelRows * kRowLevels;

// The rows of `y` and of the residual are `stride` elements apart.
template <typename T, int64_t kColumns>
struct Panel {
  const int32_t* sums;
  int64_t rows;
  const int32_t* offsets;
  const float* scales;
  const float* bias;
  const uint8_t* residual;
  T* y;
  int64_t stride;
};

// Keeps a panel's parameters in registers.
template <int64_t kColumns>
class Rescaler {
 public:
  template <typename T>
  HWY_INLINE explicit Rescaler(const Panel<T, kColumns>& panel) : sums_(panel.sums) {
    for (int64_t v = 0; v < kColumns / kLanes; ++v) {
      offsets_[v] = LoadInts(panel.offsets + (v * kLanes));
      scales_[v] = LoadFloats(panel.scales + (v * kLanes));
      bias_[v] = LoadFloats(panel.bias + (v * kLanes));
    }
  }

  HWY_INLINE Floats Load(int64_t row, int64_t column) const {
    const int64_t v = column / kLanes;
    const Ints sum = LoadInts(sums_ + (row * IntSums::kStride) + column) + offsets_[v];
    return Rescaled(sum, scales_[v], bias_[v]);
  }

 private:
  const int32_t* sums_;
  Ints offsets_[kColumns / kLanes];
  Floats scales_[kColumns / kLanes];
  Floats bias_[kColumns / kLanes];
};

// Stores value(row, column) for each vector.
template <int64_t kColumns, typename Value>
HWY_INLINE void StoreLevels(const Panel<uint8_t, kColumns> panel, const LevelWriter& writer,
                            const Value& value) {
  if constexpr (kColumns == kWideColumns) {
    // The rows are far apart, which the hardware's prefetchers follow badly.
    const int64_t next_block = panel.rows * panel.stride;
#pragma GCC unroll 1
    for (int64_t row = 0; row < panel.rows; ++row) {
      uint8_t* y = panel.y + (row * panel.stride);
      PrefetchToL1(reinterpret_cast<uintptr_t>(y) + next_block);
      writer.StoreTogether([&](int64_t part, int64_t column)
                               HWY_ATTR { return value(row, (part * kRowLevels) + column); },
                           y);
    }
    return;
  }
  // The last step repeats the last row.
  int64_t first = 0;
  const auto step = [&](int64_t last) HWY_ATTR {
    writer.Store(
        [&](int64_t row, int64_t column)
            HWY_ATTR { return value(first + std::min(row, last), column); },
        [&](int64_t row) { return panel.y + ((first + std::min(row, last)) * panel.stride); });
  };
#pragma GCC unroll 1
  for (; first + kLevelRows <= panel.rows; first += kLevelRows) step(kLevelRows - 1);
  if (first < panel.rows) step(panel.rows - first - 1);
}

struct ToSums {
  using Output = int32_t;

  template <int64_t kColumns>
  static HWY_INLINE void Finish(const IntConvEpilogue& /*e*/, const Panel<Output, kColumns> panel) {
    for (int64_t row = 0; row < panel.rows; ++row) {
      for (int64_t i = 0; i < kColumns; i += kLanes) {
        hn::StoreU(
            LoadInts(panel.sums + (row * IntSums::kStride) + i) + LoadInts(panel.offsets + i),
            IntTag(), panel.y + (row * panel.stride) + i);
      }
    }
  }
};

struct ToFloats {
  using Output = float;

  template <int64_t kColumns>
  static HWY_INLINE void Finish(const IntConvEpilogue& e, const Panel<Output, kColumns> panel) {
    const Rescaler rescaler(panel);
    const Floats low = Splat(e.low);
    const Floats high = Splat(e.high);
    for (int64_t row = 0; row < panel.rows; ++row) {
      for (int64_t i = 0; i < kColumns; i += kLanes) {
        const Floats value = rescaler.Load(row, i);
        StoreFloats(AtMost(AtLeast(value, low), high), panel.y + (row * panel.stride) + i);
      }
    }
  }
};

struct ToLevels {
  using Output = uint8_t;

  template <int64_t kColumns>
  static HWY_INLINE void Finish(const IntConvEpilogue& e, const Panel<Output, kColumns> panel) {
    const Rescaler rescaler(panel);
    StoreLevels(panel, LevelWriter(OwnLevels(e)),
                [&](int64_t row, int64_t column) HWY_ATTR { return rescaler.Load(row, column); });
  }
};

struct ToActivated {
  using Output = uint8_t;

  template <int64_t kColumns>
  static HWY_INLINE void Finish(const IntConvEpilogue& e, const Panel<Output, kColumns> panel) {
    float floats[IntSums::kMaxRows * kColumns];
    ToFloats::Finish<kColumns>(e, {panel.sums, panel.rows, panel.offsets, panel.scales, panel.bias,
                                   nullptr, floats, kColumns});
    openatc::Activate(e.activation, floats, floats, panel.rows * kColumns);
    const Floats scale = Splat(e.sum.y.scale);
    StoreLevels(panel, LevelWriter(e.sum.y), [&](int64_t row, int64_t column) HWY_ATTR {
      return LoadFloats(floats + (row * kColumns) + column) / scale;
    });
  }
};

template <typename Sum>
struct WithResidual {
  using Output = uint8_t;

  template <int64_t kColumns>
  static HWY_INLINE void Finish(const IntConvEpilogue& e, const Panel<Output, kColumns> panel) {
    const Rescaler rescaler(panel);
    const Sum sum(e);
    const auto quotient = [&](int64_t row, int64_t column) HWY_ATTR {
      return sum.Quotient(rescaler.Load(row, column),
                          LoadLevels(panel.residual + (row * panel.stride) + column));
    };
    StoreLevels(panel, LevelWriter(e.sum.y), quotient);
  }
};

template <typename T>
HWY_INLINE const T* Skip(const T* array, int64_t count) {
  return array != nullptr ? array + count : nullptr;
}

// Works on padded copies.
template <typename Method, typename T>
[[gnu::flatten]] HWY_NOINLINE void FinishNarrow(const IntConvEpilogue& e,
                                                const Panel<T, kRowLevels>& panel,
                                                int64_t columns) {
  int32_t offsets[kRowLevels] = {};
  float scales[kRowLevels] = {};
  float bias[kRowLevels] = {};
  std::copy_n(panel.offsets, columns, offsets);
  if (panel.scales != nullptr) std::copy_n(panel.scales, columns, scales);
  if (panel.bias != nullptr) std::copy_n(panel.bias, columns, bias);
  T y[IntSums::kMaxRows * kRowLevels] = {};
  auto* bytes = reinterpret_cast<uint8_t*>(y);
  if (panel.residual != nullptr) {
    CopyRuns(panel.residual, panel.stride, bytes, kRowLevels, columns, panel.rows);
  }
  Method::template Finish<kRowLevels>(
      e, {panel.sums, panel.rows, offsets, scales, bias, bytes, y, kRowLevels});
  constexpr int64_t kSize = sizeof(T);
  CopyRuns(bytes, kRowLevels * kSize, reinterpret_cast<uint8_t*>(panel.y), panel.stride * kSize,
           columns * kSize, panel.rows);
}

template <typename Method>
[[gnu::flatten]] void Finish(const IntConvEpilogue& epilogue, int64_t channels,
                             const IntSums& sums) {
  // Copies, which no store of a byte can change.
  const IntConvEpilogue e = epilogue;
  const GemmBlock block = sums.block;
  const int32_t* const data = sums.data;
  using T = Method::Output;
  const auto panel_at = [&]<int64_t kColumns>(int64_t i,
                                              std::integral_constant<int64_t, kColumns>) {
    const int64_t column = block.column + i;
    const int64_t at = (block.row * channels) + column;
    return Panel<T, kColumns>{data + i,
                              block.rows,
                              e.offsets + column,
                              Skip(e.scales, column),
                              Skip(e.bias, column),
                              Skip(e.residual, at),
                              static_cast<T*>(e.y) + at,
                              channels};
  };
  int64_t i = 0;
  constexpr std::integral_constant<int64_t, kWideColumns> kWide;
  constexpr std::integral_constant<int64_t, kRowLevels> kNarrow;
  for (; i + kWide <= block.columns; i += kWide) Method::Finish(e, panel_at(i, kWide));
  for (; i + kNarrow <= block.columns; i += kNarrow) Method::Finish(e, panel_at(i, kNarrow));
  if (i < block.columns) FinishNarrow<Method>(epilogue, panel_at(i, kNarrow), block.columns - i);
}

IntConvFinisher* SelectFinisher(const IntConvEpilogue& e) {
  if (e.kind == Kind::kSums) return Finish<ToSums>;
  if (e.kind == Kind::kActivated) return Finish<ToActivated>;
  if (e.residual == nullptr) return e.kind == Kind::kFloats ? Finish<ToFloats> : Finish<ToLevels>;
  if (e.affine_sum) return Finish<WithResidual<AffineResidualSum>>;
  return e.kind == Kind::kFloats ? Finish<WithResidual<ResidualSum<Kind::kFloats>>>
                                 : Finish<WithResidual<ResidualSum<Kind::kLevels>>>;
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

IntConvFinisher* SelectFinisher(const IntConvEpilogue& epilogue) {
  return SIMD_DISPATCH(SelectFinisher)(epilogue);
}

}  // namespace openatc
#endif
