// Finds the model that `atc --singleop` made for a call, and submits it.
#include "compat/acl/single_op.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string_view>
#include <utility>

#include "acl/acl_op.h"
#include "compat/acl/context.h"
#include "compat/acl/handles.h"
#include "compat/acl/model.h"
#include "openatc/fork_safe.h"

namespace openatc::acl {
namespace {

struct Catalog {
  ForkSafe<std::mutex> mutex;
  std::multimap<std::string, std::shared_ptr<Model>> by_type;
};

Catalog& TheCatalog() {
  static auto* const catalog = new Catalog;
  return *catalog;
}

// False if the model is no single operator.
bool AddToCatalog(const std::shared_ptr<Model>& model) {
  if (model->single_op() != nullptr) AddSingleOp(model);
  return model->single_op() != nullptr;
}

std::vector<std::shared_ptr<Model>> ModelsOfType(const std::string& type) {
  std::vector<std::shared_ptr<Model>> models;
  const std::lock_guard lock(TheCatalog().mutex);
  const auto [begin, end] = TheCatalog().by_type.equal_range(type);
  for (auto entry = begin; entry != end; ++entry) models.push_back(entry->second);
  return models;
}

std::vector<std::string> ModelFilesBelow(const char* folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    if (entry->path().extension() == ".om") paths.push_back(entry->path());
  }
  if (error) {
    throw Refusal(ACL_ERROR_INVALID_FILE, {"cannot list \"", folder, "\": ", error.message()},
                  "give the folder that atc --singleop wrote");
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::vector<Operand> OperandsOf(int count, const aclTensorDesc* const* handles) {
  if (count < 0) throw Refusal(ACL_ERROR_INVALID_PARAM, {"a count is ", count}, "give 0 or more");
  std::vector<Operand> operands;
  for (int i = 0; i < count; ++i) {
    RequirePointer(static_cast<const void*>(handles), "a list");
    operands.push_back({*Find<TensorDesc>(handles[i]), handles[i]});
  }
  return operands;
}

// The positions of those that are not absent, which are the model's ports.
std::vector<size_t> Present(const std::vector<Operand>& operands) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].desc.type != ACL_DT_UNDEFINED) positions.push_back(i);
  }
  return positions;
}

std::string ToString(const std::vector<Operand>& operands) {
  std::string text;
  for (const Operand& operand : operands) {
    text += (text.empty() ? "" : ", ") + operand.desc.ToString();
  }
  return text;
}

bool IsConstant(const openatc_single_op_attr& attr) {
  return std::string_view(attr.type) == "constant";
}

bool ConstantsMatch(const openatc_single_op& op, const std::vector<Operand>& inputs) {
  return std::ranges::all_of(std::span(op.attrs, op.num_attrs), [&](const auto& attr) {
    if (!IsConstant(attr)) return true;
    const size_t position = std::strtoul(attr.name, nullptr, 10);
    const std::string* given =
        position < inputs.size() ? inputs[position].desc.constant.get() : nullptr;
    return given != nullptr &&
           std::ranges::equal(*given, std::span(attr.ints, attr.count),
                              [](uint8_t byte, int64_t compiled) { return byte == compiled; });
  });
}

bool SameKind(const TensorDesc& a, const TensorDesc& b) {
  return a.type == b.type &&
         (a.format == b.format || a.format == ACL_FORMAT_ND || b.format == ACL_FORMAT_ND);
}

bool InputsMatch(const Model& model, const std::vector<Operand>& inputs) {
  const openatc_single_op& op = *model.single_op();
  const std::vector<Port>& ports = model.signature()->inputs;
  const std::vector<size_t> present = Present(inputs);
  if (present.size() != ports.size() || !ConstantsMatch(op, inputs)) return false;
  std::vector<Dims> dims;
  bool has_free_dims = false;
  for (size_t i = 0; i < ports.size(); ++i) {
    const TensorDesc& desc = inputs[present[i]].desc;
    if (present[i] >= op.num_inputs || op.model_inputs[present[i]] != static_cast<int>(i) ||
        !SameKind(desc, ports[i].desc) || !Fits(desc.dims, ports[i].desc.dims)) {
      return false;
    }
    dims.push_back(desc.dims);
    has_free_dims |= !ports[i].desc.is_static();
  }
  return !has_free_dims || !model.OutputDims(dims).empty();
}

bool OutputsMatch(const Model& model, const std::vector<Operand>& outputs) {
  const auto matches = [&](size_t position, const Port& port) {
    const TensorDesc& given = outputs[position].desc;
    const bool are_single = given.ElementCount() == 1 && port.desc.ElementCount() == 1;
    return SameKind(given, port.desc) &&
           (!port.desc.is_static() || Fits(port.desc.dims, given.dims) || are_single);
  };
  return std::ranges::equal(Present(outputs), model.signature()->outputs, matches);
}

