// What the opaque pointers of ONNX Runtime's C interface stand for here.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compat/onnxruntime/custom_op.h"
#include "openatc/kernel_c.h"

struct OrtStatus {
  int code;
  std::string message;
};

struct OrtTensorTypeAndShapeInfo {
  static OrtTensorTypeAndShapeInfo Of(const openatc_operand& operand);
  // -1 while a dim is not known.
  int64_t size() const;

  openatc_dtype dtype = OPENATC_UNDEFINED;
  bool has_rank = false;
  std::vector<int64_t> dims;
  std::vector<std::string> symbols;  // "" for a dim without one; may be shorter than `dims`
};

// Only tensors occur.
struct OrtTypeInfo {
  OrtTensorTypeAndShapeInfo tensor;
};

struct OrtValue {
  // Borrows numbers, and copies strings. Without `elements`, strings begin empty.
  OrtValue(OrtTensorTypeAndShapeInfo type, const void* elements);
  size_t bytes() const;
  // Gives numbers memory of their own, with the elements that they had, if any.
  void Own();

  OrtTensorTypeAndShapeInfo type;
  void* data;  // for strings, the std::string objects, as in ONNX Runtime
  std::vector<std::string> strings;
  std::unique_ptr<void, void (*)(void*)> owned;
};

struct OrtMemoryInfo {
  bool operator==(const OrtMemoryInfo&) const = default;

  std::string name = "Cpu";
  int allocator_type = 0;
  int id = 0;
  int memory_type = 0;
};

struct OrtKernelInfo {
  openatc_context* node;
  std::string domain;
  int first_opset;
  std::shared_ptr<std::map<size_t, OrtValue>> constants;
};

struct OrtKernelContext {
  openatc_context* node;
  std::deque<std::optional<OrtValue>> inputs;
  std::deque<std::optional<OrtValue>> outputs;
  std::map<size_t, size_t> aliased_inputs;  // by the output that shares the memory
};

struct OrtShapeInferContext {
  openatc_context* node;
  std::vector<OrtTensorTypeAndShapeInfo> inputs;
  std::vector<OrtTensorTypeAndShapeInfo> outputs;
};

struct OrtCustomOpDomain {
  std::string name;
  // Shared with the options, since a library may release a domain at any time.
  std::shared_ptr<std::vector<const OrtCustomOp*>> operators;
};

struct OrtSessionOptions {
  std::vector<OrtCustomOpDomain> domains;
};

namespace openatc::onnxruntime {

// Zero for a type that ONNX Runtime lays out otherwise, such as those of less than a byte.
size_t ElementSize(int dtype);
OrtAllocator* DefaultAllocator();
// Without those at the end that are left out.
size_t CountInputs(const openatc_context* node);

}  // namespace openatc::onnxruntime
