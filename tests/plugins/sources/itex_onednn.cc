// Kernels in the style of ITEX's own, which call oneDNN as version 3 has it.
#include "itex/core/ops/op_init.h"
#include "itex/core/ops/utils/padding.h"
#include "itex/core/utils/common_shape_fns.h"
#include "itex/core/utils/onednn/onednn_layout_util.h"
#include "third_party/eigen3/unsupported/Eigen/CXX11/Tensor"

namespace itex {
namespace {

// The `step` attribute says which piece of the adapter runs.
class StepOp : public OpKernel {
 public:
  explicit StepOp(OpKernelConstruction* context) : OpKernel(context) {
    std::string format;
    OP_REQUIRES_OK(context, context->GetAttr("step", &step_));
    OP_REQUIRES_OK(context, context->GetAttr("padding", &padding_));
    OP_REQUIRES_OK(context, context->GetAttr("data_format", &format));
    ITEX_CHECK(FormatFromString(format, &format_));
    OP_REQUIRES_OK(context, ReadBoolFromEnvVar("STEP_KEEPS_WEIGHTS", false, &keeps_));
  }

  void Compute(OpKernelContext* context) override {
    const mutex_lock lock(&mutex_);
    const Tensor& x = context->input(0);
    if (step_ == "windows") return CountWindows(context, x);
    const dnnl::engine engine = CreateDnnlEngine<CPUDevice>(*context);
    if (step_ == "channels_first") return MoveChannels(context, engine, x);

    Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, x.shape(), &y));
    const auto plain = CreatePlainMemDescWithFormatTag<float>(TFShapeToOneDnnDims(x.shape()));
    const memory from = CreateDnnlMemory(plain, engine, context->tensor_data(0));
    const memory to = CreateDnnlMemory(plain, engine, y->data());
    const dnnl::stream stream = CreateDnnlStream(*context, engine);
    if (step_ == "softmax") {
      const dnnl::softmax_forward::primitive_desc softmax(
          engine, prop_kind::forward, algorithm::softmax_accurate, plain, plain, x.dims() - 1);
      dnnl::softmax_forward(softmax).execute(stream, {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
      return;
    }
    const eltwise_forward::primitive_desc forward(engine, prop_kind::forward,
                                                  algorithm::eltwise_relu, plain, plain, 0.25F, 0);
    const dnnl::eltwise_backward::primitive_desc backward(engine, algorithm::eltwise_relu, plain,
                                                          plain, plain, 0.25F, 0, forward);
    primitive(backward).execute(
        stream, {{DNNL_ARG_SRC, from}, {DNNL_ARG_DIFF_DST, from}, {DNNL_ARG_DIFF_SRC, to}});
  }

 private:
  // For a window of 4 and a stride of 2 along the width: places, padding before, padding after.
  void CountWindows(OpKernelContext* context, const Tensor& x) const {
    int64 places = 0, before = 0, after = 0;
    OP_REQUIRES_OK(context, GetWindowedOutputSizeVerbose(GetTensorDim(x, format_, 'W'), 4, 2,
                                                         padding_, &places, &before, &after));
    Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, {3}, &y));
    const int64 counts[] = {places, before, after};
    std::copy_n(counts, 3, y->flat<float>().data());
  }

  void MoveChannels(OpKernelContext* context, const dnnl::engine& engine, const Tensor& x) {
    const memory::dims dims = TFShapeToOneDnnDimsInNC(x.shape(), format_);
    const memory::desc given(dims, OneDnnType<float>(),
                             OneDnnTensorFormatToTag(TFDataFormatToOneDnnDataFormat(format_)));
    const memory::desc wanted = CreatePlainMemDescWithFormatTag<float>(dims);
    if (!keeps_) cache_ = {};
    cache_.SetCache(context, given, wanted, x.data(), engine);
    Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, OneDnnDimsToTFShape(dims), &y));
    std::copy_n(cache_.GetCache(context, wanted), y->NumElements(), y->flat<float>().data());
  }

  std::string step_;
  Padding padding_ = VALID;
  TensorFormat format_ = FORMAT_NHWC;
  bool keeps_ = false;
  mutex mutex_;
  WeightCacheManager<float> cache_;
};

void DefineStep() {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder("_Step");
  TF_OpDefinitionBuilderAddInput(builder, "x: T");
  TF_OpDefinitionBuilderAddOutput(builder, "y: T");
  for (const char* spec : {"T: {float, qint8}", "step: string", GetPaddingAttrString(),
                           GetConvnetDataFormatAttrString()}) {
    TF_OpDefinitionBuilderAddAttr(builder, spec);
  }
  TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, &unknown_shape_fn);
  TF_RegisterOpDefinition(builder, StatusUniquePtr(TF_NewStatus()).get());
}

REGISTER_KERNEL_BUILDER(Name("_Step").Device(DEVICE_CPU).TypeConstraint<qint8>("T"), StepOp);
REGISTER_KERNEL_BUILDER(Name("_Step").Device(DEVICE_CPU).TypeConstraint<float>("T"), StepOp);

}  // namespace
}  // namespace itex

ITEX_REGISTER_OPS(itex::DefineStep);
