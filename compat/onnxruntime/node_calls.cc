// The calls of OrtApi through which a constructor, a kernel and a shape function see their node.
#include <algorithm>
#include <cstring>
#include <limits>
#include <span>

#include "compat/onnxruntime/api_table.h"
#include "openatc/kernel.h"

namespace openatc::onnxruntime {
namespace {

using TensorInfo = OrtTensorTypeAndShapeInfo;
using Info = const OrtKernelInfo;

// Of OrtOpAttrType. An OrtOpAttr is an openatc_attr.
enum AttrType : uint8_t {
  kUndefined,
  kInt,
  kInts,
  kFloat,
  kFloats,
  kString,
  kStrings,
  kTensor = 8
};

AttrType TypeOf(const openatc_attr& attr) {
  const bool is_list = attr.is_list != 0;
  if (attr.kind == OPENATC_ATTR_FLOAT) return is_list ? kFloats : kFloat;
  if (attr.kind == OPENATC_ATTR_STRING) return is_list ? kStrings : kString;
  if (attr.kind == OPENATC_ATTR_TENSOR) return is_list ? kUndefined : kTensor;
  return is_list ? kInts : kInt;
}

const openatc_attr& FindAttr(const openatc_context* node, std::string_view name) {
  size_t count = 0;
  const openatc_attr* attrs = openatc_context_attrs(node, &count);
  for (const openatc_attr& attr : std::span(attrs, count)) {
    if (attr.name == name) return attr;
  }
  throw std::runtime_error("the node has no attribute " + std::string(name));
}

template <typename T>
std::span<const T> ValuesOf(const openatc_attr& attr, int type) {
  if (TypeOf(attr) != type) {
    throw std::runtime_error(std::string("the attribute ") + attr.name + " has another type");
  }
  return {static_cast<const T*>(attr.values), attr.count};
}

template <typename T>
std::span<const T> Attr(Info& info, const char& name, AttrType type) {
  return ValuesOf<T>(FindAttr(info.node, &name), type);
}

// `size` comes as the room, and leaves as what is needed. Without `out`, that is all.
template <typename T>
void CopyOut(std::span<const T> values, T* out, size_t& size) {
  const size_t room = std::exchange(size, values.size());
  if (out == nullptr) return;
  if (room < size) throw std::invalid_argument("the buffer is too small");
  std::ranges::copy(values, out);
}

void CopyText(const std::string& text, char* out, size_t& size) {
  CopyOut(std::span(text.c_str(), text.size() + 1), out, size);
}

std::string BytesOf(const openatc_attr& attr, int type) {
  const auto bytes = [](auto values) {
    return std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  };
  if (type == kInt || type == kInts) return bytes(ValuesOf<int64_t>(attr, type));
  if (type == kFloat || type == kFloats) return bytes(ValuesOf<float>(attr, type));
  if (type != kString && type != kStrings) throw std::invalid_argument("it reads no such type");
  std::string joined;
  for (const openatc_string& text : ValuesOf<openatc_string>(attr, type)) {
    joined.append(text.data, text.size).append(type == kStrings ? 1 : 0, '\0');
  }
  return joined;
}

OrtValue* CopyTensor(const openatc_attr& attr) {
  const openatc_tensor& tensor = ValuesOf<openatc_tensor>(attr, kTensor)[0];
  if (tensor.dtype == OPENATC_STRING)
    throw std::runtime_error("a tensor of strings is not supported");
  auto value = std::make_unique<OrtValue>(
      TensorInfo{tensor.dtype, true, {tensor.dims, tensor.dims + tensor.rank}}, tensor.data);
  value->Own();
  return value.release();
}

const openatc_operand& Present(const openatc_operand* operand) {
  if (operand == nullptr) throw std::invalid_argument("the node has no value of that index");
  return *operand;
}

void AddAttributeCalls(ApiTable& t) {
  t.Add("KernelInfoGetAttribute_float",
        [](Info& info, const char& name, float& out) { out = Attr<float>(info, name, kFloat)[0]; });
  t.Add("KernelInfoGetAttribute_int64", [](Info& info, const char& name, int64_t& out) {
    out = Attr<int64_t>(info, name, kInt)[0];
  });
  t.Add("KernelInfoGetAttribute_string", [](Info& info, const char& name, char* out, size_t& size) {
    CopyText(BytesOf(FindAttr(info.node, &name), kString), out, size);
  });
  t.Add("KernelInfoGetAttributeArray_float",
        [](Info& info, const char& name, float* out, size_t& size) {
          CopyOut(Attr<float>(info, name, kFloats), out, size);
        });
  t.Add("KernelInfoGetAttributeArray_int64",
        [](Info& info, const char& name, int64_t* out, size_t& size) {
          CopyOut(Attr<int64_t>(info, name, kInts), out, size);
        });
  t.Add("KernelInfoGetAttribute_tensor",
        [](Info& info, const char& name, OrtAllocator*, OrtValue*& out) {
          out = CopyTensor(FindAttr(info.node, &name));
        });

  t.Add("ReadOpAttr", [](const openatc_attr& attr, int type, char* out, size_t room, size_t& size) {
    size = 0;
    const std::string bytes = BytesOf(attr, type);
    size = bytes.size();
    if (size > (out == nullptr ? 0 : room)) throw std::invalid_argument("the buffer is too small");
    std::ranges::copy(bytes, out);
    // Headers before 1.23 count on a terminator, and leave room for it.
    if (type == kString && out != nullptr && size < room) out[size] = '\0';
  });
  t.Add("OpAttr_GetType", [](const openatc_attr& attr, int& out) { out = TypeOf(attr); });
  t.Add("OpAttr_GetName", [](const openatc_attr& attr, const char*& out) { out = attr.name; });
  t.Add("OpAttr_GetTensorAttributeAsOrtValue",
        [](const openatc_attr& attr, OrtValue*& out) { out = CopyTensor(attr); });
}

void AddInfoCalls(ApiTable& t) {
  t.Add("CopyKernelInfo", [](Info& info, OrtKernelInfo*& out) { out = new OrtKernelInfo(info); });
  t.AddRelease<OrtKernelInfo>("ReleaseKernelInfo");
  t.Add("KernelInfo_GetInputCount", [](Info& info, size_t& out) { out = CountInputs(info.node); });
  t.Add("KernelInfo_GetOutputCount",
        [](Info& info, size_t& out) { out = openatc_context_num_outputs(info.node); });
  t.Add("KernelInfo_GetInputName", [](Info& info, size_t index, char* out, size_t& size) {
    CopyText(openatc_context_input_name(info.node, index), out, size);
  });
  t.Add("KernelInfo_GetOutputName", [](Info& info, size_t index, char* out, size_t& size) {
    CopyText(openatc_context_output_name(info.node, index), out, size);
  });
  t.Add("KernelInfo_GetInputTypeInfo", [](Info& info, size_t index, OrtTypeInfo*& out) {
    out = new OrtTypeInfo{TensorInfo::Of(Present(openatc_context_input(info.node, index)))};
  });
  t.Add("KernelInfo_GetOutputTypeInfo", [](Info& info, size_t index, OrtTypeInfo*& out) {
    out = new OrtTypeInfo{TensorInfo::Of(Present(openatc_context_output(info.node, index)))};
  });
  t.Add("KernelInfo_GetNodeName", [](Info& info, char* out, size_t& size) {
    CopyText(openatc_context_node_name(info.node), out, size);
  });
  t.Add("KernelInfo_GetOperatorType", [](Info& info, char* out, size_t& size) {
    CopyText(openatc_context_op_name(info.node), out, size);
  });
  t.Add("KernelInfo_GetOperatorDomain",
        [](Info& info, char* out, size_t& size) { CopyText(info.domain, out, size); });
  t.Add("KernelInfo_GetOperatorSinceVersion", [](Info& info, int& out) { out = info.first_opset; });
  t.Add("KernelInfoGetConstantInput_tensor",
        [](Info& info, size_t index, int& is_constant, const OrtValue*& out) {
          const auto found = info.constants->find(index);
          out = found == info.constants->end() ? nullptr : &found->second;
          is_constant = out != nullptr ? 1 : 0;
        });
}

// Null for an output that the node does not have, as in ONNX Runtime.
OrtValue* MakeOutput(OrtKernelContext& c, size_t index, const int64_t* dims, size_t rank) {
  if (index >= c.outputs.size()) return nullptr;
  std::optional<OrtValue>& value = c.outputs[index];
  if (value && !std::ranges::equal(value->type.dims, std::span(dims, rank))) {
    throw std::invalid_argument("the output has another shape already");
  }
  if (value) return &*value;
  const openatc_operand* made =
      openatc_context_set_output(c.node, index, OPENATC_UNDEFINED, rank, dims);
  if (made == nullptr) throw std::runtime_error("the output could not be made");
  value.emplace(TensorInfo::Of(*made), made->dtype == OPENATC_STRING ? nullptr : made->data);
  if (const auto alias = c.aliased_inputs.find(index); alias != c.aliased_inputs.end()) {
    const OrtValue& input = c.inputs[alias->second].value();
    if (made->dtype == OPENATC_STRING || input.bytes() != value->bytes()) {
      throw std::invalid_argument("an alias must be numbers, of the size of its input");
    }
    value->data = input.data;
  }
  return &*value;
}

void RunInParallel(const OrtKernelContext& c, void (*job)(void*, size_t), size_t total,
                   size_t batches, void* user) {
  if (total == 0) return;
  const size_t each = batches == 0 ? 1 : (total - 1) / batches + 1;
  const OpContext node(c.node);
  const int failed = node.Guard([&] {
    node.ParallelFor(static_cast<int64_t>((total - 1) / each + 1),
                     std::numeric_limits<int32_t>::max(), [&](size_t begin, size_t end) {
                       CallLibrary([&] {
                         for (size_t i = begin * each; i < std::min(end * each, total); ++i)
                           job(user, i);
                         return nullptr;
                       });
                     });
  });
  if (failed != 0) throw std::runtime_error("a job failed");
}

void AddContextCalls(ApiTable& t) {
  using Context = OrtKernelContext;
  t.Add("KernelContext_GetInputCount",
        [](const Context& c, size_t& out) { out = c.inputs.size(); });
  t.Add("KernelContext_GetOutputCount",
        [](const Context& c, size_t& out) { out = c.outputs.size(); });
  t.Add("KernelContext_GetInput", [](const Context& c, size_t index, const OrtValue*& out) {
    out = index < c.inputs.size() && c.inputs[index] ? &*c.inputs[index] : nullptr;
  });
  t.Add("KernelContext_GetOutput", [](Context& c, size_t index, const int64_t* dims, size_t rank,
                                      OrtValue*& out) { out = MakeOutput(c, index, dims, rank); });
  t.Add("KernelContext_ParallelFor",
        [](const Context& c, void (&job)(void*, size_t), size_t total, size_t batches, void* user) {
          RunInParallel(c, job, total, batches, user);
        });
  // The CPU has neither.
  t.Add("KernelContext_GetGPUComputeStream", [](const Context&, void*& out) { out = nullptr; });
  t.Add("KernelContext_GetResource", [](const Context&, int, int, void*& out) { out = nullptr; });
}

void AddShapeCalls(ApiTable& t) {
  using Context = OrtShapeInferContext;
  t.Add("ShapeInferContext_GetInputCount",
        [](const Context& c, size_t& out) { out = c.inputs.size(); });
  t.Add("ShapeInferContext_GetInputTypeShape",
        [](const Context& c, size_t index, const TensorInfo*& out) { out = &c.inputs.at(index); });
  t.Add("ShapeInferContext_GetAttribute",
        [](const Context& c, const char& name, const openatc_attr*& out) {
          out = &FindAttr(c.node, &name);
        });
  t.Add("ShapeInferContext_SetOutputTypeShape",
        [](Context& c, size_t index, const TensorInfo& info) {
          if (index < c.outputs.size()) c.outputs[index] = info;
        });
}

// There is one log, so a logger is any pointer that is not null.
void AddLogCalls(ApiTable& t) {
  constexpr int kWarning = 2;  // of OrtLoggingLevel
  t.Add("KernelInfo_GetLogger", [](Info&, const void*& out) { out = TheApi(); });
  t.Add("KernelContext_GetLogger",
        [](const OrtKernelContext&, const void*& out) { out = TheApi(); });
  t.Add("Logger_GetLoggingSeverityLevel",
        [](const void*, int& out) { out = openatc_verbosity() > 0 ? 0 : kWarning; });
  t.Add("Logger_LogMessage",
        [](const void*, int level, const char& text, const char*, int, const char*) {
          level >= kWarning ? openatc_warn(&text) : openatc_log(1, &text);
        });
}

}  // namespace

void AddNodeCalls(ApiTable& table) {
  AddAttributeCalls(table);
  AddInfoCalls(table);
  AddContextCalls(table);
  AddShapeCalls(table);
  AddLogCalls(table);
}

}  // namespace openatc::onnxruntime
