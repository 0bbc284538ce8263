#include "opp/fused_attention/mask_zones.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

namespace openatc {
namespace {

// Where the masks have to be written out, that is done for this many queries at a time.
constexpr int64_t kBlockQueries = 128;

// Room for some rows of both masks, for each sequence and head in which they differ.
struct MaskRoom {
  explicit MaskRoom(const AttentionArgs& args)
      : batch(args.keep.batch_stride != 0 || args.mask.batch_stride != 0 ? args.batch : 1),
        heads(args.keep.head_stride != 0 || args.mask.head_stride != 0 ? args.heads : 1),
        rows(std::min(args.queries, kBlockQueries)),
        keys(args.keys) {}

  // In floats. It stays the same while a cache grows by a little, and keeps what follows aligned.
  int64_t Size() const {
    const auto width = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(keys, 64)));
    return batch * heads * rows * (width + (width / 4));
  }

  template <typename T>
  HeadArray<T> Array(T* data, int64_t count) const {
    return {data, batch > 1 ? heads * count * keys : 0, heads > 1 ? count * keys : 0,
            count > 1 ? keys : 0};
  }

  bool* Flags(float* room) const {
    return reinterpret_cast<bool*>(room + (batch * heads * rows * keys));
  }

  int64_t batch;
  int64_t heads;
  int64_t rows;
  int64_t keys;
};

int64_t StartOf(const AttentionArgs& args) {
  return args.starts.data != nullptr ? *args.starts.data : args.keys - args.queries;
}

AttentionArgs WithoutWindow(AttentionArgs args) {
  args.window_before = args.window_after = kNoWindow;
  return args;
}

// What the masks do to one score.
struct Effect {
  // Without it, the score is `number`. With it, `number` is added.
  bool depends_on_score;
  float number;
};

Effect EffectOf(const AttentionArgs& args, int64_t batch, int64_t head, MaskZone zone,
                int64_t key) {
  const auto at = [&](const auto& array) {
    return array.Row(batch, head, zone)[key * array.column_stride];
  };
  const float added = args.mask.data != nullptr ? at(args.mask) : 0;
  if (args.keep.data != nullptr && !at(args.keep)) return {false, args.fill + added};
  return {!(added <= kHidingFill), added};
}

// The same attention with a window that the kernel can skip, if the masks amount to one. They then
// differ from its fill in the same way outside the window as inside.
std::optional<AttentionArgs> AsWindow(const AttentionArgs& args, MaskZone outside,
                                      MaskZone other_outside, float* room) {
  const MaskRoom sizes(args);
  const auto for_each_key = [&](auto visit) {
    for (int64_t i = 0; i < sizes.batch * sizes.heads; ++i) {
      for (int64_t key = 0; key < args.keys; ++key) {
        visit((i * args.keys) + key, [&](MaskZone zone) {
          return EffectOf(args, i / sizes.heads, i % sizes.heads, zone, key);
        });
      }
    }
  };
  float fill = -std::numeric_limits<float>::infinity();
  bool fits = true;
  for_each_key([&](int64_t /*index*/, auto effect_in) {
    const Effect one = effect_in(outside);
    const Effect other = effect_in(other_outside);
    fits = fits && !one.depends_on_score && !other.depends_on_score && one.number == other.number;
    fill = std::max(fill, one.number);
  });
  if (!fits || fill > kHidingFill) return std::nullopt;

  bool* keep = sizes.Flags(room);
  bool drops_any = false;
  bool adds_any = false;
  for_each_key([&](int64_t index, auto effect_in) {
    const Effect inside = effect_in(kInWindow);
    const float hidden = effect_in(outside).number;
    keep[index] = inside.depends_on_score || inside.number != hidden;
    room[index] = inside.number;
    if (!keep[index]) room[index] = hidden == fill ? 0 : hidden - fill;
    fits = fits && fill + room[index] == hidden &&
           (inside.depends_on_score || inside.number <= kHidingFill);
    drops_any = drops_any || !keep[index];
    adds_any = adds_any || room[index] != 0;
  });
  if (!fits) return std::nullopt;
  AttentionArgs windowed = args;
  windowed.keep = sizes.Array<const bool>(drops_any ? keep : nullptr, 1);
  windowed.mask = sizes.Array<const float>(adds_any ? room : nullptr, 1);
  windowed.fill = fill;
  windowed.fills_outside_window = true;
  return windowed;
}

