// DALI GPU operators that need no device code, and so run on a mock of CUDA.
#include "dali/pipeline/operator/operator.h"

namespace dali {
namespace {

// The samples, last first.
template <bool kInfers>
class Reverse : public Operator<GPUBackend> {
 public:
  explicit Reverse(const OpSpec& spec) : Operator<GPUBackend>(spec) {}

  bool CanInferOutputs() const override { return kInfers; }
  bool SetupImpl(vector<OutputDesc>& descs, const DeviceWorkspace& ws) override {
    descs = {{ws.Input<GPUBackend>(0).shape(), ws.Input<GPUBackend>(0).type()}};
    return kInfers;
  }

  void RunImpl(DeviceWorkspace& ws) override {
    // It is freed while the copies from it are still queued.
    TensorList<GPUBackend> in;
    in.Copy(ws.Input<GPUBackend>(0), ws.stream());
    auto& out = ws.Output<GPUBackend>(0);
    if (!kInfers) out.ResizeLike(in);
    DALI_TYPE_SWITCH(
        in.type().id(), T, for (int i = 0; i < batch_size_; ++i) {
          CUDA_CALL(cudaMemcpyAsync(out.mutable_tensor<T>(i), in.tensor<T>(batch_size_ - 1 - i),
                                    in.shape().tensor_size(i) * sizeof(T), cudaMemcpyDefault,
                                    ws.stream()));
        })
  }
};

}  // namespace

DALI_SCHEMA(ReverseInferred).NumInput(1).NumOutput(1);
DALI_REGISTER_OPERATOR(ReverseInferred, Reverse<true>, GPU);
DALI_SCHEMA(ReverseResized).NumInput(1).NumOutput(1);
DALI_REGISTER_OPERATOR(ReverseResized, Reverse<false>, GPU);

}  // namespace dali
