// Integer depthwise convolution, on the instruction that multiplies two pairs of 16-bit numbers and
// adds the products. A pair is two neighbouring taps of a line. A tile of a few pixels and up to 64
// channels moves down the image, and widens each input line into pairs once.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/int/int_conv_parts.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int/int_depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/int/levels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// Pairs, weights and sums all come in rows of this many channels.
constexpr int64_t kBand = IntSums::kStride;

// Each lane holds two 16-bit numbers. Those of `x` are not negative.
HWY_INLINE Ints MultiplyPairs(Ints x, Ints weights) {
#if HWY_TARGET == HWY_AVX2
  return Ints{_mm256_madd_epi16(weights.raw, x.raw)};
#elif HWY_TARGET < HWY_AVX2
  return Ints{_mm512_madd_epi16(weights.raw, x.raw)};
#else
  return ((x & hn::Set(IntTag(), 0xffff)) * hn::ShiftRight<16>(hn::ShiftLeft<16>(weights))) +
         (hn::ShiftRight<16>(x) * hn::ShiftRight<16>(weights));
#endif
}

HWY_INLINE void StorePair(Ints first, Ints second, int32_t* to) {
  hn::Store(first | hn::ShiftLeft<16>(second), IntTag(), to);
}

// For i below `count`, row i of `pairs` joins the channels at x + i * step and `gap` bytes on.
void WidenPairs(const uint8_t* x, int64_t step, int64_t gap, int64_t count, int64_t channels,
                int32_t* pairs) {
  int64_t c = 0;
  for (; c + kRowLevels <= channels; c += kRowLevels) {
    const uint8_t* from = x + c;
    int32_t* to = pairs + c;
    if (step != gap) {
      for (int64_t i = 0; i < count; ++i, from += step, to += kBand) {
        for (int64_t j = 0; j < kRowLevels; j += kLanes) {
          StorePair(LoadLevels(from + j), LoadLevels(from + gap + j), to + j);
        }
      }
      continue;
    }
    Ints previous[kRowVectors];
    for (int64_t v = 0; v < kRowVectors; ++v) previous[v] = LoadLevels(from + (v * kLanes));
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i, to += kBand) {
      from += step;
      for (int64_t v = 0; v < kRowVectors; ++v) {
        const Ints next = LoadLevels(from + (v * kLanes));
        StorePair(previous[v], next, to + (v * kLanes));
        previous[v] = next;
      }
    }
  }
  if (c == channels) return;
  // Tags for half a row, which is the usual remainder.
  const hn::CappedTag<int32_t, kRowLevels / 2> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  constexpr int64_t kFew = hn::MaxLanes(d);
  for (int64_t i = 0; i < count; ++i, x += step, pairs += kBand) {
    int64_t j = c;
    for (; j + kFew <= channels; j += kFew) {
      hn::Store(hn::PromoteTo(d, hn::LoadU(bytes, x + j)) |
                    hn::ShiftLeft<16>(hn::PromoteTo(d, hn::LoadU(bytes, x + gap + j))),
                d, pairs + j);
    }
#pragma GCC unroll 1
    for (; j < channels; ++j) pairs[j] = x[j] | (x[gap + j] << 16);
  }
}

// One row of pairs from two rows of bytes.
void WidenPair(const uint8_t* first, const uint8_t* second, int64_t channels, int32_t* pairs) {
  int64_t c = 0;
  for (; c + kLanes <= channels; c += kLanes) {
    StorePair(LoadLevels(first + c), LoadLevels(second + c), pairs + c);
  }
#pragma GCC unroll 1
  for (; c < channels; ++c) pairs[c] = first[c] | (second[c] << 16);
}

// The weights of kTerms terms stay in registers while the pixels pass.
template <int kTerms, bool kContinues>
HWY_NOINLINE void AddTerms(const int32_t* const* terms, int64_t step, const int32_t* weights,
                           int64_t pixels, int64_t channels, int32_t* sums) {
  const int32_t* pairs[kTerms];
  for (int t = 0; t < kTerms; ++t) pairs[t] = terms[t];
  for (int64_t c = 0; c < channels; c += kLanes) {
    Ints factors[kTerms];
    for (int t = 0; t < kTerms; ++t) factors[t] = LoadInts(weights + (t * kBand) + c);
    int64_t at = c;
    int32_t* const end = sums + (pixels * kBand) + c;
#pragma GCC unroll 1
    for (int32_t* to = sums + c; to != end; to += kBand, at += step) {
      Ints sum = kContinues ? hn::Load(IntTag(), to) : hn::Zero(IntTag());
      for (int t = 0; t < kTerms; ++t) {
        sum += MultiplyPairs(hn::Load(IntTag(), pairs[t] + at), factors[t]);
      }
      hn::Store(sum, IntTag(), to);
    }
  }
}

