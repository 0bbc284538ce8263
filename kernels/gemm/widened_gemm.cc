#include "kernels/gemm/widened_gemm.h"

namespace openatc {

int64_t WidenedGemmScratch(int threads) {
  return threads * static_cast<int64_t>(GemmScratchBytes());
}

void WidenedGemm(const GemmArgs& args, PanelWidener widen, void* scratch, ThreadPool& pool) {
  GemmArgs product = args;
  product.widen = widen;
  product.scratch = static_cast<std::byte*>(scratch);
  product.sparse_share = SparseShareOf(product);
  Gemm(product, &pool);
}

}  // namespace openatc
