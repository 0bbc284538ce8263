#include "kernels/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/gemm_core.h"
#include "kernels/gemm/row_product.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

HWY_INLINE hn::Mask<FloatTag> KeptLanes(const bool* keep, AllLanes /*lanes*/) {
  const auto bytes =
      hn::LoadU(hn::Rebind<uint8_t, FloatTag>(), reinterpret_cast<const uint8_t*>(keep));
  return hn::RebindMask(FloatTag(), hn::Gt(hn::PromoteTo(IntTag(), bytes), hn::Zero(IntTag())));
}

HWY_INLINE hn::Mask<FloatTag> KeptLanes(const bool* keep, SomeLanes lanes) {
  bool padded[kLanes] = {};
  std::copy_n(keep, std::min(lanes.count, kLanes), padded);
  return KeptLanes(padded, AllLanes());
}

// A long row may slope down through the denormals, which would make its product slow on some CPUs.
// So there, weights that are this far below the largest count as 0.
constexpr int64_t kLongRow = 64;
constexpr float kLeastPowerInLongRow = -100;

// Turns one row of products, which still lack `scale`, into weights.
void WeighRow(const AttentionArgs& args, float scale, const bool* keep, const float* mask,
              float* scores) {
  const int64_t count = args.keys;
  if (keep != nullptr && args.keep.column_stride != 0) {
    ForVectors(count, [=, fill = args.fill](int64_t i, auto lanes) HWY_ATTR {
      const Floats score = lanes.Load(scores + i) * Splat(scale);
      lanes.Store(hn::IfThenElse(KeptLanes(keep + i, lanes), score, Splat(fill)), scores + i);
    });
    scale = 1;
  } else if (keep != nullptr && !*keep) {
    std::fill_n(scores, count, args.fill);
    scale = 1;
  }
  const auto largest_with = [=](auto addend) HWY_ATTR {
    return LargestOf(count, [=](int64_t i, auto lanes) HWY_ATTR {
      const Floats score = hn::MulAdd(lanes.Load(scores + i), Splat(scale), addend(i, lanes));
      lanes.Store(score, scores + i);
      return score;
    });
  };
  const float uniform = mask != nullptr ? *mask : 0;
  const float largest =
      mask != nullptr && args.mask.column_stride != 0
          ? largest_with([=](int64_t i, auto lanes) HWY_ATTR { return lanes.Load(mask + i); })
          : largest_with([=](int64_t, auto) HWY_ATTR { return Splat(uniform); });
  const float sum = SumOfExponentials<true>(
      scores, scores, count, largest, count >= kLongRow ? kLeastPowerInLongRow : kExponentOfZero);
  if (args.zeroes_nan && std::isnan(sum)) {
    std::fill_n(scores, count, 0.0F);
  } else {
    // Dividing the results instead would let the sum of large values overflow.
    ScaleRow(scores, count, 1 / sum);
  }
}

