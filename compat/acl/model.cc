#include "compat/acl/model.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "acl/acl_mdl_aipp.h"
#include "compat/acl/aipp/settings.h"
#include "compat/acl/call.h"
#include "compat/acl/data_types.h"
#include "compat/acl/handles.h"
#include "compat/acl/memory.h"
#include "compat/load_options.h"

namespace openatc::acl {
namespace {

// An array for the runtime to read or fill.
class Values {
 public:
  explicit Values(size_t count) : values_(count) {}
  ~Values() { std::for_each(values_.begin(), values_.end(), openatc_value_free); }
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;

  openatc_value** data() { return values_.data(); }
  bool is_tensor(size_t i) const { return openatc_value_kind(values_[i]) == OPENATC_TENSOR; }
  openatc_tensor tensor(size_t i) const {
    openatc_tensor view;
    Check(openatc_value_tensor(values_[i], &view), ACL_ERROR_FAILURE, ACL_ERROR_FAILURE);
    return view;
  }

 private:
  std::vector<openatc_value*> values_;
};

Port DescribePort(const openatc_port& port, int format) {
  const TensorDesc desc = {
      .type = ToAclType(port.dtype),
      .dims = port.rank < 0 ? Dims{kUnknownRank} : Dims(port.dims, port.dims + port.rank),
      .format = static_cast<aclFormat>(format),
      .name = port.name};
  if (port.kind != OPENATC_TENSOR || desc.type == ACL_DT_UNDEFINED) {
    throw Refusal(ACL_ERROR_API_NOT_SUPPORT,
                  {"\"", port.name, "\" is ", port.type, ", which no ACL buffer can hold"},
                  "run this model through openatc/model_c.h");
  }
  return {desc, desc.ByteSize()};
}

void MakeRoomFor(const std::vector<Dims>& dims, std::vector<Port>& ports) {
  for (size_t i = 0; i < dims.size(); ++i) {
    const size_t bytes = TensorDesc{ports[i].desc.type, dims[i]}.ByteSize();
    ports[i].max_bytes = std::max(ports[i].max_bytes, bytes);
  }
}

Failure TooSmall(aclError code, const TensorDesc& desc, size_t room) {
  return Refusal(code,
                 {"\"", desc.name, "\" is ", desc.ToString(), " and takes ", desc.ByteSize(),
                  " bytes, but its buffer has ", room},
                 "give it a larger buffer");
}

bool WantsMemory(const Argument& output) {
  return output.data == nullptr && output.room == 0 && !output.desc.is_static();
}

void Deliver(const openatc_tensor& tensor, const Argument& output, const TensorDesc& desc) {
  void* to = output.data.get();
  if (WantsMemory(output)) {
    to = Allocate(tensor.bytes);
    Rebind(output.buffer, DataBuffer{to, tensor.bytes});
  }
  if (tensor.bytes > 0) std::memcpy(to, tensor.data, tensor.bytes);
  Rebind(output.result, desc);
}

}  // namespace

void Check(openatc_error* error, aclError if_invalid, aclError otherwise) {
  if (error == nullptr) return;
  const std::unique_ptr<openatc_error, void (*)(openatc_error*)> owner(error, openatc_error_free);
  const std::string_view code = openatc_error_code(error);
  aclError result = code == "PARAM_INVALID" ? if_invalid : otherwise;
  if (code == "OUT_OF_MEMORY") result = ACL_ERROR_BAD_ALLOC;
  throw Failure{result, openatc_error_message(error), /*has_place=*/true};
}

Dims Gear::AllInputDims() const {
  Dims all;
  for (const Dims& dims : inputs) all.insert(all.end(), dims.begin(), dims.end());
  return all;
}

Dims Signature::CurrentOutputDims(size_t index) const {
  const std::lock_guard lock(mutex_);
  return current_output_dims_.empty() ? outputs[index].desc.dims : current_output_dims_[index];
}

void Signature::SetCurrentOutputDims(std::vector<Dims> dims) {
  const std::lock_guard lock(mutex_);
  current_output_dims_ = std::move(dims);
}

Argument Bind(TensorDesc desc, const aclDataBuffer* buffer, aclError misfit) {
  const DataBuffer memory = *Find<DataBuffer>(buffer);
  if (memory.size < desc.ByteSize()) throw TooSmall(misfit, desc, memory.size);
  const size_t used = desc.is_static() ? desc.ByteSize() : memory.size;
  return {std::move(desc), Pin(memory.data, used, "a buffer's memory"), used, buffer};
}

std::shared_ptr<Model> Model::FromFile(const char* path) {
  RequirePointer(path, "path");
  const aclError code = IsFile(path) ? ACL_ERROR_PARSE_MODEL : ACL_ERROR_INVALID_FILE;
  openatc_model* model = nullptr;
  const LoadOptions options = LoadOptionsFromEnvironment();
  Check(openatc_model_load(path, &options, &model), code, code);
  return std::make_shared<Model>(model);
}

std::shared_ptr<Model> Model::FromMemory(const void* data, size_t size) {
  RequirePointer(data, "data");
  const auto bytes = Pin(data, size, "the model");
  openatc_model* model = nullptr;
  const LoadOptions options = LoadOptionsFromEnvironment();
  Check(openatc_model_load_memory(bytes.get(), size, &options, &model), ACL_ERROR_PARSE_MODEL,
        ACL_ERROR_PARSE_MODEL);
  return std::make_shared<Model>(model);
}

Model::Model(openatc_model* model) : model_(model, openatc_model_free) {
  for (size_t i = 0; const openatc_port* port = openatc_model_input(model, i); ++i) {
    signature_->inputs.push_back(DescribePort(*port, openatc_model_input_format(model, i)));
    signature_->inputs[i].is_nv12 = openatc_model_input_pixels(model, i) == OPENATC_PIXELS_NV12;
  }
  for (size_t i = 0; const openatc_port* port = openatc_model_output(model, i); ++i) {
    signature_->outputs.push_back(DescribePort(*port, openatc_model_output_format(model, i)));
  }
  if (const openatc_gears* gears = openatc_model_gears(model)) {
    DescribeGears(*gears);
  } else {
    DescribeRanges();
  }
  DescribeDynamicAipp();
}

void Model::DescribeDynamicAipp() {
  Signature& signature = *signature_;
  std::vector<size_t> images;
  for (size_t i = 0; i < signature.num_real_inputs(); ++i) {
    if (openatc_model_input_pixels(model_.get(), i) == OPENATC_PIXELS_CHOSEN_BY_RUN)
      images.push_back(i);
  }
  for (const size_t i : images) {
    Port& image = signature.inputs[i];
    if (image.desc.type != ACL_FLOAT && image.desc.type != ACL_FLOAT16) {
      throw Refusal(ACL_ERROR_PARSE_MODEL, {"an input with dynamic AIPP takes no floats"},
                    "compile the model again");
    }
    image.max_bytes = openatc_model_input_max_image_bytes(model_.get(), i);
    int64_t batch = image.desc.dims[0];
    for (const Gear& gear : signature.gears) batch = std::max(batch, gear.inputs[i][0]);
    if (batch < 0 || batch > AippSettings::kMaxImages) batch = AippSettings::kMaxImages;
    const TensorDesc settings = {
        .type = ACL_UINT8,
        .dims = {static_cast<int64_t>(AippSettings::BufferSize(batch))},
        .name = images.size() == 1 ? ACL_DYNAMIC_AIPP_NAME : Join({ACL_DYNAMIC_AIPP_NAME "_", i})};
    signature.aipps.push_back({i, signature.inputs.size()});
    signature.inputs.push_back({settings, settings.ByteSize()});
  }
}

void Model::DescribeGears(const openatc_gears& gears) {
  Signature& signature = *signature_;
  signature.gear_kind = gears.kind;
  for (size_t choice = 0; choice < gears.num_choices; ++choice) {
    const int64_t* sizes = gears.sizes + choice * gears.num_columns;
    Gear gear = {Dims(sizes, sizes + gears.num_columns)};
    for (const Port& port : signature.inputs) gear.inputs.push_back(port.desc.dims);
    for (size_t i = 0; i < gears.num_dims; ++i) {
      const openatc_gear_dim& dim = gears.dims[i];
      gear.inputs.at(dim.input).at(dim.axis) = sizes[dim.column];
    }
    gear.outputs = OutputDims(gear.inputs);
    MakeRoomFor(gear.inputs, signature.inputs);
    MakeRoomFor(gear.outputs, signature.outputs);
    signature.gears.push_back(std::move(gear));
  }
  const TensorDesc selector = {.type = ACL_INT64,
                               .dims = {static_cast<int64_t>(gears.num_columns)},
                               .name = ACL_DYNAMIC_TENSOR_NAME};
  signature.inputs.push_back({selector, selector.ByteSize()});
}

void Model::DescribeRanges() {
  std::vector<Dims> largest;
  bool has_ranges = false;
  for (const Port& port : signature_->inputs) {
    Dims& dims = largest.emplace_back(port.desc.dims);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] >= 0) continue;
      dims[axis] = openatc_model_input_max_dim(model_.get(), largest.size() - 1, axis);
      has_ranges |= dims[axis] >= 0;
    }
  }
  if (!has_ranges) return;
  // A range may be too wide for any buffer, and is then as good as none.
  try {
    MakeRoomFor(largest, signature_->inputs);
    MakeRoomFor(OutputDims(largest), signature_->outputs);
  } catch (const Failure&) {
  }
}

