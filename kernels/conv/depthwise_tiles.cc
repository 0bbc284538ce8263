// A few output pixels of one or two lines at a time, a vector of channels after another.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "kernels/conv/depthwise.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/depthwise_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_core-inl.h"
#include "kernels/vector/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

constexpr int kPixels = kDepthwisePixels;
constexpr int kLines = HWY_TARGET == HWY_AVX2 ? 1 : DepthwiseLines::kMaxLines;
// Results are activated while they are still in L1.
constexpr int64_t kActivatedFloats = 1024;

// The inputs of a depthwise layer's vector are its own channels.
template <typename Access>
struct OwnChannels {
  HWY_INLINE OwnChannels(const DepthwiseLines& /*lines*/, int64_t c, Access lanes)
      : first(c), access(lanes) {}

  static constexpr bool kHoldsPixels = false;
  static constexpr int64_t count() { return 1; }
  HWY_INLINE void Choose(int64_t /*input*/) {}
  HWY_INLINE Floats Load(const float* from) const { return access.Load(from); }

  int64_t first;
  Access access;
};

// With groups in the lanes, each input of a group is spread over that group's outputs in turn.
template <typename Access>
struct GroupChannels {
  HWY_INLINE GroupChannels(const DepthwiseLines& lines, int64_t c, Access lanes)
      : inputs(lines.group_inputs), shift(std::countr_zero<uint64_t>(lines.group_outputs)) {
    first = (c >> shift) * inputs;
    width = std::min(kLanes, lines.inputs - first);
    // The next groups' inputs are loaded too, and never picked.
    is_whole = std::is_same_v<decltype(lanes), WholeVector> && width == kLanes;
    starts = hn::ShiftRightSame(hn::Iota(IntTag(), 0), shift) *
             hn::Set(IntTag(), static_cast<int32_t>(inputs));
  }

  // With 32 registers, a piece's pixels are loaded once for all inputs.
  static constexpr bool kHoldsPixels = HWY_TARGET == HWY_AVX3;
  HWY_INLINE int64_t count() const { return inputs; }
  HWY_INLINE void Choose(int64_t input) {
    chosen = input;
    picks = starts + hn::Set(IntTag(), static_cast<int32_t>(input));
  }
  HWY_INLINE Floats Spread(Floats pixel) const {
    return hn::TableLookupLanes(pixel, hn::IndicesFromVec(FloatTag(), picks));
  }
  HWY_INLINE Floats Load(const float* from) const {
#if HWY_TARGET <= HWY_AVX2
    return Spread(HWY_TARGET == HWY_AVX2 && is_whole ? LoadFloats(from) : LoadFirst(from, width));
#else
    float lanes[kLanes] = {};
    for (int64_t i = 0; i < kLanes; ++i) {
      if (const int64_t at = ((i >> shift) * inputs) + chosen; (i >> shift) * inputs < width) {
        lanes[i] = from[at];
      }
    }
    return LoadFloats(lanes);
#endif
  }

  int64_t inputs;
  int shift;
  int64_t first;
  int64_t width;
  bool is_whole;
  int64_t chosen = 0;
  Ints starts;
  Ints picks;
};

// What the blocks of one call share.
struct Geometry {
  std::span<const DepthwiseLines::Piece> pieces;
  int64_t x_step;  // between the input pixels under a piece, in floats like the rest
  int64_t x_line;
  int64_t y_step;
  int64_t y_line;  // or 0, with one line
  float low;
  float high;
};

