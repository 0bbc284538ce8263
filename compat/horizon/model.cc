// The model and task functions of dnn/hb_dnn.h.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include "compat/horizon/call.h"
#include "compat/horizon/images.h"
#include "compat/horizon/properties.h"
#include "compat/load_options.h"
#include "graph/types.h"
#include "openatc/model_info_c.h"

namespace horizon {
namespace {

// The models of one hbDNNInitialize call.
struct Pack {
  std::vector<std::string> names;
  std::vector<const char*> name_list;
  std::vector<void*> models;
};

// A run is over before its handle is made.
struct Task {};

using Models = Handles<openatc::Model, HB_DNN_INVALID_DNN_HANDLE>;
using Packs = Handles<Pack, HB_DNN_INVALID_PACKED_DNN_HANDLE>;
using Tasks = Handles<Task, HB_DNN_INVALID_TASK_HANDLE>;

template <typename T>
T& Deref(T* pointer) {
  Require(pointer != nullptr, "a pointer is null");
  return *pointer;
}

void* MakePack(std::vector<std::string> names, const std::vector<openatc::Model>& models) {
  Require(!models.empty(), "no model is given");
  const auto pack = std::make_shared<Pack>(std::move(names));
  for (const std::string& name : pack->names) {
    Require(std::ranges::count(pack->names, name) == 1, "two of the files have one name");
    pack->name_list.push_back(name.c_str());
  }
  for (const openatc::Model& model : models) {
    pack->models.push_back(Models::Add(std::make_shared<openatc::Model>(model)));
  }
  return Packs::Add(pack);
}

openatc_port PortAt(const std::vector<openatc_port>& ports, int32_t index) {
  Require(index >= 0 && std::cmp_less(index, ports.size()), "the model has no port of this index");
  return ports[index];
}

hbDNNTensorProperties DescribeInput(const openatc::Model& model, int32_t index) {
  hbDNNTensorProperties properties = Describe(PortAt(model.inputs(), index));
  if (properties.tensorLayout == HB_DNN_LAYOUT_NCHW &&
      openatc_model_input_format(model.handle(), index) == ge::FORMAT_NHWC) {
    properties.tensorLayout = HB_DNN_LAYOUT_NHWC;
  }
  return DescribeImage(properties, openatc_model_input_pixels(model.handle(), index));
}

void Infer(const openatc::Model& model, const hbDNNTensor* inputs, hbDNNTensor* outputs) {
  std::vector<openatc::Value> values(model.inputs().size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = ReadImage((&Deref(inputs))[i], openatc_model_input_pixels(model.handle(), i));
  }
  const std::vector<openatc::Value> results = model.Run(values);
  // All are checked before any is written.
  std::vector<hbDNNTensorProperties> properties;
  for (size_t i = 0; i < results.size(); ++i) {
    properties.push_back(Describe(results[i].dtype(), results[i].dims()));
    const hbSysMem& memory = outputs[i].sysMem[0];
    if (memory.virAddr != nullptr && results[i].bytes() <= memory.memSize) continue;
    throw Failure(HB_DNN_INVALID_ARGUMENT, "output " + std::to_string(i) + " needs " +
                                               std::to_string(results[i].bytes()) +
                                               " bytes in sysMem[0]");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    outputs[i].properties = properties[i];
    const hbSysMem& memory = outputs[i].sysMem[0];
    char* const end = std::copy_n(static_cast<const char*>(results[i].raw_data()),
                                  results[i].bytes(), static_cast<char*>(memory.virAddr));
    // Where the size varies, the rest would show an earlier, longer result.
    const openatc_port port = model.outputs()[i];
    if (port.rank < 0 || std::count(port.dims, port.dims + port.rank, -1) > 0) {
      std::memset(end, 0, memory.memSize - results[i].bytes());
    }
  }
}

}  // namespace
}  // namespace horizon

using horizon::Call;
using horizon::Deref;
using horizon::Models;
using horizon::Packs;
using horizon::PortAt;

int32_t hbDNNInitializeFromFiles(hbPackedDNNHandle_t* pack_handle, const char** paths,
                                 int32_t count) {
  const auto load = [&] {
    hbPackedDNNHandle_t& handle = Deref(pack_handle);
    std::vector<std::string> names;
    std::vector<openatc::Model> models;
    for (int32_t i = 0; i < count; ++i) {
      const std::string path = &Deref((&Deref(paths))[i]);
      if (access(path.c_str(), R_OK) != 0) {
        throw horizon::Failure(HB_DNN_CAN_NOT_OPEN_FILE, path + ": " + std::strerror(errno));
      }
      names.push_back(std::filesystem::path(path).stem());
      models.push_back(openatc::Model::Load(path, openatc::LoadOptionsFromEnvironment()));
    }
    handle = horizon::MakePack(names, models);
  };
  return Call(__func__, load, HB_DNN_INVALID_MODEL);
}