std::vector<Dims> Model::OutputDims(const std::vector<Dims>& inputs) const {
  std::vector<openatc_tensor> outlines;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const openatc_dtype type = ToRuntimeType(signature_->inputs[i].desc.type);
    outlines.push_back({type, inputs[i].size(), inputs[i].data()});
  }
  Values shapes(signature_->outputs.size());
  if (openatc_error* error = openatc_model_output_shapes(model_.get(), outlines.data(),
                                                         outlines.size(), shapes.data())) {
    openatc_error_free(error);
    return {};
  }
  std::vector<Dims> outputs(signature_->outputs.size(), Dims{kUnknownRank});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!shapes.is_tensor(i)) continue;
    const openatc_tensor shape = shapes.tensor(i);
    const auto* dims = static_cast<const int64_t*>(shape.data);
    outputs[i].assign(dims, dims + shape.dims[0]);
  }
  return outputs;
}

void Model::Run(const std::vector<Argument>& inputs, const std::vector<Argument>& outputs) const {
  const bool is_op = single_op() != nullptr;
  const aclError bad_input = is_op ? ACL_ERROR_OP_INPUT_NOT_MATCH : ACL_ERROR_MODEL_INPUT_NOT_MATCH;
  Values given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorDesc& desc = inputs[i].desc;
    const openatc_tensor view = {ToRuntimeType(desc.type), desc.dims.size(), desc.dims.data(),
                                 inputs[i].data.get(), desc.ByteSize()};
    Check(openatc_value_of_tensor(&view, /*copy=*/0, given.data() + i), bad_input, bad_input);
  }
  Values results(outputs.size());
  Check(openatc_model_run(model_.get(), nullptr, given.data(), inputs.size(), results.data()),
        bad_input, ACL_ERROR_FAILURE);

  // No output is written unless all fit.
  std::vector<TensorDesc> descs;
  std::vector<Dims> dims;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const openatc_tensor tensor = results.tensor(i);
    descs.emplace_back(outputs[i].desc).dims =
        dims.emplace_back(tensor.dims, tensor.dims + tensor.rank);
    if (tensor.bytes <= outputs[i].room || WantsMemory(outputs[i])) continue;
    throw TooSmall(is_op ? ACL_ERROR_OP_OUTPUT_NOT_MATCH : ACL_ERROR_MODEL_OUTPUT_NOT_MATCH,
                   descs[i], outputs[i].room);
  }
  // The rest of a buffer would show an earlier, longer result.
  for (size_t i = 0; i < outputs.size(); ++i) {
    const size_t bytes = results.tensor(i).bytes;
    if (bytes >= outputs[i].room || WantsMemory(outputs[i])) continue;
    std::memset(static_cast<char*>(outputs[i].data.get()) + bytes, 0, outputs[i].room - bytes);
  }
  for (size_t i = 0; i < outputs.size(); ++i) Deliver(results.tensor(i), outputs[i], descs[i]);
  signature_->SetCurrentOutputDims(std::move(dims));
}

}  // namespace openatc::acl