bool SameValue(const openatc_single_op_attr& attr, const AttrValue& value) {
  const auto same = [&](openatc_single_op_attr_kind kind, const auto* items, const auto& given) {
    return std::ranges::equal(std::span(items, attr.kind == kind ? attr.count : 0), given);
  };
  return same(OPENATC_SINGLE_OP_INTS, attr.ints, value.ints) &&
         same(OPENATC_SINGLE_OP_FLOATS, attr.floats, value.floats) &&
         same(OPENATC_SINGLE_OP_STRINGS, attr.strings, value.strings);
}

bool AttrsMatch(const openatc_single_op& op, const OpAttrs& given) {
  size_t count = 0;
  for (const openatc_single_op_attr& attr : std::span(op.attrs, op.num_attrs)) {
    if (IsConstant(attr)) continue;
    const auto found = given.values.find(attr.name);
    if (found == given.values.end() || !SameValue(attr, found->second)) return false;
    ++count;
  }
  return count == given.values.size();
}

// Of the models that match, the one that agrees in the most formats and fixed shapes is best.
int Exactness(const Model& model, const std::vector<Operand>& inputs) {
  int score = 0;
  const Port* port = model.signature()->inputs.data();
  for (const size_t position : Present(inputs)) {
    const TensorDesc& desc = port++->desc;
    score += (desc.format == inputs[position].desc.format ? 2 : 0) + (desc.is_static() ? 1 : 0);
  }
  return score;
}

std::shared_ptr<Model> Choose(const OpCall& request) {
  RequireContext();
  struct Mismatch {
    aclError code;
    const char* what;
  };
  // From the farthest to the nearest miss.
  static constexpr Mismatch kMismatches[] = {{ACL_ERROR_OP_NOT_FOUND, "type"},
                                             {ACL_ERROR_OP_INPUT_NOT_MATCH, "inputs"},
                                             {ACL_ERROR_OP_OUTPUT_NOT_MATCH, "outputs"},
                                             {ACL_ERROR_OP_ATTR_NOT_MATCH, "attributes"}};
  int nearest = 0;
  std::shared_ptr<Model> best;
  for (const auto& model : ModelsOfType(request.type)) {
    if (!InputsMatch(*model, request.inputs)) {
      nearest = std::max(nearest, 1);
    } else if (!OutputsMatch(*model, request.outputs)) {
      nearest = std::max(nearest, 2);
    } else if (!AttrsMatch(*model->single_op(), request.attrs)) {
      nearest = 3;
    } else if (!best || Exactness(*model, request.inputs) > Exactness(*best, request.inputs)) {
      best = model;
    }
  }
  if (best) return best;
  throw Refusal(kMismatches[nearest].code,
                {"no loaded model has the ", kMismatches[nearest].what, " of ", request.type, "(",
                 ToString(request.inputs), ") -> ", ToString(request.outputs)},
                "compile this case with aclopCompile, or with atc --singleop for aclopSetModelDir");
}

const aclDataBuffer* BufferAt(const aclDataBuffer* const* buffers, size_t position) {
  return (&Required(buffers, "a list"))[position];
}

Argument BindInput(const TensorDesc& desc, const aclDataBuffer* const* buffers, size_t position) {
  if (!desc.is_static()) {
    throw Refusal(ACL_ERROR_OP_INPUT_NOT_MATCH, {"input ", position, " is ", desc.ToString()},
                  "give the real dims of the data");
  }
  if (!desc.constant) return Bind(desc, BufferAt(buffers, position), ACL_ERROR_OP_INPUT_NOT_MATCH);
  if (desc.constant->size() >= desc.ByteSize()) {
    return {desc, std::shared_ptr<void>(desc.constant, desc.constant->data())};
  }
  throw Refusal(
      ACL_ERROR_OP_INPUT_NOT_MATCH,
      {"the constant for ", desc.ToString(), " has only ", desc.constant->size(), " bytes"},
      "give aclSetTensorConst all of it");
}

struct ChosenOp {
  static constexpr char kKind[] = "operator handle";
  OpCall call;
  std::shared_ptr<Model> model;
};

}  // namespace

OpCall OpCall::Of(const char* type, int num_inputs, const aclTensorDesc* const* inputs,
                  int num_outputs, const aclTensorDesc* const* outputs, const aclopAttr* attrs) {
  return {&Required(type, "type"), OperandsOf(num_inputs, inputs), OperandsOf(num_outputs, outputs),
          attrs == nullptr ? OpAttrs() : *Find<OpAttrs>(attrs)};
}