// The window is taken in pieces of kTaps neighbouring taps. Each input pixel under a piece is
// loaded once, and serves every output that it reaches. Pieces of one tap suit any window.
template <int kTaps, int kStride>
class Block {
 public:
  // `start` is where the first pixel's window starts in a line, which may be in the padding.
  template <typename Reader, typename Access>
  static HWY_INLINE void Compute(const Geometry& g, Reader channels, const float* panel,
                                 Floats bias, int64_t start, int64_t pixels, Access access,
                                 float* y) {
    Sums sums;
#pragma GCC unroll 16
    for (int i = 0; i < kLines * kPixels; ++i) sums[i / kPixels][i % kPixels] = bias;
#pragma GCC unroll 1
    for (const DepthwiseLines::Piece& piece : g.pieces) {
      if (kLines == 1 || piece.weights[1] == DepthwiseLines::kUnread) {
        AddPiece<0, 1>(g, piece, channels, panel, start, sums);
      } else if (piece.weights[0] == DepthwiseLines::kUnread) {
        AddPiece<1, kLines>(g, piece, channels, panel, start, sums);
      } else {
        AddPiece<0, kLines>(g, piece, channels, panel, start, sums);
      }
    }
#pragma GCC unroll 2
    for (int line = 0; line < kLines; ++line, y += g.y_line) {
      float* to = y;
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p, to += g.y_step) {
        Opaque(to);
        if (p < pixels) access.Store(Clip(sums[line][p], Splat(g.low), Splat(g.high)), to);
      }
      if (g.y_line == 0) break;
    }
  }

 private:
  static constexpr int kSpan = ((kPixels - 1) * kStride) + kTaps;
  using Sums = Floats[kLines][kPixels];
  using Weights = Floats[kLines][kTaps];

  template <int kFirstLine, int kEndLine, typename Reader>
  static HWY_INLINE void AddPiece(const Geometry& g, const DepthwiseLines::Piece& piece,
                                  Reader& channels, const float* panel, int64_t start, Sums& sums) {
    if constexpr (Reader::kHoldsPixels) {
      // A wide span and the sums of two lines would not fit.
      constexpr int kHeldOutputs = kStride == 1 || kEndLine - kFirstLine == 1 ? kPixels : 4;
      AddHeld<kFirstLine, kEndLine, 0, kHeldOutputs>(g, piece, channels, panel, start, sums);
      if constexpr (kHeldOutputs < kPixels) {
        AddHeld<kFirstLine, kEndLine, kHeldOutputs, kPixels>(g, piece, channels, panel, start,
                                                             sums);
      }
      return;
    }
    const float* x = piece.line + channels.first;
    Opaque(x);
    int64_t input = 0;
    do {
      channels.Choose(input);
      Weights w;
      LoadWeights<kFirstLine, kEndLine>(piece, panel + (input * kPanelColumns), channels.count(),
                                        w);
      int64_t at = start + piece.offset;
#pragma GCC unroll 32
      for (int i = 0; i < kSpan; ++i, at += g.x_step) {
        Opaque(at);
        if (HWY_UNLIKELY(static_cast<uint64_t>(at) >= static_cast<uint64_t>(g.x_line))) continue;
        AddPixel<kFirstLine, kEndLine, 0, kPixels>(i, channels.Load(x + at), w, sums);
      }
    } while (++input < channels.count());
  }

  // For the outputs from kBegin to kEnd. The weights are finite, so padding may count as zeros.
  template <int kFirstLine, int kEndLine, int kBegin, int kEnd, typename Reader>
  static HWY_INLINE void AddHeld(const Geometry& g, const DepthwiseLines::Piece& piece,
                                 Reader& channels, const float* panel, int64_t start, Sums& sums) {
    constexpr int kHeld = ((kEnd - kBegin - 1) * kStride) + kTaps;
    const EdgeVector lanes(channels.width);
    const float* x = piece.line + channels.first;
    Opaque(x);
    Floats held[kHeld];
    int64_t at = start + piece.offset + (int64_t{kBegin} * kStride * g.x_step);
#pragma GCC unroll 16
    for (Floats& pixel : held) {
      const bool is_inside = static_cast<uint64_t>(at) < static_cast<uint64_t>(g.x_line);
      pixel = HWY_LIKELY(is_inside) ? lanes.Load(x + at) : Splat(0);
      Opaque(at += g.x_step);
    }
    int64_t input = 0;
    do {
      channels.Choose(input);
      Weights w;
      LoadWeights<kFirstLine, kEndLine>(piece, panel + (input * kPanelColumns), channels.count(),
                                        w);
#pragma GCC unroll 16
      for (int i = 0; i < kHeld; ++i) {
        AddPixel<kFirstLine, kEndLine, kBegin, kEnd>((kBegin * kStride) + i,
                                                     channels.Spread(held[i]), w, sums);
      }
    } while (++input < channels.count());
  }

  // Of one of a group's `inputs`.
  template <int kFirstLine, int kEndLine>
  static HWY_INLINE void LoadWeights(const DepthwiseLines::Piece& piece, const float* panel,
                                     int64_t inputs, Weights& w) {
#pragma GCC unroll 2
    for (int line = kFirstLine; line < kEndLine; ++line) {
      const float* weights = panel + piece.weights[line];
      Opaque(weights);
#pragma GCC unroll 8
      for (int tap = 0; tap < kTaps; ++tap)
        w[line][tap] = LoadFloats(weights + (tap * inputs * kPanelColumns));
    }
  }

  // Adds pixel `i` of the span to the outputs that read it.
  template <int kFirstLine, int kEndLine, int kBegin, int kEnd>
  static HWY_INLINE void AddPixel(int i, Floats value, const Weights& w, Sums& sums) {
#pragma GCC unroll 16
    for (int j = kFirstLine * kPixels; j < kEndLine * kPixels; ++j) {
      const int p = j % kPixels;
      const int tap = i - (p * kStride);
      if (p >= kBegin && p < kEnd && tap >= 0 && tap < kTaps)
        Accumulate(value, w[j / kPixels][tap], sums[j / kPixels][p]);
    }
  }
};

