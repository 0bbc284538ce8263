// Finds the model that `atc --singleop` made for a call, and submits it.
#include "compat/acl/single_op.h"

#include <algorithm>
#include <filesystem>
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
  if (model->single_op() == nullptr) return false;
  const std::lock_guard lock(TheCatalog().mutex);
  TheCatalog().by_type.emplace(model->single_op()->type, model);
  return true;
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

// The tensors of a call, on one side of the operator.
struct Operands {
  Operands(int count, const aclTensorDesc* const* desc_handles,
           const aclDataBuffer* const* buffer_handles) {
    if (count < 0) throw Refusal(ACL_ERROR_INVALID_PARAM, {"a count is ", count}, "give 0 or more");
    for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
      const TensorDesc desc = *Find<TensorDesc>((&Required(desc_handles, "a list"))[i]);
      text += (i > 0 ? ", " : "") + desc.ToString();
      if (desc.type == ACL_DT_UNDEFINED) continue;
      present.push_back({i, desc, (&Required(buffer_handles, "a list"))[i], desc_handles[i]});
    }
  }

  struct Operand {
    size_t position;
    TensorDesc desc;
    const aclDataBuffer* buffer;
    const aclTensorDesc* handle;
  };
  std::vector<Operand> present;
  std::string text;
};

struct Request {
  std::string type;
  Operands inputs;
  Operands outputs;
  OpAttrs attrs;
};

bool SameKind(const TensorDesc& a, const TensorDesc& b) {
  return a.type == b.type &&
         (a.format == b.format || a.format == ACL_FORMAT_ND || b.format == ACL_FORMAT_ND);
}

bool InputsMatch(const Model& model, const Operands& inputs) {
  const openatc_single_op& op = *model.single_op();
  const std::vector<Port>& ports = model.signature()->inputs;
  if (inputs.present.size() != ports.size()) return false;
  std::vector<Dims> dims;
  bool has_free_dims = false;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto& [position, desc, buffer, handle] = inputs.present[i];
    if (position >= op.num_inputs || op.model_inputs[position] != static_cast<int>(i) ||
        !SameKind(desc, ports[i].desc) || !Fits(desc.dims, ports[i].desc.dims)) {
      return false;
    }
    dims.push_back(desc.dims);
    has_free_dims |= !ports[i].desc.is_static();
  }
  return !has_free_dims || !model.OutputDims(dims).empty();
}

bool OutputsMatch(const Model& model, const Operands& outputs) {
  const auto matches = [](const Operands::Operand& given, const Port& port) {
    const bool are_single = given.desc.ElementCount() == 1 && port.desc.ElementCount() == 1;
    return SameKind(given.desc, port.desc) &&
           (!port.desc.is_static() || Fits(port.desc.dims, given.desc.dims) || are_single);
  };
  const std::vector<Port>& ports = model.signature()->outputs;
  return std::equal(outputs.present.begin(), outputs.present.end(), ports.begin(), ports.end(),
                    matches);
}

bool AttrsMatch(const openatc_single_op& op, const OpAttrs& given) {
  OpAttrs compiled;
  for (size_t i = 0; i < op.num_attrs; ++i) {
    const openatc_single_op_attr& attr = op.attrs[i];
    AttrValue& value = compiled.values[attr.name];
    if (attr.kind == OPENATC_SINGLE_OP_INTS) value.ints.assign(attr.ints, attr.ints + attr.count);
    if (attr.kind == OPENATC_SINGLE_OP_FLOATS)
      value.floats.assign(attr.floats, attr.floats + attr.count);
    if (attr.kind == OPENATC_SINGLE_OP_STRINGS) {
      value.strings.assign(attr.strings, attr.strings + attr.count);
    }
  }
  return compiled.values == given.values;
}

// Of the models that match, the one that agrees in the most formats and fixed shapes is best.
int Exactness(const Model& model, const Operands& inputs) {
  int score = 0;
  for (size_t i = 0; i < inputs.present.size(); ++i) {
    const TensorDesc& port = model.signature()->inputs[i].desc;
    score += (port.format == inputs.present[i].desc.format ? 2 : 0) + (port.is_static() ? 1 : 0);
  }
  return score;
}

std::shared_ptr<Model> Choose(const Request& request) {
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
                 request.inputs.text, ") -> ", request.outputs.text},
                "compile this case with atc --singleop, and give its folder to aclopSetModelDir");
}

Argument BindInput(const Operands::Operand& input) {
  const TensorDesc& desc = input.desc;
  if (!desc.constant) return Bind(desc, input.buffer, ACL_ERROR_OP_INPUT_NOT_MATCH);
  if (desc.constant->size() >= desc.ByteSize()) {
    return {desc, std::shared_ptr<void>(desc.constant, desc.constant->data())};
  }
  throw Refusal(
      ACL_ERROR_OP_INPUT_NOT_MATCH,
      {"the constant for ", desc.ToString(), " has only ", desc.constant->size(), " bytes"},
      "give aclSetTensorConst all of it");
}

void Submit(const char* function, const Request& request, bool reports_dims, aclrtStream stream) {
  RequireContext();
  const std::shared_ptr<Model> model = Choose(request);
  std::vector<Argument> inputs;
  for (const auto& input : request.inputs.present) inputs.push_back(BindInput(input));
  std::vector<Argument> outputs;
  for (const auto& output : request.outputs.present) {
    TensorDesc desc = output.desc;
    desc.dims = model->signature()->outputs[outputs.size()].desc.dims;
    // A description that is right already is left alone, so that it may be read at once.
    const bool is_open = !desc.is_static() || !output.desc.is_static();
    outputs.push_back(Bind(desc, output.buffer, ACL_ERROR_OP_OUTPUT_NOT_MATCH));
    if (reports_dims && is_open) outputs.back().result = output.handle;
  }
  FindStream(stream)->Submit(function, [=] { model->Run(inputs, outputs); });
}

OpAttrs AttrsOf(const aclopAttr* attrs) {
  return attrs == nullptr ? OpAttrs() : *Find<OpAttrs>(attrs);
}

}  // namespace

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
    const Request request = {&Required(type, "type"),
                             {num_inputs, input_descs, inputs},
                             {num_outputs, output_descs, outputs},
                             AttrsOf(attrs)};
    Submit("aclopExecuteV2", request, /*reports_dims=*/true, stream);
  });
}

aclError aclopExecute(const char* type, int num_inputs, const aclTensorDesc* const input_descs[],
                      const aclDataBuffer* const inputs[], int num_outputs,
                      const aclTensorDesc* const output_descs[], aclDataBuffer* const outputs[],
                      const aclopAttr* attrs, aclrtStream stream) {
  return Call(__func__, [&] {
    const Request request = {&Required(type, "type"),
                             {num_inputs, input_descs, inputs},
                             {num_outputs, output_descs, outputs},
                             AttrsOf(attrs)};
    Submit("aclopExecute", request, /*reports_dims=*/false, stream);
  });
}

}  // extern "C"
}  // namespace openatc::acl
