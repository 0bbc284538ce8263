// Loads and runs offline models, from C++11 or later:
//
//   openatc::Model model = openatc::Model::Load("net.om");
//   openatc::Value image = openatc::Value::Borrow(pixels, {1, 3, 8, 8});
//   std::vector<openatc::Value> outputs = model.Run({image});
//   const float* scores = outputs[0].data<float>();
//
// All of it is inline over model_c.h, so it works with any compiler and standard library. Failures
// throw openatc::ModelError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "openatc/model_c.h"
#include "openatc/model_info_c.h"

namespace openatc {
inline namespace model_v1 {

class ModelError : public std::runtime_error {
 public:
  ModelError(const char* code, const std::string& message)
      : std::runtime_error(message), code_(code) {}
  // "PARAM_INVALID", "CORRUPT_FILE" and so on.
  const std::string& code() const { return code_; }

  // Takes what a function of model_c.h returned.
  static void ThrowIf(openatc_error* error) {
    if (error == nullptr) return;
    const std::unique_ptr<openatc_error, void (*)(openatc_error*)> owner(error, openatc_error_free);
    throw ModelError(openatc_error_code(error), openatc_error_message(error));
  }

 private:
  std::string code_;
};

// clang-format off
constexpr openatc_dtype ElementTypeOf(const float*) { return OPENATC_F32; }
constexpr openatc_dtype ElementTypeOf(const double*) { return OPENATC_F64; }
constexpr openatc_dtype ElementTypeOf(const int8_t*) { return OPENATC_I8; }
constexpr openatc_dtype ElementTypeOf(const int16_t*) { return OPENATC_I16; }
constexpr openatc_dtype ElementTypeOf(const int32_t*) { return OPENATC_I32; }
constexpr openatc_dtype ElementTypeOf(const int64_t*) { return OPENATC_I64; }
constexpr openatc_dtype ElementTypeOf(const uint8_t*) { return OPENATC_U8; }
constexpr openatc_dtype ElementTypeOf(const uint16_t*) { return OPENATC_U16; }
constexpr openatc_dtype ElementTypeOf(const uint32_t*) { return OPENATC_U32; }
constexpr openatc_dtype ElementTypeOf(const uint64_t*) { return OPENATC_U64; }
constexpr openatc_dtype ElementTypeOf(const bool*) { return OPENATC_BOOL; }
constexpr openatc_dtype ElementTypeOf(const openatc_string*) { return OPENATC_STRING; }
// clang-format on

// A tensor, a sequence, a map, or nothing. It is immutable, and copies share the data.
class Value {
 public:
  Value() = default;  // an optional that holds nothing

  // A tensor over the caller's memory, which must stay until the value is last used.
  template <typename T>
  static Value Borrow(const std::vector<T>& elements, const std::vector<int64_t>& dims) {
    return Borrow(ElementTypeOf(elements.data()), dims, elements.data(),
                  elements.size() * sizeof(T));
  }
  template <typename T>
  static Value Borrow(std::vector<T>&& elements, const std::vector<int64_t>& dims) = delete;
  static Value Borrow(openatc_dtype dtype, const std::vector<int64_t>& dims, const void* data,
                      size_t bytes) {
    return OfTensor({dtype, dims.size(), dims.data(), data, bytes}, false);
  }

  // A tensor with its own copy of the elements.
  template <typename T>
  static Value Copy(const std::vector<T>& elements, const std::vector<int64_t>& dims) {
    return Copy(ElementTypeOf(elements.data()), dims, elements.data(), elements.size() * sizeof(T));
  }
  static Value Copy(const std::vector<std::string>& elements, const std::vector<int64_t>& dims) {
    std::vector<openatc_string> views;
    for (const std::string& text : elements) views.push_back({text.data(), text.size()});
    return Copy(views, dims);
  }
  static Value Copy(openatc_dtype dtype, const std::vector<int64_t>& dims, const void* data,
                    size_t bytes) {
    return OfTensor({dtype, dims.size(), dims.data(), data, bytes}, true);
  }

  static Value Sequence(const std::vector<Value>& items) {
    openatc_value* handle = nullptr;
    ModelError::ThrowIf(openatc_value_of_sequence(Handles(items).data(), items.size(), &handle));
    return Value(handle);
  }
  // From two tensors of rank 1 and one length.
  static Value Map(const Value& keys, const Value& values) {
    openatc_value* handle = nullptr;
    ModelError::ThrowIf(openatc_value_of_map(keys.handle_.get(), values.handle_.get(), &handle));
    return Value(handle);
  }

  openatc_kind kind() const { return openatc_value_kind(handle_.get()); }

  // Of a tensor.
  openatc_dtype dtype() const { return tensor().dtype; }
  std::vector<int64_t> dims() const {
    const openatc_tensor view = tensor();
    return std::vector<int64_t>(view.dims, view.dims + view.rank);
  }
  size_t size() const {
    size_t count = 1;
    for (const int64_t dim : dims()) count *= static_cast<size_t>(dim);
    return count;
  }
  size_t bytes() const { return tensor().bytes; }
  const void* raw_data() const { return tensor().data; }
  template <typename T>
  const T* data() const {
    const T* elements = static_cast<const T*>(raw_data());
    if (dtype() == ElementTypeOf(elements)) return elements;
    throw ModelError("PARAM_INVALID", "the tensor has another element type; see its dtype()");
  }
  template <typename T>
  std::vector<T> ToVector() const {
    return std::vector<T>(data<T>(), data<T>() + size());
  }
  std::vector<std::string> ToStrings() const {
    std::vector<std::string> strings;
    for (const openatc_string& text : ToVector<openatc_string>()) {
      strings.emplace_back(text.data, text.data + text.size);
    }
    return strings;
  }

  // The items of a sequence. A map has two: its keys and its values.
  std::vector<Value> items() const {
    std::vector<Value> result;
    for (size_t i = 0; i < openatc_value_num_items(handle_.get()); ++i) {
      openatc_value* item = nullptr;
      ModelError::ThrowIf(openatc_value_item(handle_.get(), i, &item));
      result.push_back(Value(item));
    }
    return result;
  }

 private:
  friend class RunOptions;
  explicit Value(openatc_value* handle) : handle_(handle, openatc_value_free) {}

  static Value OfTensor(const openatc_tensor& view, bool copy) {
    openatc_value* handle = nullptr;
    ModelError::ThrowIf(openatc_value_of_tensor(&view, copy, &handle));
    return Value(handle);
  }
  static std::vector<const openatc_value*> Handles(const std::vector<Value>& values) {
    std::vector<const openatc_value*> handles;
    for (const Value& value : values) handles.push_back(value.handle_.get());
    return handles;
  }
  openatc_tensor tensor() const {
    openatc_tensor view;
    ModelError::ThrowIf(openatc_value_tensor(handle_.get(), &view));
    return view;
  }

  std::shared_ptr<openatc_value> handle_;
};

// Starts with the defaults. The fields are in model_c.h.
struct LoadOptions : openatc_load_options {
  LoadOptions() : openatc_load_options() { struct_size = sizeof(openatc_load_options); }
};

// Stops the runs that it is given to, and no others. Copies share it.
class CancelToken {
 public:
  CancelToken() {
    openatc_cancel_token* handle = nullptr;
    ModelError::ThrowIf(openatc_cancel_token_create(&handle));
    handle_.reset(handle, openatc_cancel_token_free);
  }

  // From any thread. Each run with this token, now or later, throws with the code "CANCELLED".
  void Cancel() const { openatc_cancel_token_cancel(handle_.get()); }

 private:
  friend class RunOptions;
  std::shared_ptr<openatc_cancel_token> handle_;
};

// What to compute, and what may stop it: model.Run(inputs, RunOptions().Outputs({"logits"})).
class RunOptions {
 public:
  // Only these, in this order.
  RunOptions& Outputs(const std::vector<std::string>& names) {
    output_names_ = names;
    chooses_outputs_ = true;
    return *this;
  }
  // Logits [batch,position,...] for the last position alone.
  RunOptions& LastPosition(bool last_position = true) {
    last_position_ = last_position;
    return *this;
  }
  RunOptions& Cancel(const CancelToken& token) {
    cancel_ = token.handle_;
    return *this;
  }

 private:
  friend class Model;
  friend class Stream;

  // Frees the outputs that have no owner yet, whatever is thrown.
  struct LooseOutputs {
    ~LooseOutputs() {
      for (openatc_value* handle : handles) openatc_value_free(handle);
    }
    std::vector<openatc_value*> handles;
  };

  // `run` is openatc_model_run_with or openatc_stream_run.
  template <typename Run, typename Handle>
  std::vector<Value> Call(Run run, Handle handle, size_t num_outputs,
                          const std::vector<Value>& inputs,
                          const char* const* names = nullptr) const {
    std::vector<const char*> chosen(output_names_.size() + 1);
    for (size_t i = 0; i < output_names_.size(); ++i) chosen[i] = output_names_[i].c_str();
    openatc_run_options options = {};
    options.struct_size = sizeof(options);
    options.cancel = cancel_.get();
    options.output_names = chooses_outputs_ ? chosen.data() : nullptr;
    options.num_output_names = output_names_.size();
    options.last_position = last_position_ ? 1 : 0;
    LooseOutputs outputs;
    outputs.handles.resize(chooses_outputs_ ? output_names_.size() : num_outputs);
    ModelError::ThrowIf(run(handle, names, Value::Handles(inputs).data(), inputs.size(), &options,
                            outputs.handles.data()));
    std::vector<Value> results;
    for (openatc_value*& loose : outputs.handles) {
      openatc_value* const result = loose;
      loose = nullptr;
      results.push_back(Value(result));
    }
    return results;
  }

  template <typename Run, typename Handle>
  std::vector<Value> Call(Run run, Handle handle, size_t num_outputs,
                          const std::map<std::string, Value>& inputs) const {
    std::vector<const char*> names;
    std::vector<Value> values;
    for (const auto& input : inputs) {
      names.push_back(input.first.c_str());
      values.push_back(input.second);
    }
    return Call(run, handle, num_outputs, values, names.data());
  }

  std::vector<std::string> output_names_;
  bool chooses_outputs_ = false;
  bool last_position_ = false;
  std::shared_ptr<openatc_cancel_token> cancel_;
};

// Immutable: any number of threads may run it at once, and copies share it.
class Model {
 public:
  // Maps the file. It may be deleted, replaced or overwritten while loaded.
  static Model Load(const std::string& path, const LoadOptions& options = LoadOptions()) {
    openatc_model* handle = nullptr;
    ModelError::ThrowIf(openatc_model_load(path.c_str(), &options, &handle));
    return Model(handle);
  }
  static Model LoadFromMemory(const void* data, size_t size,
                              const LoadOptions& options = LoadOptions()) {
    openatc_model* handle = nullptr;
    ModelError::ThrowIf(openatc_model_load_memory(data, size, &options, &handle));
    return Model(handle);
  }

  // For the functions of model_c.h and model_info_c.h. Valid as long as the model.
  const openatc_model* handle() const { return handle_.get(); }

  // Their pointers are valid as long as the model.
  std::vector<openatc_port> inputs() const { return Ports(openatc_model_input); }
  std::vector<openatc_port> outputs() const { return Ports(openatc_model_output); }

  // What the source model says about itself: its producer, version, doc string and so on.
  const openatc_description& description() const { return *openatc_model_description(handle()); }
  // The ONNX file's metadata_props.
  std::map<std::string, std::string> metadata() const {
    std::map<std::string, std::string> entries;
    for (size_t i = 0; i < description().num_metadata; ++i) {
      const openatc_metadata_entry& entry = description().metadata[i];
      entries[std::string(entry.key.data, entry.key.size)].assign(entry.value.data,
                                                                  entry.value.size);
    }
    return entries;
  }

  // Inputs and outputs are in the model's order.
  std::vector<Value> Run(const std::vector<Value>& inputs,
                         const RunOptions& options = RunOptions()) const {
    return options.Call(openatc_model_run_with, handle(), openatc_model_num_outputs(handle()),
                        inputs);
  }
  std::vector<Value> Run(const std::vector<Value>& inputs, const CancelToken& cancel) const {
    return Run(inputs, RunOptions().Cancel(cancel));
  }
  std::vector<Value> RunNamed(const std::map<std::string, Value>& inputs,
                              const RunOptions& options = RunOptions()) const {
    return options.Call(openatc_model_run_with, handle(), openatc_model_num_outputs(handle()),
                        inputs);
  }
  std::vector<Value> RunNamed(const std::map<std::string, Value>& inputs,
                              const CancelToken& cancel) const {
    return RunNamed(inputs, RunOptions().Cancel(cancel));
  }

 private:
  explicit Model(openatc_model* handle) : handle_(handle, openatc_model_free) {}

  std::vector<openatc_port> Ports(const openatc_port* (*at)(const openatc_model*, size_t)) const {
    std::vector<openatc_port> ports;
    while (const openatc_port* port = at(handle_.get(), ports.size())) ports.push_back(*port);
    return ports;
  }

  std::shared_ptr<openatc_model> handle_;
};

// State that stays between runs of a model, such as a decoder's caches. See model_c.h.
class Stream {
 public:
  // `state` maps inputs to the outputs that feed them. By default, each "present" output goes to
  // the "past" input of the same name.
  explicit Stream(const Model& model, const std::map<std::string, std::string>& state = {}) {
    std::vector<openatc_state> pairs;
    for (const auto& pair : state) pairs.push_back({pair.first.c_str(), pair.second.c_str()});
    ModelError::ThrowIf(
        openatc_stream_create(model.handle(), pairs.data(), pairs.size(), &handle_));
  }
  // A copy goes its own way.
  Stream(const Stream& other) { ModelError::ThrowIf(openatc_stream_copy(other.handle_, &handle_)); }
  Stream(Stream&& other) noexcept { std::swap(handle_, other.handle_); }
  Stream& operator=(Stream other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Stream() { openatc_stream_free(handle_); }

  // For the functions of model_c.h.
  openatc_stream* handle() { return handle_; }

  // The model's ports that are not state.
  std::vector<openatc_port> inputs() const { return Ports(openatc_stream_input); }
  std::vector<openatc_port> outputs() const { return Ports(openatc_stream_output); }

  std::vector<Value> Run(const std::vector<Value>& inputs,
                         const RunOptions& options = RunOptions()) {
    return options.Call(openatc_stream_run, handle_, openatc_stream_num_outputs(handle_), inputs);
  }
  std::vector<Value> RunNamed(const std::map<std::string, Value>& inputs,
                              const RunOptions& options = RunOptions()) {
    return options.Call(openatc_stream_run, handle_, openatc_stream_num_outputs(handle_), inputs);
  }

  int64_t length() const { return openatc_stream_length(handle_); }
  void Reset() { ModelError::ThrowIf(openatc_stream_reset(handle_)); }
  void Truncate(int64_t length) { ModelError::ThrowIf(openatc_stream_truncate(handle_, length)); }
  void Reserve(int64_t length) { ModelError::ThrowIf(openatc_stream_reserve(handle_, length)); }

 private:
  std::vector<openatc_port> Ports(const openatc_port* (*at)(const openatc_stream*, size_t)) const {
    std::vector<openatc_port> ports;
    while (const openatc_port* port = at(handle_, ports.size())) ports.push_back(*port);
    return ports;
  }

  openatc_stream* handle_ = nullptr;
};

}  // namespace model_v1
}  // namespace openatc