// The next call's inputs start after the last line of this one, and its outputs after ours.
class NextLines {
 public:
  HWY_INLINE NextLines(const DepthwiseLines& d, const Geometry& g, const float* y) {
    if (!d.prefetches || g.pieces.empty()) return;
    x_ = reinterpret_cast<uintptr_t>(g.pieces.back().line + g.x_line);
    y_ = reinterpret_cast<uintptr_t>(y + (d.line_count * d.axis.output * d.outputs));
    x_rounds_ = d.axis.stride * d.window.axes.front().stride;
  }

  // For one vector of one block.
  HWY_INLINE void PrefetchSome() {
    if (x_rounds_ == 0) return;
    for (int64_t i = 0; i < x_rounds_; ++i) Prefetch(x_);
    Prefetch(y_);
  }

 private:
  static HWY_INLINE void Prefetch(uintptr_t& address) {
    constexpr int64_t kBytes = int64_t{kLines} * kPixels * kLanes * sizeof(float);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kBytes; i += kPanelColumns * sizeof(float)) PrefetchToL2(address + i);
    address += kBytes;
  }

  uintptr_t x_ = 0;
  uintptr_t y_ = 0;
  int64_t x_rounds_ = 0;
};

template <int kTaps, int kStride, template <typename> typename Channels>
[[gnu::flatten]] HWY_NOINLINE void RunBlocks(const DepthwiseLines& d, IndexRange positions,
                                             float* y) {
  const int64_t spacing = d.tiles.spacing;
  const int64_t y_line = d.axis.output * d.outputs;
  const Geometry g{{d.pieces, static_cast<size_t>(d.piece_count)},
                   (kTaps == 1 ? d.axis.stride : spacing) * d.inputs,
                   d.axis.input * d.inputs,
                   spacing * d.outputs,
                   d.line_count > 1 ? y_line : 0,
                   d.activation.low,
                   d.activation.high};
  NextLines next(d, g, y);
  for (int64_t at = positions.begin, activated = at; at < positions.end;) {
    const int64_t end = std::min(positions.end, at + (kPixels * spacing));
    for (int64_t first = at; first < std::min(end, at + spacing); ++first) {
      const int64_t pixels = spacing == 1 ? end - first : DivideUp(end - first, spacing);
      const int64_t start = d.axis.InputAt(first, 0) * d.inputs;
      ForEachVector(0, d.outputs, [&](int64_t c, auto access) HWY_ATTR {
        next.PrefetchSome();
        const int64_t lane = c & (kPanelColumns - 1);
        Block<kTaps, kStride>::Compute(g, Channels<decltype(access)>(d, c, access),
                                       d.weights + ((c - lane) * d.terms) + lane,
                                       d.bias != nullptr ? access.Load(d.bias + c) : Splat(0),
                                       start, pixels, access, y + (first * d.outputs) + c);
      });
    }
    at = end;
    const int64_t waiting = (at - activated) * d.outputs;
    if (d.activation.rest.kind != Activation::Kind::kNone &&
        (waiting >= kActivatedFloats || at == positions.end)) {
      ActivateTile(d.activation.rest, y + (activated * d.outputs), d.line_count, waiting, y_line);
      activated = at;
    }
  }
}

template <int kTaps, int kStride, template <typename> typename Channels>
DepthwiseTiles TilesOf(int64_t spacing = 1) {
  return {kLines, kTaps, spacing, RunBlocks<kTaps, kStride, Channels>};
}

DepthwiseTiles SelectTiles([[maybe_unused]] const WindowAxis& axis, bool has_groups) {
#if HWY_TARGET != HWY_SCALAR
  // Outputs that are a dilation apart share their inputs, if the line has enough of them.
  const int64_t spacing = axis.dilation;
  const auto is = [&](int64_t taps, int64_t stride) {
    return axis.kernel % taps == 0 && axis.stride == stride &&
           (spacing == 1 || (stride == 1 && axis.output / 4 >= spacing));
  };
  if (has_groups && is(3, 1)) return TilesOf<3, 1, GroupChannels>(spacing);
  if (has_groups && is(3, 2)) return TilesOf<3, 2, GroupChannels>();
  if (!has_groups) {
    if (is(7, 1)) return TilesOf<7, 1, OwnChannels>(spacing);
    if (is(5, 1)) return TilesOf<5, 1, OwnChannels>(spacing);
    if (is(5, 2)) return TilesOf<5, 2, OwnChannels>();
    if (is(3, 1)) return TilesOf<3, 1, OwnChannels>(spacing);
    if (is(3, 2)) return TilesOf<3, 2, OwnChannels>();
  }
#endif
  return has_groups ? TilesOf<1, 1, GroupChannels>() : TilesOf<1, 1, OwnChannels>();
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {

DepthwiseTiles SelectDepthwiseTiles(const WindowAxis& axis, bool has_groups) {
  return SIMD_DISPATCH(SelectTiles)(axis, has_groups);
}

}  // namespace openatc
#endif
