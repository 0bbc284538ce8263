// The calls that take a model's id: loading, running and choosing a gear.
#include <algorithm>
#include <map>
#include <utility>

#include "acl/acl_mdl.h"
#include "compat/acl/aipp/settings.h"
#include "compat/acl/context.h"
#include "compat/acl/handles.h"
#include "compat/acl/memory.h"
#include "compat/acl/model.h"
#include "openatc/fork_safe.h"

namespace openatc::acl {
namespace {

// Programs pass the queried sizes to aclrtMalloc, which refuses 0.
constexpr size_t kTokenSize = 64;

struct Models {
  ForkSafe<std::mutex> mutex;
  uint32_t last_id = 0;  // no id is used twice
  std::map<uint32_t, std::shared_ptr<Model>> by_id;
};

Models& TheModels() {
  static auto* const models = new Models;
  return *models;
}

void Load(uint32_t* id, const std::function<std::shared_ptr<Model>()>& open) {
  RequirePointer(id, "id");
  RequireContext();
  std::shared_ptr<Model> model = open();
  Models& models = TheModels();
  const std::lock_guard lock(models.mutex);
  models.by_id.emplace(++models.last_id, std::move(model));
  *id = models.last_id;
}

void AnswerSizes(size_t* work_size, size_t* weights_size) {
  Required(work_size, "work_size") = kTokenSize;
  Required(weights_size, "weights_size") = kTokenSize;
}

void RequireBuffers(const Dataset& dataset, size_t count, aclError code, const char* ports) {
  if (dataset.slots.size() == count) return;
  throw Refusal(code,
                {"the model has ", count, ports, ", but the dataset has ", dataset.slots.size()},
                "add one buffer for each");
}

TensorDesc InputDesc(const Port& port, const Dataset::Slot& slot, bool has_gears) {
  TensorDesc desc = port.desc;
  if (desc.is_static()) return desc;
  const auto given = TryFind<TensorDesc>(slot.desc);
  if (given && given->is_static() && given->type == desc.type && Fits(given->dims, desc.dims)) {
    desc.dims = given->dims;
    return desc;
  }
  throw Refusal(ACL_ERROR_MODEL_INPUT_NOT_MATCH,
                {"input \"", desc.name, "\" is ", desc.ToString(), ", but the dataset has ",
                 given ? given->ToString() : "no shape for it"},
                has_gears ? "choose a gear first, with aclmdlSetDynamicBatchSize or its like"
                          : "give its type and dims with aclmdlSetDatasetTensorDesc");
}

// For a buffer whose bytes are not the tensor's, so that only the run knows how many it needs.
Argument BindWhole(TensorDesc desc, const aclDataBuffer* buffer) {
  const DataBuffer memory = *Find<DataBuffer>(buffer);
  return {std::move(desc), Pin(memory.data, memory.size, "a buffer's memory"), memory.size};
}

// The model's inputs, and then the settings of each dynamic AIPP.
std::vector<Argument> BindInputs(const Signature& signature, const Dataset& dataset) {
  // The buffer of the gears' extra input is not read, so it may be missing.
  if (dataset.slots.size() != signature.num_real_inputs() || !signature.aipps.empty()) {
    RequireBuffers(dataset, signature.inputs.size(), ACL_ERROR_MODEL_INPUT_NOT_MATCH, " inputs");
  }
  std::vector<Argument> inputs;
  for (size_t i = 0; i < signature.num_real_inputs(); ++i) {
    const Dataset::Slot& slot = dataset.slots[i];
    const TensorDesc desc = InputDesc(signature.inputs[i], slot, !signature.gears.empty());
    const bool is_image = std::ranges::count(signature.aipps, i, &DynamicAipp::image) > 0;
    inputs.push_back(is_image ? BindWhole(desc, slot.buffer)
                              : Bind(desc, slot.buffer, ACL_ERROR_MODEL_INPUT_NOT_MATCH));
  }
  for (const DynamicAipp& aipp : signature.aipps) {
    inputs.push_back(BindWhole({}, dataset.slots[aipp.settings].buffer));
  }
  return inputs;
}

std::vector<Argument> BindOutputs(const Signature& signature, Dataset& dataset) {
  RequireBuffers(dataset, signature.outputs.size(), ACL_ERROR_MODEL_OUTPUT_NOT_MATCH, " outputs");
  std::vector<Argument> outputs;
  for (size_t i = 0; i < signature.outputs.size(); ++i) {
    outputs.push_back(
        Bind(signature.outputs[i].desc, dataset.slots[i].buffer, ACL_ERROR_MODEL_OUTPUT_NOT_MATCH));
    outputs.back().result = dataset.DescAt(i);
  }
  return outputs;
}

std::function<void()> PrepareRun(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs) {
  const auto model = FindModel(id);
  RequireContext();
  const Signature& signature = *model->signature();
  auto given = BindInputs(signature, *Find<Dataset>(inputs));
  auto results = BindOutputs(signature, *Find<Dataset>(outputs));
  return [model, given = std::move(given), results = std::move(results)] {
    const std::vector<DynamicAipp>& aipps = model->signature()->aipps;
    if (aipps.empty()) return model->Run(given, results);
    std::vector<Argument> made(given.begin(), given.end() - std::ssize(aipps));
    for (size_t i = 0; i < aipps.size(); ++i) {
      made[aipps[i].image] = ApplyAipp(given[aipps[i].image], given[made.size() + i]);
    }
    model->Run(made, results);
  };
}

const Gear& FindGear(const Signature& signature, openatc_gear_kind kind, const Dims& wanted) {
  if (signature.gear_kind != kind) {
    static constexpr const char* kFlags[] = {"", "batch_size", "image_size", "dims"};
    throw Refusal(ACL_ERROR_MODEL_NOT_DYNAMIC, {"the model has no gears of this kind"},
                  Join({"compile it with --dynamic_", kFlags[kind]}));
  }
  std::string choices;
  for (const Gear& gear : signature.gears) {
    const Dims dims = kind == OPENATC_GEARS_DIMS ? gear.AllInputDims() : gear.sizes;
    if (wanted == dims || wanted == gear.sizes) return gear;
    choices += " " + ToString(dims);
  }
  throw Refusal(kind == OPENATC_GEARS_BATCH ? ACL_ERROR_GE_DYNAMIC_BATCH_SIZE_INVALID
                                            : ACL_ERROR_INVALID_PARAM,
                {ToString(wanted), " is none of the model's gears:", choices},
                "choose one of them");
}

// A gear is a shape for each input, which the dataset keeps like any other.
void ChooseGear(uint32_t id, aclmdlDataset* inputs, size_t index, openatc_gear_kind kind,
                const Dims& wanted) {
  const auto signature = FindModel(id)->signature();
  const auto dataset = Find<Dataset>(inputs);
  const Gear& gear = FindGear(*signature, kind, wanted);
  if (index != signature->num_real_inputs() || index >= dataset->slots.size()) {
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {"index ", index, " is not the dataset's buffer for " ACL_DYNAMIC_TENSOR_NAME},
                  Join({"add a buffer for each input, and pass ", signature->num_real_inputs()}));
  }
  for (size_t i = 0; i < gear.inputs.size(); ++i) {
    TensorDesc desc = signature->inputs[i].desc;
    desc.dims = gear.inputs[i];
    Rebind(dataset->DescAt(i), std::move(desc));
  }
  signature->SetCurrentOutputDims(gear.outputs);
}

}  // namespace

