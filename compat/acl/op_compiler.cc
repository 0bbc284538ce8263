// The calls that compile a single operator, or that stand for one.
#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <list>

#include "acl/acl_op_compiler.h"
#include "acl/ops/acl_cblas.h"
#include "compat/acl/context.h"
#include "compat/acl/data_types.h"
#include "compat/acl/handles.h"
#include "compat/acl/single_op.h"
#include "openatc/fork_safe.h"
#include "openatc/single_op_c.h"

namespace openatc::acl {
namespace {

// A program may meet new shapes for ever.
constexpr size_t kMaxCompiled = 256;

struct Compiled {
  ForkSafe<std::mutex> mutex;
  std::list<std::pair<std::string, std::shared_ptr<Model>>> by_last_use;
};

Compiled& TheCompiled() {
  static auto* const compiled = new Compiled;
  return *compiled;
}

// The compiler is beside this library, and is loaded only by programs that come to need it.
auto* CompilerFunction() {
  Dl_info self = {};
  dladdr(reinterpret_cast<void*>(&TheCompiled), &self);
  const std::string path =
      std::filesystem::path(self.dli_fname).replace_filename("libopenatc_compiler.so");
  void* library = dlopen(path.c_str(), RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, "openatc_compile_single_op") : nullptr;
  if (function != nullptr) return reinterpret_cast<decltype(&openatc_compile_single_op)>(function);
  throw Refusal(ACL_ERROR_API_NOT_SUPPORT, {"the compiler cannot be loaded: ", dlerror()},
                "install all of OpenATC, or use atc --singleop and aclopExecuteV2");
}

aclFormat PlainFormat(const TensorDesc& desc) {
  switch (desc.format) {
    case ACL_FORMAT_NCHW:
    case ACL_FORMAT_NHWC:
    case ACL_FORMAT_HWCN:
    case ACL_FORMAT_NCDHW:
    case ACL_FORMAT_NDHWC:
      return desc.format;
    case ACL_FORMAT_ND:
    case ACL_FORMAT_NC:
    case ACL_FORMAT_UNDEFINED:
      return ACL_FORMAT_ND;
    default:
      throw Refusal(ACL_ERROR_API_NOT_SUPPORT,
                    {desc.ToString(), " has the format ", desc.format, ", which is an NPU's own"},
                    "describe and pass the tensor in its original layout");
  }
}

std::vector<openatc_single_op_port> PortsOf(const std::vector<Operand>& operands) {
  std::vector<openatc_single_op_port> ports;
  for (const auto& [desc, handle] : operands) {
    const openatc_dtype dtype = ToRuntimeType(desc.type);
    if (dtype == OPENATC_UNDEFINED && desc.type != ACL_DT_UNDEFINED) {
      throw Refusal(ACL_ERROR_INVALID_PARAM, {"no buffer can hold the element type ", desc.type},
                    "use a type of whole bytes");
    }
    ports.push_back({dtype, PlainFormat(desc), desc.dims.size(), desc.dims.data(),
                     desc.ranges.size() / 2, desc.ranges.data(),
                     desc.constant ? desc.constant->size() : 0,
                     desc.constant ? desc.constant->data() : nullptr});
  }
  return ports;
}

std::shared_ptr<Model> Compile(const OpCall& call) {
  std::vector<openatc_single_op_attr> attrs;
  std::list<std::vector<const char*>> texts;
  for (const auto& [name, value] : call.attrs.values) {
    std::vector<const char*>& strings = texts.emplace_back();
    for (const std::string& text : value.strings) strings.push_back(text.c_str());
    const auto kind = !strings.empty()        ? OPENATC_SINGLE_OP_STRINGS
                      : !value.floats.empty() ? OPENATC_SINGLE_OP_FLOATS
                                              : OPENATC_SINGLE_OP_INTS;
    attrs.push_back({name.c_str(), value.type, kind,
                     value.ints.size() + value.floats.size() + strings.size(), value.ints.data(),
                     value.floats.data(), strings.data()});
  }
  const auto inputs = PortsOf(call.inputs);
  const auto outputs = PortsOf(call.outputs);
  const openatc_single_op_request request = {call.type.c_str(), inputs.size(),  inputs.data(),
                                             outputs.size(),    outputs.data(), attrs.size(),
                                             attrs.data()};
  openatc_value* bytes = nullptr;
  Check(CompilerFunction()(&request, &bytes), ACL_ERROR_GE_FAILURE, ACL_ERROR_GE_FAILURE);
  const std::unique_ptr<openatc_value, void (*)(openatc_value*)> owner(bytes, openatc_value_free);
  openatc_tensor view;
  Check(openatc_value_tensor(bytes, &view), ACL_ERROR_FAILURE, ACL_ERROR_FAILURE);
  return Model::FromMemory(view.data, view.bytes);
}

// Equal only for calls that would compile to the same model.
std::string KeyOf(const OpCall& call) {
  std::string key;
  const auto add = [&](const auto& items) {
    key += Join({items.size(), ":"});
    if (items.empty()) return;
    key.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof items[0]);
  };
  add(call.type);
  for (const auto* side : {&call.inputs, &call.outputs}) {
    for (const auto& [desc, handle] : *side) {
      key += Join({desc.type, ",", desc.format, ","});
      add(desc.dims);
      add(desc.ranges);
      if (desc.constant) add(*desc.constant);
      key += ";";
    }
    key += "|";
  }
  for (const auto& [name, value] : call.attrs.values) {
    add(name);
    key += value.type;
    add(value.ints);
    add(value.floats);
    for (const std::string& text : value.strings) add(text);
    key += ";";
  }
  return key;
}

void RequireRegistered(aclopCompileType source) {
  if (source == ACL_COMPILE_SYS) return;
  throw Refusal(ACL_ERROR_API_NOT_SUPPORT, {"an operator cannot be compiled from a TBE source"},
                "give it a CPU kernel in a package, and pass ACL_COMPILE_SYS");
}

void CompileAndSubmit(const char* function, const OpCall& call, const OpBuffers& buffers,
                      aclrtStream stream) {
  RequireContext();
  SubmitOp(function, CompiledFor(call), call, buffers, stream);
}

// A buffer for the length of one call.
class Borrowed {
 public:
  Borrowed(const void* data, const Operand& operand)
      : handle_(NewHandle<aclDataBuffer>(std::make_shared<DataBuffer>(
            DataBuffer{const_cast<void*>(data), operand.desc.ByteSize()}))) {}
  ~Borrowed() { TryFind<DataBuffer>(handle_, /*remove=*/true); }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;