void CopyScaledRows(const float* x, int64_t stride, int64_t rows, int64_t columns, float factor,
                    float* y) {
  for (int64_t row = 0; row < rows; ++row, x += stride, y += columns) {
    ForVectors(columns, [&](int64_t i, auto lanes)
                            HWY_ATTR { lanes.Store(lanes.Load(x + i) * Splat(factor), y + i); });
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// A block's scores stay in L1 where rows are short. Long rows still come several tiles at a time,
// since each block reads all the keys and values.
constexpr int64_t kScoreFloats = 4096;
constexpr int64_t kMinBlockRows = 4 * kTileRows;
constexpr int64_t kMaxBlockRows = 16 * kTileRows;

bool HasUnitStride(const HeadArray<const float>& array) {
  return array.row_stride == 1 || array.column_stride == 1;
}

// Models shrink queries and keys ahead of their product, so that it does not overflow. This is the
// part of the scale that does so here: a power of two, which changes no rounding.
float ScaleOfQueries(float scale) {
  return std::isnormal(scale) && std::fabs(scale) < 1 ? std::ldexp(1.0F, std::ilogb(scale)) : 1;
}

// How the queries are cut, and where things lie in one worker's scratch, in floats.
struct Plan {
  explicit Plan(const AttentionArgs& args)
      : packs(args.queries * args.heads > kMaxUnpackedRows * args.key_heads ||
              !HasUnitStride(args.k) || !HasUnitStride(args.v)),
        // An odd number of cache lines keeps the rows in different cache sets.
        score_stride((DivideUp(args.keys, kPanelColumns) | 1) * kPanelColumns) {
    const int64_t fitting = kScoreFloats / score_stride / kTileRows * kTileRows;
    block_rows = std::clamp(fitting, kMinBlockRows, kMaxBlockRows);
    blocks = DivideUp(args.queries, block_rows);
    values = keys + (packs ? PackedSize(args.depth, args.keys) : 0);
    scores = values + (packs ? PackedSize(args.keys, args.value_depth) : 0);
    queries = scores + (std::min(block_rows, args.queries) * score_stride);
    size = queries + (std::min(block_rows, args.queries) * DivideUp(args.depth, kPanelColumns) *
                      kPanelColumns);
  }

  bool packs;
  int64_t score_stride;
  int64_t block_rows = 0;
  int64_t blocks = 0;
  // The first cache line says which head is packed.
  int64_t keys = kPanelColumns;
  int64_t values = 0;
  int64_t scores = 0;
  int64_t queries = 0;
  int64_t size = 0;
};

// Packs unless this worker's last task had the same keys and values.
void PackHead(const Plan& plan, int64_t head, const StridedMatrix& keys,
              const StridedMatrix& values, float* scratch) {
  if (std::memcmp(scratch, &head, sizeof(head)) == 0) return;
  std::memcpy(scratch, &head, sizeof(head));
  PackB(keys, scratch + plan.keys);
  PackB(values, scratch + plan.values);
}

// `product` lacks its sizes. `b` is read directly, unless it has been packed.
void Multiply(GemmArgs product, const StridedMatrix& b, bool is_packed) {
  product.n = b.n;
  product.k = b.k;
  if (is_packed) return Gemm(product);
  for (int64_t row = 0; row < product.m; ++row) {
    MultiplyRow(product.a + (row * product.a_stride), b, product.c + (row * product.c_stride));
  }
}

void AttendBlock(const AttentionArgs& args, const Plan& plan, int64_t task, float* scratch) {
  const int64_t first = task % plan.blocks * plan.block_rows;
  const int64_t rows = std::min(plan.block_rows, args.queries - first);
  const int64_t head = task / plan.blocks % args.heads;
  const int64_t batch = task / plan.blocks / args.heads;
  const int64_t key_head = head / (args.heads / args.key_heads);
  const StridedMatrix keys{args.k.Row(batch, key_head), args.depth, args.keys, args.k.column_stride,
                           args.k.row_stride};
  const StridedMatrix values{args.v.Row(batch, key_head), args.keys, args.value_depth,
                             args.v.row_stride, args.v.column_stride};
  if (plan.packs) PackHead(plan, (batch * args.key_heads) + key_head, keys, values, scratch);

  const float early_scale = ScaleOfQueries(args.scale);
  SIMD_DISPATCH(CopyScaledRows)(args.q.Row(batch, head, first), args.q.row_stride, rows, args.depth,
                                early_scale, scratch + plan.queries);
  float* scores = scratch + plan.scores;
  Multiply({.m = rows,
            .a = scratch + plan.queries,
            .a_stride = args.depth,
            .packed_b = scratch + plan.keys,
            .c = scores,
            .c_stride = plan.score_stride},
           keys, plan.packs);
  const auto weigh_row = SIMD_DISPATCH(WeighRow);
  for (int64_t row = 0; row < rows && args.keys > 0; ++row) {
    const auto row_of = [&](const auto& array) {
      return array.data != nullptr ? array.Row(batch, head, first + row) : nullptr;
    };
    weigh_row(args, args.scale / early_scale, row_of(args.keep), row_of(args.mask),
              scores + (row * plan.score_stride));
  }
  Multiply({.m = rows,
            .a = scores,
            .a_stride = plan.score_stride,
            .packed_b = scratch + plan.values,
            .c = args.y.Row(batch, head, first),
            .c_stride = args.y.row_stride},
           values, plan.packs);
}

}  // namespace

int64_t AttentionScratchSize(const AttentionArgs& args, int threads) {
  return Plan(args).size * threads;
}

void Attention(const AttentionArgs& args, float* scratch, ThreadPool* pool) {
  const Plan plan(args);
  const int workers = pool != nullptr ? pool->size() : 1;
  for (int worker = 0; worker < workers; ++worker) {
    std::memset(scratch + (worker * plan.size), 0xff, sizeof(int64_t));
  }
  // A few rows take as long as reading the keys and values.
  const double work =
      static_cast<double>(args.batch * args.heads * std::max<int64_t>(args.queries, 4)) *
      static_cast<double>(args.keys * (args.depth + args.value_depth));
  RunTasks(pool, ThreadsWorthUsing(pool, work), args.batch * args.heads * plan.blocks,
           [&](int64_t task, int worker) {
             AttendBlock(args, plan, task, scratch + (worker * plan.size));
           });
}

}  // namespace openatc
#endif
