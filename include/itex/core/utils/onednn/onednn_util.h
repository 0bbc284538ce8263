// oneDNN's engine, stream and memory for a kernel. Only a plugin that includes this needs oneDNN.
#pragma once

#include <dnnl.hpp>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "itex/core/utils/onednn/onednn_formats.h"
#include "itex/core/utils/onednn/onednn_version.h"
#include "itex/core/utils/op_kernel.h"

#if DNNL_GPU_RUNTIME == DNNL_RUNTIME_OCL
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <dnnl_ocl.hpp>
#endif

namespace itex {

using dnnl::algorithm;
using dnnl::eltwise_forward;
using dnnl::memory;
using dnnl::primitive;
using dnnl::prop_kind;

constexpr int MAX_NDIMS = DNNL_MAX_NDIMS;

namespace internal {

// Null unless oneDNN, or the plugin, has brought OpenMP along.
extern "C" int OpenMpThreads() __asm__("omp_get_max_threads") __attribute__((weak));
extern "C" void SetOpenMpThreads(int count) __asm__("omp_set_num_threads") __attribute__((weak));

// oneDNN runs on OpenMP's threads. While this lives, they are as many as the model's.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) : before_(OpenMpThreads == nullptr ? 0 : OpenMpThreads()) {
    if (before_ == threads) before_ = 0;  // a second limit in one Compute must restore nothing
    if (before_ > 0) SetOpenMpThreads(threads);
  }
  ThreadLimit(const ThreadLimit&) = delete;
  ~ThreadLimit() {
    if (before_ > 0) SetOpenMpThreads(before_);
  }

 private:
  int before_;
};

// Engines last as long as the process, since oneDNN caches primitives by engine. Another library
// may have another oneDNN, so they are hidden.
#pragma GCC visibility push(hidden)
inline const dnnl::engine& EngineOf(const CPUDevice*, const OpKernelContext& context) {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  context.KeepDuringCompute(std::make_shared<ThreadLimit>(context.node().threads()));
  return *engine;
}

#if DNNL_GPU_RUNTIME == DNNL_RUNTIME_OCL
inline const dnnl::engine& EngineOf(const GPUDevice*, const OpKernelContext& context) {
  const openatc_device& device = context.node().OpenDevice();
  ITEX_CHECK_EQ(std::string(device.name), DEVICE_GPU) << "oneDNN reaches GPUs through OpenCL";
  try {
    static const auto* const engine = new dnnl::engine(dnnl::ocl_interop::make_engine(
        static_cast<cl_device_id>(device.id), static_cast<cl_context>(device.context)));
    return *engine;
  } catch (const dnnl::error& error) {
    throw std::runtime_error(strings::StrCat(
        "oneDNN cannot use the OpenCL device \"", device.description,
        "\", since it needs an Intel GPU (", error.what(), "); run the node on the CPU"));
  }
}
#endif
#pragma GCC visibility pop

}  // namespace internal

template <typename Device>
dnnl::engine CreateDnnlEngine(const OpKernelContext& context) {
  return internal::EngineOf(static_cast<const Device*>(nullptr), context);
}

// On a GPU it is the model's queue, so the kernel need not wait for its primitives.
inline dnnl::stream CreateDnnlStream(const OpKernelContext& context, const dnnl::engine& engine) {
#if DNNL_GPU_RUNTIME == DNNL_RUNTIME_OCL
  if (engine.get_kind() == dnnl::engine::kind::gpu) {
    return dnnl::ocl_interop::make_stream(engine, context.node().stream<cl_command_queue>());
  }
#endif
  (void)context;
  return dnnl::stream(engine);
}

// Over a tensor's data. Without any, oneDNN allocates.
inline dnnl::memory CreateDnnlMemory(const dnnl::memory::desc& desc, const dnnl::engine& engine,
                                     void* data = nullptr) {
  if (data == nullptr) return dnnl::memory(desc, engine);
#if DNNL_GPU_RUNTIME == DNNL_RUNTIME_OCL
  if (engine.get_kind() == dnnl::engine::kind::gpu) {
    return dnnl::ocl_interop::make_memory(desc, engine, static_cast<cl_mem>(data));
  }
#endif
  return dnnl::memory(desc, engine, data);
}

template <typename T>
void* GetTensorBuffer(const Tensor* tensor) {
  return const_cast<T*>(tensor->flat<T>().data());
}

template <typename T>
dnnl::memory::data_type OneDnnType() {
  // clang-format off
  switch (DataTypeToEnum<T>::v()) {
    case DT_FLOAT: return dnnl::memory::data_type::f32;
    case DT_HALF: return dnnl::memory::data_type::f16;
    case DT_BFLOAT16: return dnnl::memory::data_type::bf16;
    case DT_INT32: return dnnl::memory::data_type::s32;
    case DT_INT8: return dnnl::memory::data_type::s8;
    case DT_UINT8: return dnnl::memory::data_type::u8;
    default: return dnnl::memory::data_type::undef;
  }
  // clang-format on
}

// oneDNN has no scalars, so one becomes a vector of one element.
inline dnnl::memory::dims TFShapeToOneDnnDims(const TensorShape& shape) {
  if (shape.dims() == 0) return {1};
  return dnnl::memory::dims(shape.dim_sizes().begin(), shape.dim_sizes().end());
}

// Those of a row-major tensor.
inline dnnl::memory::dims CalculateTFStrides(const dnnl::memory::dims& dims) {
  dnnl::memory::dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  }
  return strides;
}

template <typename T>
dnnl::memory::desc CreatePlainMemDescWithFormatTag(const dnnl::memory::dims& dims) {
  return dnnl::memory::desc(dims, OneDnnType<T>(), CalculateTFStrides(dims));
}

inline void ReorderMemory(const OpKernelContext& context, const dnnl::memory* from,
                          dnnl::memory* to, const dnnl::engine& engine) {
  dnnl::reorder(*from, *to)
      .execute(CreateDnnlStream(context, engine), {{DNNL_ARG_SRC, *from}, {DNNL_ARG_DST, *to}});
}

// Keeps constant weights in the layout that a primitive wants.
template <typename T>
class WeightCacheManager {
 public:
  bool IsEmpty() const { return !kept_; }
  void SetCache(OpKernelContext* context, const dnnl::memory::desc& given,
                const dnnl::memory::desc& wanted, void* weights, const dnnl::engine& engine) {
    if (!IsEmpty()) return;
    const dnnl::memory from = CreateDnnlMemory(given, engine, weights);
    dnnl::memory to(wanted, engine);
    ReorderMemory(*context, &from, &to, engine);
    kept_ = to;
  }
  // Null if they are kept in another layout.
  T* GetCache(OpKernelContext* /*context*/, const dnnl::memory::desc& wanted) const {
    if (IsEmpty() || kept_.get_desc() != wanted) return nullptr;
    return static_cast<T*>(kept_.get_data_handle());
  }

 private:
  dnnl::memory kept_;
};

}  // namespace itex
