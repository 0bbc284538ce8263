#include "compat/onnxruntime/objects.h"

#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <utility>

namespace openatc::onnxruntime {
namespace {

void* Allocate(OrtAllocator* /*allocator*/, size_t bytes) {
  void* memory = nullptr;
  return posix_memalign(&memory, 64, bytes) == 0 ? memory : nullptr;
}

}  // namespace

size_t ElementSize(int dtype) {
  switch (dtype) {
    case OPENATC_U8:
    case OPENATC_I8:
    case OPENATC_BOOL:
    case OPENATC_F8E4M3FN:
    case OPENATC_F8E4M3FNUZ:
    case OPENATC_F8E5M2:
    case OPENATC_F8E5M2FNUZ:
    case OPENATC_F8E8M0:
      return 1;
    case OPENATC_U16:
    case OPENATC_I16:
    case OPENATC_F16:
    case OPENATC_BF16:
      return 2;
    case OPENATC_F32:
    case OPENATC_I32:
    case OPENATC_U32:
      return 4;
    case OPENATC_I64:
    case OPENATC_U64:
    case OPENATC_F64:
    case OPENATC_C64:
      return 8;
    case OPENATC_C128:
      return 16;
    case OPENATC_STRING:
      return sizeof(std::string);
    default:
      return 0;
  }
}

OrtAllocator* DefaultAllocator() {
  static const auto* const memory = new OrtMemoryInfo;
  static OrtAllocator allocator = {.version = 18,
                                   .allocate = Allocate,
                                   .free = [](OrtAllocator*, void* block) { std::free(block); },
                                   .info = [](const OrtAllocator*) { return memory; },
                                   .reserve = Allocate};
  return &allocator;
}

size_t CountInputs(const openatc_context* node) {
  size_t count = openatc_context_num_inputs(node);
  while (count > 0 && openatc_context_input(node, count - 1) == nullptr) --count;
  return count;
}

}  // namespace openatc::onnxruntime

using openatc::onnxruntime::ElementSize;

OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo::Of(const openatc_operand& operand) {
  if (operand.rank < 0) return {operand.dtype};
  return {operand.dtype, true, {operand.dims, operand.dims + operand.rank}};
}

int64_t OrtTensorTypeAndShapeInfo::size() const {
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (dim < 0) return -1;
    if (__builtin_mul_overflow(count, dim, &count)) throw std::length_error("a shape is too large");
  }
  return count;
}

OrtValue::OrtValue(OrtTensorTypeAndShapeInfo type, const void* elements)
    : type(std::move(type)), data(const_cast<void*>(elements)), owned(nullptr, std::free) {
  const int64_t size = this->type.size();
  if (ElementSize(this->type.dtype) == 0 || size < 0 || size > INT64_MAX / 32) {
    throw std::invalid_argument("no tensor has this shape and element type");
  }
  if (this->type.dtype != OPENATC_STRING) return;
  strings.resize(size);
  const auto* texts = static_cast<const openatc_string*>(elements);
  for (int64_t i = 0; texts != nullptr && i < size; ++i) {
    strings[i].assign(texts[i].data, texts[i].size);
  }
  data = strings.data();
}

size_t OrtValue::bytes() const { return type.size() * ElementSize(type.dtype); }

void OrtValue::Own() {
  if (type.dtype == OPENATC_STRING) return;
  void* memory = openatc::onnxruntime::Allocate(nullptr, bytes() + 1);
  if (memory == nullptr) throw std::bad_alloc();
  if (data != nullptr) std::memcpy(memory, data, bytes());
  owned.reset(data = memory);
}