int32_t hbDNNInitializeFromDDR(hbPackedDNNHandle_t* pack_handle, const void** data,
                               const int32_t* sizes, int32_t count) {
  const auto load = [&] {
    hbPackedDNNHandle_t& handle = Deref(pack_handle);
    std::vector<std::string> names;
    std::vector<openatc::Model> models;
    for (int32_t i = 0; i < count; ++i) {
      horizon::Require(data && sizes && data[i] && sizes[i] > 0,
                       "a pointer is null, or a length is not positive");
      names.push_back("model_" + std::to_string(i));
      models.push_back(
          openatc::Model::LoadFromMemory(data[i], sizes[i], openatc::LoadOptionsFromEnvironment()));
    }
    handle = horizon::MakePack(names, models);
  };
  return Call(__func__, load, HB_DNN_INVALID_MODEL);
}

int32_t hbDNNRelease(hbPackedDNNHandle_t pack_handle) {
  return Call(__func__, [&] {
    const auto pack = Packs::Remove(pack_handle);
    for (void* model : pack->models) Models::Remove(model);
  });
}

int32_t hbDNNGetModelNameList(const char*** names, int32_t* count,
                              hbPackedDNNHandle_t pack_handle) {
  return Call(__func__, [&] {
    const auto pack = Packs::Find(pack_handle);
    Deref(names) = pack->name_list.data();
    Deref(count) = static_cast<int32_t>(pack->names.size());
  });
}

int32_t hbDNNGetModelHandle(hbDNNHandle_t* model, hbPackedDNNHandle_t pack_handle,
                            const char* name) {
  return Call(__func__, [&] {
    const auto pack = Packs::Find(pack_handle);
    const auto found = std::ranges::find(pack->names, std::string(&Deref(name)));
    horizon::Require(found != pack->names.end(),
                     "no model has this name; hbDNNGetModelNameList lists them");
    Deref(model) = pack->models[found - pack->names.begin()];
  });
}

int32_t hbDNNGetInputCount(int32_t* count, hbDNNHandle_t model) {
  return Call(__func__,
              [&] { Deref(count) = static_cast<int32_t>(Models::Find(model)->inputs().size()); });
}

int32_t hbDNNGetOutputCount(int32_t* count, hbDNNHandle_t model) {
  return Call(__func__,
              [&] { Deref(count) = static_cast<int32_t>(Models::Find(model)->outputs().size()); });
}

int32_t hbDNNGetInputName(const char** name, hbDNNHandle_t model, int32_t index) {
  return Call(__func__, [&] { Deref(name) = PortAt(Models::Find(model)->inputs(), index).name; });
}

int32_t hbDNNGetOutputName(const char** name, hbDNNHandle_t model, int32_t index) {
  return Call(__func__, [&] { Deref(name) = PortAt(Models::Find(model)->outputs(), index).name; });
}

int32_t hbDNNGetInputTensorProperties(hbDNNTensorProperties* properties, hbDNNHandle_t model,
                                      int32_t index) {
  return Call(__func__,
              [&] { Deref(properties) = horizon::DescribeInput(*Models::Find(model), index); });
}

int32_t hbDNNGetOutputTensorProperties(hbDNNTensorProperties* properties, hbDNNHandle_t model,
                                       int32_t index) {
  return Call(__func__, [&] {
    Deref(properties) = horizon::Describe(PortAt(Models::Find(model)->outputs(), index));
  });
}

int32_t hbDNNInfer(hbDNNTaskHandle_t* task, hbDNNTensor** output, const hbDNNTensor* input,
                   hbDNNHandle_t model, hbDNNInferCtrlParam* /*control*/) {
  const auto run = [&] {
    hbDNNTaskHandle_t& handle = Deref(task);
    // With `more`, several calls share one handle.
    const bool is_shared = horizon::Tasks::Has(handle);
    horizon::Infer(*Models::Find(model), input, &Deref(Deref(output)));
    if (!is_shared) handle = horizon::Tasks::Add(std::make_shared<horizon::Task>());
  };
  return Call(__func__, run, HB_DNN_RUN_TASK_FAILED);
}

int32_t hbDNNWaitTaskDone(hbDNNTaskHandle_t task, int32_t /*timeout*/) {
  return Call(__func__, [&] { horizon::Tasks::Find(task); });
}

int32_t hbDNNReleaseTask(hbDNNTaskHandle_t task) {
  return Call(__func__, [&] { horizon::Tasks::Remove(task); });
}