void SubmitOp(const char* function, const std::shared_ptr<Model>& model, const OpCall& call,
              const OpBuffers& buffers, aclrtStream stream) {
  if (!OutputsMatch(*model, call.outputs)) {
    throw Refusal(ACL_ERROR_OP_OUTPUT_NOT_MATCH,
                  {call.type, " does not give ", ToString(call.outputs)}, "describe every output");
  }
  std::vector<Argument> inputs;
  for (const size_t i : Present(call.inputs)) {
    inputs.push_back(BindInput(call.inputs[i].desc, buffers.inputs, i));
  }
  std::vector<Argument> outputs;
  for (const size_t i : Present(call.outputs)) {
    const Operand& output = call.outputs[i];
    TensorDesc desc = output.desc;
    desc.dims = model->signature()->outputs[outputs.size()].desc.dims;
    // A description that is right already is left alone, so that it may be read at once.
    const bool is_open = !desc.is_static() || !output.desc.is_static();
    outputs.push_back(Bind(desc, BufferAt(buffers.outputs, i), ACL_ERROR_OP_OUTPUT_NOT_MATCH));
    if (buffers.reports_dims && is_open) outputs.back().result = output.handle;
  }
  FindStream(stream)->Submit(function, [=] { model->Run(inputs, outputs); });
}

void AddSingleOp(const std::shared_ptr<Model>& model) {
  const std::lock_guard lock(TheCatalog().mutex);
  auto& by_type = TheCatalog().by_type;
  const auto [begin, end] = by_type.equal_range(model->single_op()->type);
  if (std::none_of(begin, end, [&](const auto& entry) { return entry.second == model; })) {
    by_type.emplace(model->single_op()->type, model);
  }
}

void UnloadSingleOps() {
  // They end after the unlock, since that runs plugins' code.
  decltype(Catalog::by_type) unloaded;
  const std::lock_guard lock(TheCatalog().mutex);
  unloaded.swap(TheCatalog().by_type);
}

extern "C" {

aclError aclopSetModelDir(const char* folder) {
  return Call(__func__, [&] {
    RequireInit();
    for (const std::string& path : ModelFilesBelow(&Required(folder, "folder"))) {
      // A file that does not load is logged, and the others still serve.
      Call("aclopSetModelDir", [&] { AddToCatalog(Model::FromFile(path.c_str())); });
    }
  });
}

aclError aclopLoad(const void* data, size_t size) {
  return Call(__func__, [&] {
    RequireInit();
    if (AddToCatalog(Model::FromMemory(data, size))) return;
    throw Refusal(ACL_ERROR_PARSE_MODEL, {"the model is not a single operator"},
                  "load it with aclmdlLoadFromMem");
  });
}

aclError aclopExecuteV2(const char* type, int num_inputs, aclTensorDesc* input_descs[],
                        aclDataBuffer* inputs[], int num_outputs, aclTensorDesc* output_descs[],
                        aclDataBuffer* outputs[], aclopAttr* attrs, aclrtStream stream) {
  return Call(__func__, [&] {
    const auto call = OpCall::Of(type, num_inputs, input_descs, num_outputs, output_descs, attrs);
    SubmitOp("aclopExecuteV2", Choose(call), call, {inputs, outputs, /*reports_dims=*/true},
             stream);
  });
}

aclError aclopExecute(const char* type, int num_inputs, const aclTensorDesc* const input_descs[],
                      const aclDataBuffer* const inputs[], int num_outputs,
                      const aclTensorDesc* const output_descs[], aclDataBuffer* const outputs[],
                      const aclopAttr* attrs, aclrtStream stream) {
  return Call(__func__, [&] {
    const auto call = OpCall::Of(type, num_inputs, input_descs, num_outputs, output_descs, attrs);
    SubmitOp("aclopExecute", Choose(call), call, {inputs, outputs}, stream);
  });
}

aclError aclopCreateHandle(const char* type, int num_inputs,
                           const aclTensorDesc* const input_descs[], int num_outputs,
                           const aclTensorDesc* const output_descs[], const aclopAttr* attrs,
                           aclopHandle** handle) {
  return Call(__func__, [&] {
    RequirePointer(static_cast<void*>(handle), "handle");
    const auto call = OpCall::Of(type, num_inputs, input_descs, num_outputs, output_descs, attrs);
    *handle = NewHandle<aclopHandle>(std::make_shared<ChosenOp>(ChosenOp{call, Choose(call)}));
  });
}

void aclopDestroyHandle(aclopHandle* handle) {
  if (handle != nullptr) Call(__func__, [&] { Release<ChosenOp>(handle); });
}

aclError aclopExecWithHandle(aclopHandle* handle, int num_inputs,
                             const aclDataBuffer* const inputs[], int num_outputs,
                             aclDataBuffer* const outputs[], aclrtStream stream) {
  return Call(__func__, [&] {
    const auto chosen = Find<ChosenOp>(handle);
    const OpCall& call = chosen->call;
    if (std::cmp_not_equal(num_inputs, call.inputs.size()) ||
        std::cmp_not_equal(num_outputs, call.outputs.size())) {
      throw Refusal(ACL_ERROR_INVALID_PARAM,
                    {"the handle has ", call.inputs.size(), " inputs and ", call.outputs.size(),
                     " outputs, not ", num_inputs, " and ", num_outputs},
                    "pass a buffer for each");
    }
    SubmitOp("aclopExecWithHandle", chosen->model, call, {inputs, outputs}, stream);
  });
}

}  // extern "C"
}  // namespace openatc::acl
