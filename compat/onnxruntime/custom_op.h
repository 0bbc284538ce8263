// The structures that ONNX Runtime's C interface lays open. Its enums are ints here, and its
// element types have ONNX's numbers, as openatc_dtype has.
#pragma once

#include <cstddef>
#include <cstdint>

#include "openatc/onnxruntime_c.h"

struct OrtApi;
struct OrtKernelContext;
struct OrtKernelInfo;
struct OrtMemoryInfo;
struct OrtShapeInferContext;

struct OrtApiBase {
  const OrtApi* (*get_api)(uint32_t version);
  const char* (*get_version_string)();
};

struct OrtAllocator {
  uint32_t version;
  void* (*allocate)(OrtAllocator*, size_t bytes);
  void (*free)(OrtAllocator*, void* memory);
  const OrtMemoryInfo* (*info)(const OrtAllocator*);
  void* (*reserve)(OrtAllocator*, size_t bytes);
  void* get_stats;
  void* allocate_on_stream;
};

// A library's structure ends where its `version` of the header did.
struct OrtCustomOp {
  uint32_t version;
  void* (*create)(const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*);
  const char* (*name)(const OrtCustomOp*);
  const char* (*provider)(const OrtCustomOp*);
  int (*input_type)(const OrtCustomOp*, size_t index);
  size_t (*num_inputs)(const OrtCustomOp*);
  int (*output_type)(const OrtCustomOp*, size_t index);
  size_t (*num_outputs)(const OrtCustomOp*);
  void (*compute)(void* kernel, OrtKernelContext*);
  void (*destroy)(void* kernel);
  // From version 8.
  int (*input_arity)(const OrtCustomOp*, size_t index);
  int (*output_arity)(const OrtCustomOp*, size_t index);
  // From version 13.
  int (*input_memory_type)(const OrtCustomOp*, size_t index);
  // From version 14.
  int (*least_variadic_inputs)(const OrtCustomOp*);
  int (*are_variadic_inputs_alike)(const OrtCustomOp*);
  int (*least_variadic_outputs)(const OrtCustomOp*);
  int (*are_variadic_outputs_alike)(const OrtCustomOp*);
  // From version 16.
  OrtStatus* (*create_v2)(const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*, void** kernel);
  OrtStatus* (*compute_v2)(void* kernel, OrtKernelContext*);
  // From version 17.
  OrtStatus* (*infer_shapes)(const OrtCustomOp*, OrtShapeInferContext*);
  int (*first_opset)(const OrtCustomOp*);
  int (*last_opset)(const OrtCustomOp*);
  // From version 18.
  size_t (*get_in_place)(int** inputs, int** outputs);
  void (*release_in_place)(int* inputs, int* outputs);
  size_t (*get_aliases)(int** inputs, int** outputs);
  void (*release_aliases)(int* inputs, int* outputs);
};