  operator const aclDataBuffer*() const { return handle_; }

 private:
  const aclDataBuffer* handle_;
};

Operand Matrix(aclDataType type, aclTransType layout, int rows, int columns, int row_length) {
  if (layout != ACL_TRANS_N && layout != ACL_TRANS_T) {
    throw Refusal(ACL_ERROR_API_NOT_SUPPORT, {"a matrix has an NZ layout"}, "pass it row by row");
  }
  if (layout == ACL_TRANS_T) std::swap(rows, columns);
  if (rows < 0 || columns < 0 || (row_length != -1 && row_length != columns)) {
    throw Refusal(
        ACL_ERROR_INVALID_PARAM,
        {"a matrix is ", rows, " x ", columns, " with the leading dimension ", row_length},
        "give sizes of 0 or more, and -1 for the leading dimension");
  }
  return {{type, {rows, columns}}};
}

}  // namespace

std::shared_ptr<Model> CompiledFor(const OpCall& call) {
  std::string key = KeyOf(call);
  Compiled& compiled = TheCompiled();
  auto& models = compiled.by_last_use;
  {
    const std::lock_guard lock(compiled.mutex);
    const auto found = std::find_if(models.begin(), models.end(),
                                    [&](const auto& entry) { return entry.first == key; });
    if (found != models.end()) {
      models.splice(models.begin(), models, found);
      return found->second;
    }
  }
  // Models begin and end outside the lock, since that runs plugins' code.
  const std::shared_ptr<Model> model = Compile(call);
  decltype(Compiled::by_last_use) oldest;
  const std::lock_guard lock(compiled.mutex);
  models.emplace_front(std::move(key), model);
  if (models.size() > kMaxCompiled) oldest.splice(oldest.end(), models, std::prev(models.end()));
  return model;
}

void ForgetCompiledOps() {
  decltype(Compiled::by_last_use) forgotten;
  const std::lock_guard lock(TheCompiled().mutex);
  forgotten.swap(TheCompiled().by_last_use);
}

