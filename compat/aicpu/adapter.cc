// An AI CPU kernel as a kernel of the public API.
#include <algorithm>
#include <deque>
#include <limits>
#include <optional>
#include <utility>

#include "aicpu/cpu_kernel.h"
#include "compat/aicpu/invocation.h"
#include "compat/aicpu/op_info.h"
#include "openatc/kernel.h"

namespace aicpu {
namespace {

using openatc::OpContext;

class Adapter final : public openatc::OpKernel {
 public:
  Adapter(KERNEL_CREATOR_FUN create, const OpContext& c)
      : create_(std::move(create)), block_axis_(FindBlockAxis(c.handle())) {}

  void Prepare(const OpContext& c) override {
    num_blocks_ = CountBlocks(c);
    while (std::cmp_less(blocks_.size(), num_blocks_)) blocks_.emplace_back(c);
    for (int64_t i = 0; block_axis_ && i < num_blocks_; ++i) blocks_[i].SetBlock(i, num_blocks_);
  }

  void Run(const OpContext& c) override {
    if (num_blocks_ == 1) return blocks_[0].Run(c, create_);
    c.ParallelFor(num_blocks_, std::numeric_limits<int32_t>::max(),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) blocks_[i].Run(c, create_);
                  });
  }

 private:
  int64_t CountBlocks(const OpContext& c) const {
    if (!block_axis_ || !c.has_input(0)) return 1;
    // Blocks could not agree on the shape of an open output.
    for (size_t i = 0; i < c.num_outputs(); ++i) {
      if (c.output(i).size() < 0) return 1;
    }
    const openatc::OpTensor input = c.input(0);
    const bool has_axis = *block_axis_ >= 0 && *block_axis_ < input.rank();
    return std::clamp<int64_t>(has_axis ? input.dims()[*block_axis_] : input.size(), 1,
                               c.threads());
  }

  KERNEL_CREATOR_FUN create_;
  std::optional<int64_t> block_axis_;
  int64_t num_blocks_ = 1;
  std::deque<Invocation> blocks_;
};

}  // namespace

bool RegistCpuKernel(const char* type, const KERNEL_CREATOR_FUN& create) {
  return openatc::RegisterKernel(
      type, [create](const OpContext& c) { return std::make_unique<Adapter>(create, c); });
}

}  // namespace aicpu
