// ITEX's kernels are written for oneDNN 3, and Debian 12 has 2.6. There, this gives the softmax and
// the elementwise primitives the constructors of version 3, beside their own.
#pragma once

#include <dnnl.hpp>

#if DNNL_VERSION_MAJOR == 2 && DNNL_VERSION_MINOR >= 6
namespace dnnl {
inline namespace openatc_v1 {

// In version 2 one description serves for the source and the destination.
inline const memory::desc& OneLayout(const memory::desc& from, const memory::desc& to) {
  if (from == to) return from;
  throw error(dnnl_unimplemented, "a destination of another layout or type needs oneDNN 3");
}

struct SoftmaxForward : softmax_forward {
  using softmax_forward::softmax_forward;
  struct primitive_desc : softmax_forward::primitive_desc {
    using softmax_forward::primitive_desc::primitive_desc;
    primitive_desc() = default;
    primitive_desc(const engine& device, prop_kind direction, algorithm method,
                   const memory::desc& from, const memory::desc& to, int axis,
                   const primitive_attr& attr = primitive_attr())
        : softmax_forward::primitive_desc(desc(direction, OneLayout(from, to), axis), attr,
                                          device) {
      if (method == algorithm::softmax_accurate) return;
      throw error(dnnl_unimplemented, "softmax_log needs oneDNN 3");
    }
  };
};

struct EltwiseForward : eltwise_forward {
  using eltwise_forward::eltwise_forward;
  struct primitive_desc : eltwise_forward::primitive_desc {
    using eltwise_forward::primitive_desc::primitive_desc;
    primitive_desc() = default;
    primitive_desc(const engine& device, prop_kind direction, algorithm method,
                   const memory::desc& from, const memory::desc& to, float alpha, float beta,
                   const primitive_attr& attr = primitive_attr(), bool may_be_empty = false)
        : eltwise_forward::primitive_desc(desc(direction, method, OneLayout(from, to), alpha, beta),
                                          attr, device, may_be_empty) {}
  };
};

struct EltwiseBackward : eltwise_backward {
  using eltwise_backward::eltwise_backward;
  struct primitive_desc : eltwise_backward::primitive_desc {
    using eltwise_backward::primitive_desc::primitive_desc;
    primitive_desc() = default;
    primitive_desc(const engine& device, algorithm method, const memory::desc& result,
                   const memory::desc& gradient, const memory::desc& data, float alpha, float beta,
                   const eltwise_forward::primitive_desc& forward,
                   const primitive_attr& attr = primitive_attr())
        : eltwise_backward::primitive_desc(
              desc(method, OneLayout(gradient, result), data, alpha, beta), attr, device, forward) {
    }
  };
};

}  // namespace openatc_v1
}  // namespace dnnl

// A class cannot be given constructors from outside, so its name comes to mean the subclass.
#define softmax_forward SoftmaxForward
#define eltwise_forward EltwiseForward
#define eltwise_backward EltwiseBackward
#endif