std::shared_ptr<Model> FindModel(uint32_t id) {
  Models& models = TheModels();
  const std::lock_guard lock(models.mutex);
  if (const auto found = models.by_id.find(id); found != models.by_id.end()) return found->second;
  throw Refusal(ACL_ERROR_INVALID_MODEL_ID, {"no loaded model has the id ", id},
                "use an id between its load and its aclmdlUnload or aclFinalize");
}

void UnloadModels() {
  // They end after the unlock, since that runs plugins' code.
  std::map<uint32_t, std::shared_ptr<Model>> unloaded;
  const std::lock_guard lock(TheModels().mutex);
  unloaded.swap(TheModels().by_id);
}

extern "C" {

aclError aclmdlLoadFromFile(const char* path, uint32_t* id) {
  return Call(__func__, [&] { Load(id, [&] { return Model::FromFile(path); }); });
}

aclError aclmdlLoadFromMem(const void* data, size_t size, uint32_t* id) {
  return Call(__func__, [&] { Load(id, [&] { return Model::FromMemory(data, size); }); });
}

aclError aclmdlLoadFromFileWithMem(const char* path, uint32_t* id, void*, size_t, void*, size_t) {
  return aclmdlLoadFromFile(path, id);
}

aclError aclmdlLoadFromMemWithMem(const void* data, size_t size, uint32_t* id, void*, size_t, void*,
                                  size_t) {
  return aclmdlLoadFromMem(data, size, id);
}

aclError aclmdlQuerySize(const char* path, size_t* work_size, size_t* weights_size) {
  return Call(__func__, [&] {
    Model::FromFile(path);
    AnswerSizes(work_size, weights_size);
  });
}

aclError aclmdlQuerySizeFromMem(const void* data, size_t size, size_t* work_size,
                                size_t* weights_size) {
  return Call(__func__, [&] {
    Model::FromMemory(data, size);
    AnswerSizes(work_size, weights_size);
  });
}

aclError aclmdlUnload(uint32_t id) {
  return Call(__func__, [&] {
    const auto outlives_the_lock = FindModel(id);
    const std::lock_guard lock(TheModels().mutex);
    TheModels().by_id.erase(id);
  });
}

aclError aclmdlExecute(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs) {
  return Call(__func__, [&] { PrepareRun(id, inputs, outputs)(); });
}

aclError aclmdlExecuteAsync(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs,
                            aclrtStream stream) {
  return Call(__func__, [&] {
    std::function<void()> run = PrepareRun(id, inputs, outputs);
    FindStream(stream)->Submit("aclmdlExecuteAsync", std::move(run));
  });
}

aclError aclmdlSetDynamicBatchSize(uint32_t id, aclmdlDataset* inputs, size_t index,
                                   uint64_t batch) {
  return Call(__func__, [&] {
    ChooseGear(id, inputs, index, OPENATC_GEARS_BATCH, {static_cast<int64_t>(batch)});
  });
}

aclError aclmdlSetDynamicHWSize(uint32_t id, aclmdlDataset* inputs, size_t index, uint64_t height,
                                uint64_t width) {
  return Call(__func__, [&] {
    ChooseGear(id, inputs, index, OPENATC_GEARS_IMAGE_SIZE,
               {static_cast<int64_t>(height), static_cast<int64_t>(width)});
  });
}

aclError aclmdlSetInputDynamicDims(uint32_t id, aclmdlDataset* inputs, size_t index,
                                   const aclmdlIODims* dims) {
  return Call(__func__, [&] {
    const size_t count = std::min<size_t>(Required(dims, "dims").dimCount, ACL_MAX_DIM_CNT);
    ChooseGear(id, inputs, index, OPENATC_GEARS_DIMS, Dims(dims->dims, dims->dims + count));
  });
}

}  // extern "C"
}  // namespace openatc::acl
