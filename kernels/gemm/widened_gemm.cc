#include "kernels/gemm/widened_gemm.h"

#include <algorithm>

#include "kernels/gemm/gemm_core.h"

namespace openatc {
namespace {

constexpr int64_t kMaxSliceRows = 384;
constexpr int64_t kSliceFloats = kMaxSliceRows * kColumnStep;

void MultiplyBlock(const GemmArgs& args, const GemmBlock& block, PanelWidener widen,
                   float* widened) {
  const int64_t slices = std::max<int64_t>(DivideUp(args.k, kMaxSliceRows), 1);
  const int64_t step = RoundUpTo(DivideUp(args.k, slices), 8);
  const int64_t end = block.column + block.columns;
  GemmArgs part = args;
  part.m = block.rows;
  part.packed_b = widened;
  part.panel_stride = step * kPanelColumns;
  for (int64_t slice = 0; slice < slices; ++slice) {
    const int64_t first = slice * step;
    part.k = std::clamp<int64_t>(args.k - first, 0, step);
    part.a = args.a + (block.row * args.a_stride) + first;
    part.activation = slice + 1 == slices ? args.activation : Activation();
    const float* const addend = slice == 0 ? args.residual : args.c;
    part.residual_stride = slice == 0 ? args.residual_stride : args.c_stride;
    for (int64_t column = block.column; column < end; column += kColumnStep) {
      part.n = std::min(kColumnStep, end - column);
      for (int64_t i = 0; i < DivideUp(part.n, kPanelColumns); ++i) {
        widen((column / kPanelColumns) + i, first, part.k, widened + (i * part.panel_stride));
      }
      part.c = args.c + (block.row * args.c_stride) + column;
      part.bias = slice == 0 && args.bias != nullptr ? args.bias + column : nullptr;
      part.residual =
          addend != nullptr ? addend + (block.row * part.residual_stride) + column : nullptr;
      GemmIndirect(part, {.run = part.k});
    }
  }
}

}  // namespace

int64_t WidenedGemmScratch(int threads) { return threads * kSliceFloats * int64_t{sizeof(float)}; }

void WidenedGemm(const GemmArgs& args, PanelWidener widen, void* scratch, ThreadPool& pool) {
  const int threads =
      ThreadsWorthUsing(&pool, static_cast<double>(args.m * args.n) * static_cast<double>(args.k));
  GemmPartition::Grain grain = GemmPartition::GrainFor(args);
  grain.max_rows *= 2;  // Each block of rows widens the weights again.
  const GemmPartition partition(args.m, args.n, args.k, threads, grain);
  RunTasks(&pool, threads, partition.tasks(), [&](int64_t task, int worker) {
    MultiplyBlock(args, partition.Block(task), widen,
                  static_cast<float*>(scratch) + (worker * kSliceFloats));
  });
}

}  // namespace openatc