extern "C" {

aclError aclopCompile(const char* type, int num_inputs, const aclTensorDesc* const input_descs[],
                      int num_outputs, const aclTensorDesc* const output_descs[],
                      const aclopAttr* attrs, aclopEngineType /*engine*/, aclopCompileType source,
                      const char* /*path*/) {
  return Call(__func__, [&] {
    RequireInit();
    RequireRegistered(source);
    AddSingleOp(
        CompiledFor(OpCall::Of(type, num_inputs, input_descs, num_outputs, output_descs, attrs)));
  });
}

aclError aclopCompileAndExecute(const char* type, int num_inputs,
                                const aclTensorDesc* const input_descs[],
                                const aclDataBuffer* const inputs[], int num_outputs,
                                const aclTensorDesc* const output_descs[],
                                aclDataBuffer* const outputs[], const aclopAttr* attrs,
                                aclopEngineType /*engine*/, aclopCompileType source,
                                const char* /*path*/, aclrtStream stream) {
  return Call(__func__, [&] {
    RequireRegistered(source);
    CompileAndSubmit("aclopCompileAndExecute",
                     OpCall::Of(type, num_inputs, input_descs, num_outputs, output_descs, attrs),
                     {inputs, outputs}, stream);
  });
}

aclError aclopCompileAndExecuteV2(const char* type, int num_inputs, aclTensorDesc* input_descs[],
                                  aclDataBuffer* inputs[], int num_outputs,
                                  aclTensorDesc* output_descs[], aclDataBuffer* outputs[],
                                  aclopAttr* attrs, aclopEngineType /*engine*/,
                                  aclopCompileType source, const char* /*path*/,
                                  aclrtStream stream) {
  return Call(__func__, [&] {
    RequireRegistered(source);
    CompileAndSubmit("aclopCompileAndExecuteV2",
                     OpCall::Of(type, num_inputs, input_descs, num_outputs, output_descs, attrs),
                     {inputs, outputs, /*reports_dims=*/true}, stream);
  });
}

aclError aclopCast(const aclTensorDesc* from_desc, const aclDataBuffer* from,
                   const aclTensorDesc* to_desc, aclDataBuffer* to, uint8_t truncate,
                   aclrtStream stream) {
  return Call(__func__, [&] {
    OpCall call = OpCall::Of("Cast", 1, &from_desc, 1, &to_desc, nullptr);
    call.attrs.values = {{"dst_type", {"int", {call.outputs[0].desc.type}}},
                         {"truncate", {"bool", {truncate}}}};
    CompileAndSubmit("aclopCast", call, {&from, &to}, stream);
  });
}

aclError aclblasGemmEx(aclTransType transpose_a, aclTransType transpose_b, aclTransType transpose_c,
                       int m, int n, int k, const void* alpha, const void* a, int lda,
                       aclDataType type_a, const void* b, int ldb, aclDataType type_b,
                       const void* beta, void* c, int ldc, aclDataType type_c,
                       aclComputeType /*precision*/, aclrtStream stream) {
  return Call(__func__, [&] {
    if (transpose_c != ACL_TRANS_N) {
      throw Refusal(ACL_ERROR_API_NOT_SUPPORT, {"c has another layout"}, "pass ACL_TRANS_N for it");
    }
    const Operand result = Matrix(type_c, transpose_c, m, n, ldc);
    const Operand scalar = {{type_c}};
    const OpCall call = {
        "GEMM",
        {Matrix(type_a, transpose_a, m, k, lda), Matrix(type_b, transpose_b, k, n, ldb), result,
         scalar, scalar},
        {result},
        {{{"transpose_a", {"bool", {transpose_a}}}, {"transpose_b", {"bool", {transpose_b}}}}}};
    const Borrowed held[] = {
        {a, call.inputs[0]}, {b, call.inputs[1]}, {c, result}, {alpha, scalar}, {beta, scalar}};
    const aclDataBuffer* buffers[] = {held[0], held[1], held[2], held[3], held[4]};
    CompileAndSubmit("aclblasGemmEx", call, {buffers, &buffers[2]}, stream);
  });
}

}  // extern "C"
}  // namespace openatc::acl