template <int kTerms, bool kContinues>
void SumTermsBy(const int32_t* const* terms, int64_t count, int64_t step, const int32_t* weights,
                int64_t pixels, int64_t channels, int32_t* sums) {
  if (count < kTerms) {
    if constexpr (kTerms > 1) {
      SumTermsBy<kTerms / 2, kContinues>(terms, count, step, weights, pixels, channels, sums);
    }
    return;
  }
  AddTerms<kTerms, kContinues>(terms, step, weights, pixels, channels, sums);
  for (int64_t done = kTerms; done < count; done += kTerms) {
    if (count - done < kTerms) {
      return SumTermsBy<kTerms, true>(terms + done, count - done, step, weights + (done * kBand),
                                      pixels, channels, sums);
    }
    AddTerms<kTerms, true>(terms + done, step, weights + (done * kBand), pixels, channels, sums);
  }
}

// Row i of `sums` is the total, over t, of the row at terms[t] + i * step times row t of `weights`.
void SumTerms(const int32_t* const* terms, int64_t count, int64_t step, const int32_t* weights,
              int64_t pixels, int64_t channels, int32_t* sums) {
  SumTermsBy<6, false>(terms, count, step, weights, pixels, channels, sums);
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

constexpr int64_t kBand = IntSums::kStride;
constexpr int64_t kRowBytes = kBand * sizeof(int32_t);
// A tile's pairs stay in L1, and a strip's input in L2.
constexpr int64_t kMaxTilePixels = 16;
constexpr int64_t kMaxStripLines = 16;
constexpr int64_t kTasksPerThread = 4;

int64_t PairsOf(const WindowAxis& axis) { return DivideUp(axis.kernel, 2); }
int64_t TermsOf(const SlidingWindow& window) {
  return window.kernel_lines() * PairsOf(window.last());
}

// Cuts `size` into the fewest parts of at most `most`, and gives the size of all but the last.
int64_t EvenPart(int64_t size, int64_t most) { return DivideUp(size, DivideUp(size, most)); }

// How the pairs of one input line lie in their buffer. Row i starts `spacing * i` pixels into the
// line. Where such rows would be mostly unused, each pair of taps has a run of its own.
struct Tiling {
  explicit Tiling(const SlidingWindow& window)
      : kernel_lines(window.kernel_lines()),
        pairs(PairsOf(window.last())),
        pixels(EvenPart(window.last().output, kMaxTilePixels)),
        spacing(std::gcd(window.last().stride, 2 * window.last().dilation)),
        rows_per_pixel(window.last().stride / spacing),
        rows_per_pair(2 * window.last().dilation / spacing) {
    if (RunRows(pixels) <= pixels * pairs) return;
    runs = pairs;
    spacing = window.last().stride;
    rows_per_pixel = 1;
    rows_per_pair = pixels;
  }

  int64_t RunRows(int64_t count) const {
    return ((count - 1) * rows_per_pixel) + ((pairs - runs) * rows_per_pair) + 1;
  }
  int64_t line_bytes() const { return runs * RunRows(pixels) * kRowBytes; }
  // The buffers, then the tables of a Worker.
  int64_t worker_bytes() const {
    const int64_t entries = kMaxStripLines + 1 + pairs;
    return RoundUpTo(kernel_lines * (line_bytes() + (entries * 8)), kCacheLine);
  }

  int64_t kernel_lines;
  int64_t pairs;
  int64_t pixels;
  int64_t spacing;
  int64_t rows_per_pixel;
  int64_t rows_per_pair;
  int64_t runs = 1;
};

// Computes tiles of one strip of output lines.
class Worker {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the sums are written before they are
  // read
  Worker(const ConvShape& shape, const IntConvData& data, const Tiling& tiling, IndexRange lines,
         int worker)
      : data_(data),
        tiling_(tiling),
        axis_(shape.window.last()),
        channels_(shape.input_channels),
        lines_(lines) {
    const SlidingWindow& window = shape.window;
    const int64_t count = tiling.kernel_lines;
    std::byte* scratch = data.scratch + (worker * tiling.worker_bytes());
    inputs_ = reinterpret_cast<int64_t*>(scratch + (count * tiling.line_bytes()));
    held_ = inputs_ + (kMaxStripLines * count);
    terms_ = reinterpret_cast<int32_t**>(held_ + count);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t line = 0; line < lines.size(); ++line) {
        inputs_[(line * count) + i] = window.InputLine(lines.begin + line, i);
      }
      for (int64_t pair = 0; pair < tiling.pairs; ++pair) {
        terms_[(i * tiling.pairs) + pair] = reinterpret_cast<int32_t*>(
            scratch + (i * tiling.line_bytes()) + (pair * tiling.rows_per_pair * kRowBytes));
      }
    }
    if (window.axes.size() > 1) line_stride_ = window.axes[window.axes.size() - 2].stride;
    std::memset(padding_, data.padding, kBand);
  }

  void RunTile(int64_t first_pixel, int64_t first_channel) {
    const int64_t pixels = std::min(tiling_.pixels, axis_.output - first_pixel);
    const int64_t channels = std::min(kBand, channels_ - first_channel);
    const int64_t terms = tiling_.kernel_lines * tiling_.pairs;
    const int32_t* weights =
        reinterpret_cast<const int32_t*>(data_.packed_weights) + (first_channel * terms);
    std::fill_n(held_, tiling_.kernel_lines, kNoLine);
    GemmBlock block{.column = first_channel, .columns = channels};
    for (int64_t line = lines_.begin; line < lines_.end; ++line) {
      const int64_t* inputs = inputs_ + ((line - lines_.begin) * tiling_.kernel_lines);
      for (int64_t i = 0; i < tiling_.kernel_lines; ++i) {
        if (!Holds(i, inputs[i])) Widen(i, inputs[i], {first_pixel, first_pixel + pixels}, block);
      }
      if (block.rows == 0) block.row = (line * axis_.output) + first_pixel;
      sum_terms_(terms_, terms, tiling_.rows_per_pixel * kBand, weights, pixels, channels,
                 sums_ + (block.rows * kBand));
      block.rows += pixels;
      // Short lines follow each other in the output, and are finished together.
      if (pixels < axis_.output || block.rows + pixels > IntSums::kMaxRows ||
          line + 1 == lines_.end) {
        finish_(data_.epilogue, channels_, {block, sums_});
        block.rows = 0;
      }
    }
  }

 private:
  static constexpr int64_t kNoLine = -2;  // -1 is a line of padding

  // Takes over the buffer of the window's line that lay on this input a step before, if any.
  bool Holds(int64_t kernel_line, int64_t input) {
    const int64_t other = kernel_line + line_stride_;
    if (other >= tiling_.kernel_lines || held_[other] != input) return false;
    std::swap(held_[kernel_line], held_[other]);
    const int64_t pairs = tiling_.pairs;
#pragma GCC unroll 1
    for (int64_t i = 0; i < pairs; ++i) {
      std::swap(terms_[(kernel_line * pairs) + i], terms_[(other * pairs) + i]);
    }
    return true;
  }

  void Widen(int64_t kernel_line, int64_t input, IndexRange pixels, const GemmBlock& block) {
    held_[kernel_line] = input;
    const int64_t length = input < 0 ? 0 : axis_.input;
    const int64_t spacing = tiling_.spacing;
    const int64_t gap = axis_.dilation;
    const auto pixel = [&](int64_t at) {
      if (at < 0 || at >= length) return static_cast<const uint8_t*>(padding_);
      return data_.x + (((input * length) + at) * channels_) + block.column;
    };
    const int64_t rows = tiling_.RunRows(pixels.size());
    for (int64_t run = 0; run < tiling_.runs; ++run) {
      int32_t* pairs = terms_[(kernel_line * tiling_.pairs) + run];
      const int64_t start = axis_.InputAt(pixels.begin, 2 * run);
      const auto widen_edge = [&](int64_t row) {
        const int64_t at = start + (row * spacing);
        widen_pair_(pixel(at), pixel(at + gap), block.columns, pairs + (row * kBand));
      };
      int64_t begin = 0;
      int64_t end = rows;
      while (begin < end && start + (begin * spacing) < 0) widen_edge(begin++);
      while (begin < end && start + ((end - 1) * spacing) + gap >= length) widen_edge(--end);
      if (begin == end) continue;
      widen_pairs_(pixel(start + (begin * spacing)), spacing * channels_, gap * channels_,
                   end - begin, block.columns, pairs + (begin * kBand));
    }
  }

  const IntConvData& data_;
  const Tiling& tiling_;
  const WindowAxis& axis_;
  int64_t channels_;
  IndexRange lines_;
  int64_t line_stride_ = 1;
  int64_t* inputs_;  // under each line of the window, for each line of the strip
  int64_t* held_;    // the input line in the buffer of each line of the window
  int32_t** terms_;
  decltype(SIMD_DISPATCH(WidenPair)) widen_pair_ = SIMD_DISPATCH(WidenPair);
  decltype(SIMD_DISPATCH(WidenPairs)) widen_pairs_ = SIMD_DISPATCH(WidenPairs);
  decltype(SIMD_DISPATCH(SumTerms)) sum_terms_ = SIMD_DISPATCH(SumTerms);
  IntConvFinisher* finish_ = SelectFinisher(data_.epilogue);
  uint8_t padding_[kBand];
  alignas(kCacheLine) int32_t sums_[IntSums::kMaxRows * kBand];
};

}  // namespace

