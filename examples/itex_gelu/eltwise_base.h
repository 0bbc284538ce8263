// A kernel for any of oneDNN's elementwise algorithms.
#pragma once

#include "itex/core/utils/onednn/onednn_util.h"

namespace itex {

template <typename Device, typename T>
class EltwiseBaseOp : public OpKernel {
 public:
  EltwiseBaseOp(OpKernelConstruction* context, algorithm kind, float alpha, float beta)
      : OpKernel(context), alg_kind_(kind), alpha_(alpha), beta_(beta) {}

  void Compute(OpKernelContext* context) override {
    const Tensor& input = context->input(0);
    Tensor* output = nullptr;
    OP_REQUIRES_OK(context,
                   context->forward_input_or_allocate_output({0}, 0, input.shape(), &output));
    if (input.NumElements() == 0) return;
    try {
      const dnnl::engine engine = CreateDnnlEngine<Device>(*context);
      if (input.NumElements() != size_) Choose(engine, input.NumElements());
      dnnl::stream stream = CreateDnnlStream(*context, engine);
      memory x = CreateDnnlMemory(Flat<T>(size_), engine, GetTensorBuffer<T>(&input));
      memory y = CreateDnnlMemory(Flat<T>(size_), engine, GetTensorBuffer<T>(output));
      if (!is_via_float_) return eltwise_.execute(stream, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});

      Tensor floats;
      OP_REQUIRES_OK(context, context->allocate_temp(DT_FLOAT, input.shape(), &floats));
      memory wide = CreateDnnlMemory(Flat<float>(size_), engine, GetTensorBuffer<float>(&floats));
      dnnl::reorder(x, wide).execute(stream, x, wide);
      eltwise_.execute(stream, {{DNNL_ARG_SRC, wide}, {DNNL_ARG_DST, wide}});
      dnnl::reorder(wide, y).execute(stream, wide, y);
    } catch (const dnnl::error& error) {
      context->CtxFailure(errors::Aborted("oneDNN failed: ", error.what()));
    }
  }

 protected:
  algorithm alg_kind_;

 private:
  template <typename Element>
  static memory::desc Flat(int64_t size) {
    return memory::desc({size}, OneDnnType<Element>(), memory::format_tag::a);
  }

  eltwise_forward::primitive_desc Describe(const dnnl::engine& engine, const memory::desc& data,
                                           bool may_be_empty) const {
    const prop_kind inference = prop_kind::forward_inference;
    return {engine, inference, alg_kind_, data, data, alpha_, beta_, {}, may_be_empty};
  }

  // Whether oneDNN has a primitive for a 16-bit type depends on the processor.
  void Choose(const dnnl::engine& engine, int64_t size) {
    eltwise_forward::primitive_desc chosen = Describe(engine, Flat<T>(size), true);
    is_via_float_ = !chosen;
    eltwise_ = eltwise_forward(is_via_float_ ? Describe(engine, Flat<float>(size), false) : chosen);
    size_ = size;
    ITEX_VLOG(1) << name() << " has a primitive for " << size << " elements"
                 << (is_via_float_ ? ", through float" : "");
  }

  float alpha_;
  float beta_;
  int64_t size_ = 0;
  bool is_via_float_ = false;
  primitive eltwise_;
};

}  // namespace itex
