// Rectify as a custom operator library of ONNX Runtime, with its thread pool and leave to work in
// place. It has no shape function, with which ONNX Runtime refuses MiniLM's free dims: the model
// states the shapes instead. The Python package has no headers, so calls go by their slots.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "compat/onnxruntime/custom_op.h"
#include "compat/onnxruntime/slot_names.h"
#include "rectify.h"

namespace {

constexpr uint32_t kApiVersion = 18;
constexpr int kFloat = 1;
constexpr int64_t kElementsPerJob = 1 << 14;

consteval size_t Slot(std::string_view name) {
  const auto& names = openatc::onnxruntime::kSlotNames;
  const auto* found = std::ranges::find(names, name);
  if (found == std::end(names)) std::abort();
  return found - names;
}

void* const* api = nullptr;

template <typename Result = OrtStatus*, typename... Arguments>
Result Call(size_t slot, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(api[slot])(arguments...);
}

// For a call that gives its result through its last argument, and that only a bug could fail.
template <typename T, typename... Arguments>
T Get(size_t slot, Arguments... arguments) {
  T result = {};
  if (Call(slot, arguments..., &result) != nullptr) std::abort();
  return result;
}

struct Work {
  const float* x;
  float* y;
  int64_t size;
};

void RunJob(void* user, size_t job) {
  const Work& work = *static_cast<Work*>(user);
  const int64_t begin = static_cast<int64_t>(job) * kElementsPerJob;
  Rectify(work.x, work.y, begin, std::min(begin + kElementsPerJob, work.size));
}

OrtStatus* Compute(void* /*kernel*/, OrtKernelContext* context) {
  void* x = Get<void*>(Slot("KernelContext_GetInput"), context, size_t{0});
  void* type = Get<void*>(Slot("GetTensorTypeAndShape"), x);
  std::vector<int64_t> dims(Get<size_t>(Slot("GetDimensionsCount"), type));
  Call(Slot("GetDimensions"), type, dims.data(), dims.size());
  const auto size = Get<int64_t>(Slot("GetTensorShapeElementCount"), type);
  Call<void>(Slot("ReleaseTensorTypeAndShapeInfo!"), type);
  void* y =
      Get<void*>(Slot("KernelContext_GetOutput"), context, size_t{0}, dims.data(), dims.size());
  constexpr size_t kData = Slot("GetTensorMutableData");
  Work work = {Get<float*>(kData, x), Get<float*>(kData, y), size};
  const size_t jobs = (size + kElementsPerJob - 1) / kElementsPerJob;
  return Call(Slot("KernelContext_ParallelFor"), context, RunJob, jobs, size_t{0}, &work);
}

OrtCustomOp MakeOperator() {
  OrtCustomOp op = {.version = kApiVersion};
  op.name = [](const OrtCustomOp*) { return "Rectify"; };
  op.provider = [](const OrtCustomOp*) -> const char* { return nullptr; };
  op.num_inputs = op.num_outputs = [](const OrtCustomOp*) { return size_t{1}; };
  op.input_type = op.output_type = [](const OrtCustomOp*, size_t) { return kFloat; };
  op.input_arity = op.output_arity = [](const OrtCustomOp*, size_t) { return 0; };
  op.input_memory_type = op.input_arity;
  op.create_v2 = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*,
                    void** kernel) -> OrtStatus* {
    *kernel = nullptr;
    return nullptr;
  };
  op.destroy = [](void*) {};
  op.compute_v2 = Compute;
  op.get_in_place = [](int** inputs, int** outputs) {
    static int first = 0;
    *inputs = *outputs = &first;
    return size_t{1};
  };
  op.release_in_place = [](int*, int*) {};
  return op;
}

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(void* options, const OrtApiBase* base) {
  api = reinterpret_cast<void* const*>(base->get_api(kApiVersion));
  static const OrtCustomOp op = MakeOperator();
  void* domain = Get<void*>(Slot("CreateCustomOpDomain"), "com.example");
  if (OrtStatus* failure = Call(Slot("CustomOpDomain_Add"), domain, &op)) return failure;
  return Call(Slot("AddCustomOpDomain"), options, domain);
}