int64_t PackedIntDepthwiseSize(const ConvShape& shape) {
  return DivideUp(shape.output_channels, kBand) * TermsOf(shape.window) * kRowBytes;
}

void PackIntDepthwise(const ConvShape& shape, const int8_t* weights, const int32_t* zero_points,
                      int8_t* packed) {
  std::fill_n(packed, PackedIntDepthwiseSize(shape), 0);
  const WindowAxis& axis = shape.window.last();
  for (int64_t c = 0; c < shape.output_channels; ++c) {
    for (int64_t tap = 0; tap < shape.window.taps(); ++tap) {
      const int64_t term = (tap / axis.kernel * PairsOf(axis)) + (tap % axis.kernel / 2);
      const int64_t row = (c / kBand * TermsOf(shape.window)) + term;
      const int64_t index = (2 * ((row * kBand) + (c % kBand))) + (tap % axis.kernel % 2);
      const auto weight = static_cast<int16_t>(*weights++ - zero_points[c]);
      std::memcpy(packed + (index * sizeof(weight)), &weight, sizeof(weight));
    }
  }
}

size_t IntDepthwiseScratchBytes(const ConvShape& shape, int threads) {
  return threads * Tiling(shape.window).worker_bytes();
}

void ConvolveIntDepthwise(const ConvShape& shape, const IntConvData& data, ThreadPool* pool) {
  const Tiling tiling(shape.window);
  // A tap takes several times as long as one of a dense product.
  const int threads = ThreadsWorthUsing(pool, 2 * shape.multiply_adds());
  const int64_t lines = shape.window.output_lines();
  const int64_t strip_lines = EvenPart(lines, kMaxStripLines);
  const int64_t strips = DivideUp(lines, strip_lines);
  const int64_t bands = DivideUp(shape.output_channels, kBand);
  const int64_t tiles = bands * DivideUp(shape.window.last().output, tiling.pixels);
  const int64_t parts = std::min(
      tiles, threads == 1 ? 1 : RoundUpTo(DivideUp(threads * kTasksPerThread, strips), threads));
  RunTasks(pool, threads, strips * parts, [&](int64_t task, int index) {
    const int64_t line = task / parts * strip_lines;
    Worker worker(shape, data, tiling, {line, std::min(lines, line + strip_lines)}, index);
    const int64_t part = task % parts;
    for (int64_t tile = tiles * part / parts; tile < tiles * (part + 1) / parts; ++tile) {
      worker.RunTile(tile / bands * tiling.pixels, tile % bands * kBand);
    }
  });
}

}  // namespace openatc
#endif