// The rows of `count` queries from `first` on.
template <typename T>
HeadArray<const T> WriteOut(const AttentionArgs& args, const HeadArray<const T>& zones,
                            int64_t first, int64_t count, T* room) {
  if (zones.data == nullptr) return {};
  const MaskRoom sizes(args);
  T* row = room;
  for (int64_t i = 0; i < sizes.batch * sizes.heads * count; ++i, row += args.keys) {
    const int64_t at = StartOf(args) + first + (i % count);
    const int64_t ends[kMaskZones] = {
        args.window_before == kNoWindow ? 0 : at - args.window_before,
        args.window_after == kNoWindow ? args.keys : at + args.window_after + 1, args.keys};
    for (int64_t zone = 0, key = 0; zone < kMaskZones; ++zone) {
      const T* from = zones.Row(i / count / sizes.heads, i / count % sizes.heads, zone);
      for (; key < std::min(ends[zone], args.keys); ++key)
        row[key] = from[key * zones.column_stride];
    }
  }
  return sizes.Array<const T>(room, count);
}

void AttendByBlocks(const AttentionArgs& args, float* room, float* scratch, ThreadPool* pool) {
  AttentionArgs block = WithoutWindow(args);
  for (int64_t first = 0; first < args.queries; first += kBlockQueries) {
    block.queries = std::min(kBlockQueries, args.queries - first);
    block.q.data = args.q.Row(0, 0, first);
    block.y.data = args.y.Row(0, 0, first);
    block.mask = WriteOut(args, args.mask, first, block.queries, room);
    block.keep = WriteOut(args, args.keep, first, block.queries, MaskRoom(args).Flags(room));
    Attention(block, scratch, pool);
  }
}

}  // namespace

int64_t ZonedAttentionScratchSize(const AttentionArgs& args, int threads) {
  int64_t most = AttentionScratchSize(args, threads);
  AttentionArgs block = WithoutWindow(args);
  for (const int64_t count :
       {std::min(kBlockQueries, args.queries), args.queries % kBlockQueries}) {
    block.queries = count;
    most = std::max(most, AttentionScratchSize(block, threads));
  }
  return MaskRoom(args).Size() + most;
}

void ZonedAttention(const AttentionArgs& args, float* scratch, ThreadPool* pool) {
  float* const room = scratch;
  scratch += MaskRoom(args).Size();
  const bool has_before =
      args.window_before != kNoWindow && StartOf(args) + args.queries - 1 > args.window_before;
  const bool has_after =
      args.window_after != kNoWindow && StartOf(args) + args.window_after + 1 < args.keys;
  if (!has_before && !has_after) {
    AttentionArgs inside = WithoutWindow(args);
    if (inside.keep.data != nullptr) inside.keep.data = args.keep.Row(0, 0, kInWindow);
    if (inside.mask.data != nullptr) inside.mask.data = args.mask.Row(0, 0, kInWindow);
    inside.keep.row_stride = inside.mask.row_stride = 0;
    return Attention(inside, scratch, pool);
  }
  if (const auto windowed = AsWindow(args, has_before ? kBeforeWindow : kAfterWindow,
                                     has_after ? kAfterWindow : kBeforeWindow, room)) {
    return Attention(*windowed, scratch, pool);
  }
  AttendByBlocks(args, room, scratch, pool);
}

}  // namespace openatc
