// The calls of OrtApi on tensors, their types, and memory.
#include <algorithm>
#include <cstring>
#include <new>

#include "compat/onnxruntime/api_table.h"

namespace openatc::onnxruntime {
namespace {

using TensorInfo = OrtTensorTypeAndShapeInfo;

constexpr int kTensorKind = 1;  // of ONNXType

void Require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

openatc_dtype DTypeNumbered(int number) {
  Require(number == 0 || ElementSize(number) != 0, "the element type is not supported");
  return static_cast<openatc_dtype>(number);
}

TensorInfo TypeOf(int dtype, const int64_t* dims, size_t rank) {
  Require(dims != nullptr || rank == 0, "the dims are null");
  return {DTypeNumbered(dtype), true, {dims, dims + rank}};
}

std::vector<std::string>& StringsOf(OrtValue& value) {
  Require(value.type.dtype == OPENATC_STRING, "the tensor is not of strings");
  return value.strings;
}

std::string& StringAt(OrtValue& value, size_t index) {
  Require(index < StringsOf(value).size(), "the index is past the last element");
  return value.strings[index];
}

size_t TextLength(OrtValue& value) {
  size_t length = 0;
  for (const std::string& text : StringsOf(value)) length += text.size();
  return length;
}

void AddTypeCalls(ApiTable& t) {
  t.Add("CreateTensorTypeAndShapeInfo", [](TensorInfo*& out) { out = new TensorInfo; });
  t.AddRelease<TensorInfo>("ReleaseTensorTypeAndShapeInfo");
  t.Add("SetTensorElementType",
        [](TensorInfo& info, int dtype) { info.dtype = DTypeNumbered(dtype); });
  t.Add("SetDimensions", [](TensorInfo& info, const int64_t* dims, size_t rank) {
    info.dims = TypeOf(info.dtype, dims, rank).dims;
    info.has_rank = true;
  });
  t.Add("SetSymbolicDimensions", [](TensorInfo& info, const char** names, size_t count) {
    info.symbols.clear();
    for (size_t i = 0; i < count; ++i) info.symbols.emplace_back(names[i] ? names[i] : "");
  });
  t.Add("GetTensorElementType", [](const TensorInfo& info, int& out) { out = info.dtype; });
  t.Add("GetDimensionsCount", [](const TensorInfo& info, size_t& out) { out = info.dims.size(); });
  t.Add("GetDimensions", [](const TensorInfo& info, int64_t* out, size_t room) {
    std::copy_n(info.dims.begin(), std::min(room, info.dims.size()), out);
  });
  t.Add("GetSymbolicDimensions", [](const TensorInfo& info, const char** out, size_t room) {
    for (size_t i = 0; i < std::min(room, info.dims.size()); ++i) {
      out[i] = i < info.symbols.size() ? info.symbols[i].c_str() : "";
    }
  });
  t.Add("GetTensorShapeElementCount",
        [](const TensorInfo& info, size_t& out) { out = info.size(); });
  t.AddPlain("TensorTypeAndShape_HasShape",
             [](const TensorInfo* info) { return info && info->has_rank; });
  t.Add("CastTypeInfoToTensorInfo",
        [](const OrtTypeInfo& info, const TensorInfo*& out) { out = &info.tensor; });
  t.Add("GetOnnxTypeFromTypeInfo", [](const OrtTypeInfo&, int& out) { out = kTensorKind; });
  t.AddRelease<OrtTypeInfo>("ReleaseTypeInfo");
}

void AddTensorCalls(ApiTable& t) {
  t.Add("CreateTensorAsOrtValue",
        [](OrtAllocator&, const int64_t* dims, size_t rank, int dtype, OrtValue*& out) {
          auto value = std::make_unique<OrtValue>(TypeOf(dtype, dims, rank), nullptr);
          value->Own();
          out = value.release();
        });
  t.Add("CreateTensorWithDataAsOrtValue",
        [](const OrtMemoryInfo&, void* data, size_t bytes, const int64_t* dims, size_t rank,
           int dtype, OrtValue*& out) {
          Require(dtype != OPENATC_STRING, "strings cannot be borrowed");
          auto value = std::make_unique<OrtValue>(TypeOf(dtype, dims, rank), data);
          Require(value->bytes() <= bytes, "the data is smaller than the shape");
          out = value.release();
        });
  t.AddRelease<OrtValue>("ReleaseValue");
  t.Add("IsTensor", [](const OrtValue&, int& out) { out = 1; });
  t.Add("IsSparseTensor", [](const OrtValue&, int& out) { out = 0; });
  t.Add("HasValue", [](const OrtValue* value, int& out) { out = value != nullptr ? 1 : 0; });
  t.Add("GetValueType", [](const OrtValue&, int& out) { out = kTensorKind; });
  t.Add("GetTypeInfo",
        [](const OrtValue& value, OrtTypeInfo*& out) { out = new OrtTypeInfo{value.type}; });
  t.Add("GetTensorTypeAndShape",
        [](const OrtValue& value, TensorInfo*& out) { out = new TensorInfo(value.type); });
  t.Add("GetTensorElementTypeAndShapeDataReference",
        [](const OrtValue& value, int& dtype, const int64_t*& dims, size_t& rank) {
          dtype = value.type.dtype;
          dims = value.type.dims.data();
          rank = value.type.dims.size();
        });
  t.Add("GetTensorMutableData", [](OrtValue& value, void*& out) { out = value.data; });
  t.Add("GetTensorData", [](const OrtValue& value, const void*& out) { out = value.data; });
  t.Add("GetTensorSizeInBytes", [](const OrtValue& value, size_t& out) {
    Require(value.type.dtype != OPENATC_STRING, "strings have no size in bytes");
    out = value.bytes();
  });
  t.Add("TensorAt", [](OrtValue& value, const int64_t* place, size_t rank, void*& out) {
    const std::vector<int64_t>& dims = value.type.dims;
    Require(value.type.dtype != OPENATC_STRING && rank == dims.size(),
            "it needs numbers, and an index for each axis");
    size_t offset = 0;
    for (size_t axis = 0; axis < rank; ++axis) {
      Require(place[axis] >= 0 && place[axis] < dims[axis], "an index is out of range");
      offset = offset * dims[axis] + place[axis];
    }
    out = static_cast<char*>(value.data) + offset * ElementSize(value.type.dtype);
  });
}

void AddStringCalls(ApiTable& t) {
  t.Add("GetStringTensorDataLength", [](OrtValue& value, size_t& out) { out = TextLength(value); });
  t.Add("GetStringTensorContent",
        [](OrtValue& value, char* out, size_t room, size_t* offsets, size_t count) {
          Require(count == StringsOf(value).size(), "there must be an offset for each element");
          Require(room >= TextLength(value), "the buffer is too small");
          size_t offset = 0;
          for (const std::string& text : value.strings) {
            *offsets++ = offset;
            std::ranges::copy(text, out + offset);
            offset += text.size();
          }
        });
  t.Add("GetStringTensorElementLength",
        [](OrtValue& value, size_t index, size_t& out) { out = StringAt(value, index).size(); });
  t.Add("GetStringTensorElement", [](OrtValue& value, size_t room, size_t index, char* out) {
    Require(room >= StringAt(value, index).size(), "the buffer is too small");
    std::ranges::copy(value.strings[index], out);
  });
  t.Add("FillStringTensor", [](OrtValue& value, const char* const* texts, size_t count) {
    Require(count == StringsOf(value).size(), "there must be a string for each element");
    for (size_t i = 0; i < count; ++i) value.strings[i] = &Passed<const char&>::Get(texts[i]);
  });
  t.Add("FillStringTensorElement",
        [](OrtValue& value, const char& text, size_t index) { StringAt(value, index) = &text; });
  t.Add("GetResizedStringTensorElementBuffer",
        [](OrtValue& value, size_t index, size_t size, char*& out) {
          StringAt(value, index).resize(size);
          out = value.strings[index].data();
        });
}

OrtAllocator* AllocatorFor(const OrtMemoryInfo& memory) {
  if (memory.name == OrtMemoryInfo().name) return DefaultAllocator();
  throw std::invalid_argument("the operator runs on the CPU, and has no memory of " + memory.name);
}

void* AllocateFrom(OrtAllocator& allocator, size_t bytes) {
  void* memory = allocator.allocate(&allocator, bytes);
  if (memory == nullptr && bytes > 0) throw std::bad_alloc();
  return memory;
}

void AddMemoryCalls(ApiTable& t) {
  using Memory = OrtMemoryInfo;
  t.Add("CreateMemoryInfo", [](const char& name, int allocator, int id, int type, Memory*& out) {
    out = new Memory{&name, allocator, id, type};
  });
  t.Add("CreateCpuMemoryInfo", [](int allocator, int type, Memory*& out) {
    out = new Memory{.allocator_type = allocator, .memory_type = type};
  });
  t.AddRelease<Memory>("ReleaseMemoryInfo");
  t.Add("CompareMemoryInfo",
        [](const Memory& a, const Memory& b, int& out) { out = a == b ? 0 : -1; });
  t.Add("MemoryInfoGetName",
        [](const Memory& memory, const char*& out) { out = memory.name.c_str(); });
  t.Add("MemoryInfoGetId", [](const Memory& memory, int& out) { out = memory.id; });
  t.Add("MemoryInfoGetMemType", [](const Memory& memory, int& out) { out = memory.memory_type; });
  t.Add("MemoryInfoGetType", [](const Memory& memory, int& out) { out = memory.allocator_type; });
  t.AddPlain("MemoryInfoGetDeviceType", [](const Memory*, int* out) { *out = 0; });
  t.Add("GetTensorMemoryInfo", [](const OrtValue&, const Memory*& out) {
    out = DefaultAllocator()->info(DefaultAllocator());
  });

  t.Add("GetAllocatorWithDefaultOptions", [](OrtAllocator*& out) { out = DefaultAllocator(); });
  t.Add("KernelInfoGetAllocator",
        [](const OrtKernelInfo&, int, OrtAllocator*& out) { out = DefaultAllocator(); });
  t.Add("KernelContext_GetAllocator", [](const OrtKernelContext&, const Memory& memory,
                                         OrtAllocator*& out) { out = AllocatorFor(memory); });
  // The caller frees it, through the allocator.
  t.Add("KernelContext_GetScratchBuffer",
        [](const OrtKernelContext&, const Memory& memory, size_t bytes, void*& out) {
          out = AllocateFrom(*AllocatorFor(memory), bytes);
        });
  t.Add("AllocatorAlloc", [](OrtAllocator& allocator, size_t bytes, void*& out) {
    out = AllocateFrom(allocator, bytes);
  });
  t.Add("AllocatorFree",
        [](OrtAllocator& allocator, void* block) { allocator.free(&allocator, block); });
  t.Add("AllocatorGetInfo", [](const OrtAllocator& allocator, const Memory*& out) {
    out = allocator.info(&allocator);
  });
  t.AddPlain("ReleaseAllocator", [](OrtAllocator*) {});
}

}  // namespace

void AddValueCalls(ApiTable& table) {
  AddTypeCalls(table);
  AddTensorCalls(table);
  AddStringCalls(table);
  AddMemoryCalls(table);
}

}  // namespace openatc::onnxruntime
