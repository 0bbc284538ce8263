// Finds the sparse rows of A, and multiplies them. See sparse_rows.h.
#include <array>
#include <bit>
#include <utility>

#include "kernels/simd/cpu_features.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/sparse_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/gemm_sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
#if HWY_TARGET > HWY_AVX2
SparseTiles TargetsSparseTiles(bool /*is_bf16*/) { return {}; }
#else
namespace {

constexpr int64_t kRowBytes = kPanelColumns * sizeof(float);
constexpr int kStripRows = SparseRows::kStripRows;
// A row's marks have a bit for each value that is not zero, in one word for each piece of a run.
constexpr int64_t kPiece = 64;
using Marks = std::array<uint64_t, (SparseRows::kMaxDepth / kPiece) + SparseRows::kMaxSegments>;
// The first piece's share of such values may lie so far above the whole row's.
constexpr float kPieceSpread = 0.03F;
// The first strip lies at an edge, and alone tells little.
constexpr int64_t kTellingStrips = 2;

// By their bits, so that a denormal counts whatever the CPU is set to do with it.
HWY_INLINE uint64_t MarksOfVector(Floats x) {
  uint64_t marks = 0;
  hn::StoreMaskBits(IntTag(), hn::Ne(hn::BitCast(IntTag(), x), hn::Zero(IntTag())),
                    reinterpret_cast<uint8_t*>(&marks));
  return marks;
}

HWY_INLINE uint64_t MarksOfPiece(const float* from, int64_t count) {
  uint64_t marks = 0;
  const auto mark = [&](int64_t i, auto access)
                        HWY_ATTR { marks |= MarksOfVector(access.Load(from + i)) << i; };
  if (count < kPiece) {
    ForEachVector(0, count, mark);
    return marks;
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < kPiece; i += kLanes) mark(i, WholeVector());
  return marks;
}

// Returns how many values are marked.
HWY_INLINE int64_t MarkRow(const IndirectRows& a, int64_t row, Marks& marks) {
  int64_t count = 0;
  uint64_t* to = marks.data();
  for (int64_t segment = 0; segment < a.segments; ++segment) {
    const float* run = a.table[(segment * a.table_stride) + row] + a.offset;
    for (int64_t k = 0; k < a.run; k += kPiece, ++to) {
      count += std::popcount(*to = MarksOfPiece(run + k, a.run - k));
    }
  }
  return count;
}

// A dense row mostly shows in its first values that are no padding, and then costs no more.
HWY_INLINE bool LooksDense(const IndirectRows& a, int64_t row, int most_in_piece) {
  const float* const* run = a.table + row;
  for (int64_t left = a.segments; left > 1 && *run == a.padding; --left) run += a.table_stride;
  const float* first = *run + a.offset;
  return (a.run >= kLanes && kLanes >= 16 &&
          std::popcount(MarksOfVector(LoadFloats(first))) == kLanes) ||
         std::popcount(MarksOfPiece(first, a.run)) > most_in_piece;
}

// Appends the marked places of one run, counted from `first`. Returns the new end.
HWY_INLINE int32_t* ListRun(const uint64_t* marks, int64_t run, int64_t first, int32_t* to) {
  Ints places = hn::Iota(IntTag(), first);
  for (int64_t k = 0; k < run; k += kLanes, places += hn::Set(IntTag(), kLanes)) {
    const auto mask = hn::LoadMaskBits(IntTag(), reinterpret_cast<const uint8_t*>(marks) + (k / 8));
    hn::StoreU(hn::Compress(places, mask), IntTag(), to);
    to += hn::CountTrue(IntTag(), mask);
  }
  return to;
}

// Returns how many terms there are.
HWY_INLINE int64_t ListTerms(const IndirectRows& a, const Marks& marks, SparseRows::Strip& strip) {
  int32_t* end = strip.terms.data();
  for (int64_t segment = 0; segment < a.segments; ++segment) {
    end = ListRun(&marks[segment * DivideUp(a.run, kPiece)], a.run, 0, end);
    strip.ends[segment] = static_cast<int32_t>(end - strip.terms.data());
  }
  return end - strip.terms.data();
}

[[gnu::flatten]] void SortRows(const IndirectRows& shared, int64_t rows, float share,
                               float strip_share, SparseRows& to) {
  const IndirectRows a = shared;  // a copy, which the stores cannot change
  const int64_t pieces = a.segments * DivideUp(a.run, kPiece);
  const auto most = static_cast<int64_t>(share * static_cast<float>(a.segments * a.run));
  const auto most_terms =
      static_cast<int64_t>(strip_share * static_cast<float>(a.segments * a.run));
  const auto most_in_first =
      static_cast<int>((share + kPieceSpread) * static_cast<float>(std::min(a.run, kPiece)));
  int64_t sparse = 0;
  int64_t dense = 0;
  int64_t terms = 0;
  Marks own;
  Marks of_strip{};
  Marks of_all{};
  for (int32_t row = 0; row < rows; ++row) {
    if (LooksDense(a, row, most_in_first) || MarkRow(a, row, own) > most) {
      to.dense[dense++] = row;
      continue;
    }
    const uint64_t kept = sparse % kStripRows == 0 ? 0 : ~uint64_t{0};
#pragma GCC unroll 1
    for (int64_t i = 0; i < pieces; ++i) {
      Opaque(of_strip[i] = (of_strip[i] & kept) | own[i]);
      of_all[i] |= own[i];
    }
    to.sparse[sparse++] = row;
    if (sparse % kStripRows != 0) continue;
    const int64_t strips = sparse / kStripRows;
    terms += ListTerms(a, of_strip, to.strips[strips - 1]);
    if (strips >= kTellingStrips && terms > strips * most_terms) {
      to.sparse_count = 0;
      return;
    }
  }
  if (sparse % kStripRows != 0) terms += ListTerms(a, of_strip, to.strips[sparse / kStripRows]);
  to.sparse_count = sparse;
  to.dense_count = dense;
  to.term_count = terms;
  int32_t* end = to.read.data();
  for (int64_t segment = 0; dense == 0 && segment < a.segments; ++segment) {
    end = ListRun(&of_all[segment * DivideUp(a.run, kPiece)], a.run, segment * a.run, end);
  }
  to.read_count = end - to.read.data();
}

// Whether no number in the block of B has an exponent of all ones.
template <Words kWords>
bool HasFiniteBlock(const GemmSweep& s) {
  const hn::Repartition<int16_t, FloatTag> halves;
  const Ints exponents = hn::Set(IntTag(), kWords == Words::kBf16 ? 0x7f807f80 : 0x7f800000);
  auto largest = hn::Zero(halves);
  for (int64_t panel = 0; panel * kPanelColumns < s.columns; ++panel) {
    const float* words = s.b + (panel * s.panel_stride);
#pragma GCC unroll 4
    for (int64_t i = 0; i < s.a.segments * s.a.run * kPanelColumns; i += kLanes) {
      largest = hn::Max(
          largest, hn::BitCast(halves, hn::BitCast(IntTag(), LoadFloats(words + i)) & exponents));
    }
  }
  return hn::AllTrue(halves, largest < hn::Set(halves, 0x7f80));
}

// With kFetchesByList, the prefetches go through the rows of B that are read, and not all.
template <Words kWords, bool kFetchesByList, int kRows, int kVectors>
[[gnu::flatten]] HWY_NOINLINE void RunStrip(const GemmSweep& s, const SparseRows::Strip& strip,
                                            const GemmBlock& part, TilePrefetches& ahead) {
  using Row = Tile<kWords, 1, kVectors, false>;
  for (int64_t column = part.column; column < part.column + part.columns; column += Row::kColumns) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const int64_t place = s.places[part.row + r];
      Row::PrefetchRows(s.c, (place * s.c_stride) + column, 0);
      if (s.addend != nullptr && s.addend != s.c)
        Row::PrefetchRows(s.addend, (place * s.addend_stride) + column, 0);
    }
    Tile<kWords, kRows, kVectors, false> tile(s, part.row, column);
    tile.MultiplyListed(strip, ahead, [read = s.sparse->read.data()](uintptr_t at) {
      return kFetchesByList ? read[at / kRowBytes] * kRowBytes : at;
    });
    tile.Finish();
  }
}

template <Words kWords, bool kFetchesByList, int kRows>
constexpr auto kByVectors = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{RunStrip<kWords, kFetchesByList, kRows, kIndex + 1>...};
}(std::make_integer_sequence<int, kTileVectors>());

template <Words kWords, bool kFetchesByList>
constexpr auto kByRows = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{kByVectors<kWords, kFetchesByList, kIndex + 1>...};
}(std::make_integer_sequence<int, kStripRows>());

template <Words kWords>
void SparseSweep(GemmSweep& s) {
  constexpr int64_t kTileColumns = kTileVectors * kLanes;
  const int64_t whole = DivideUp(s.columns, kLanes) / kTileVectors * kTileColumns;
  const int64_t depth = s.a.segments * s.a.run;
  // With more rows to fetch, the gaps between them cost more than they save.
  const bool fetches_by_list = s.has_finite_b && s.is_next_b_beside && s.sparse->dense_count == 0 &&
                               5 * s.sparse->read_count < 3 * depth;
  const auto& strips = fetches_by_list ? kByRows<kWords, true> : kByRows<kWords, false>;
  // The prefetches that dense rows would make are spread over the terms that remain.
  const double per_step =
      static_cast<double>(2 * s.rows) / static_cast<double>(s.sparse->term_count + 1);
  const auto step_for = [&](double bytes_per_row) {
    return std::min(kRowBytes, static_cast<int64_t>(bytes_per_row * per_step));
  };
  const int64_t next_bytes = (fetches_by_list ? s.sparse->read_count : depth) * kRowBytes;
  TilePrefetches ahead{.next_b = 0,
                       .next_b_step = step_for(s.next_b_share * static_cast<double>(next_bytes)),
                       .upcoming = s.upcoming.address,
                       .upcoming_step = step_for(s.upcoming.bytes_per_multiply_add *
                                                 static_cast<double>(depth * kTileColumns))};
  // Zero times infinity is NaN.
  const bool may_skip = s.has_finite_b || HasFiniteBlock<kWords>(s);
  if (!may_skip) {
    SparseRows::Strip& all = s.sparse->every_term;
    for (int32_t segment = 0, end = 0; segment < s.a.segments; all.ends[segment++] = end) {
      for (int32_t k = 0; k < s.a.run; ++k) all.terms[end++] = k;
    }
  }
  for (int64_t row = 0; row < s.rows; row += kStripRows) {
    const int64_t rows = std::min<int64_t>(kStripRows, s.rows - row);
    const SparseRows::Strip& strip =
        may_skip ? s.sparse->strips[row / kStripRows] : s.sparse->every_term;
    if (whole > 0) strips[rows - 1].back()(s, strip, {row, rows, 0, whole}, ahead);
    if (const int64_t rest = s.columns - whole; rest > 0) {
      strips[rows - 1][DivideUp(rest, kLanes) - 1](s, strip, {row, rows, whole, rest}, ahead);
    }
    ahead.next_b += strip.ends[s.a.segments - 1] / 2 * ahead.next_b_step;
    ahead.upcoming = s.upcoming.Resume(ahead.upcoming);
    ActivateRest(s, row, rows);
  }
  s.upcoming.address = ahead.upcoming;
}

}  // namespace

SparseTiles TargetsSparseTiles(bool is_bf16) {
  if (!is_bf16) return {SparseSweep<Words::kFloats>, SortRows};
#if HWY_TARGET == HWY_AVX3
  if (ThisCpu().avx512_bf16) return {SparseSweep<Words::kBf16>, SortRows};
#endif
  return {};
}
#endif
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
