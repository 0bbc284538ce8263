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
#include <vector>

#include "openatc/model_c.h"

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
  friend class Model;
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
  friend class Model;
  std::shared_ptr<openatc_cancel_token> handle_;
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

  // Inputs and outputs are in the model's order.
  std::vector<Value> Run(const std::vector<Value>& inputs) const {
    return Call(nullptr, inputs, nullptr);
  }
  std::vector<Value> Run(const std::vector<Value>& inputs, const CancelToken& cancel) const {
    return Call(nullptr, inputs, cancel.handle_.get());
  }
  std::vector<Value> RunNamed(const std::map<std::string, Value>& inputs) const {
    return CallNamed(inputs, nullptr);
  }
  std::vector<Value> RunNamed(const std::map<std::string, Value>& inputs,
                              const CancelToken& cancel) const {
    return CallNamed(inputs, cancel.handle_.get());
  }

 private:
  explicit Model(openatc_model* handle) : handle_(handle, openatc_model_free) {}

  std::vector<openatc_port> Ports(const openatc_port* (*at)(const openatc_model*, size_t)) const {
    std::vector<openatc_port> ports;
    while (const openatc_port* port = at(handle_.get(), ports.size())) ports.push_back(*port);
    return ports;
  }

  // Frees the outputs that have no owner yet, whatever is thrown.
  struct LooseOutputs {
    ~LooseOutputs() {
      for (openatc_value* handle : handles) openatc_value_free(handle);
    }
    std::vector<openatc_value*> handles;
  };

  std::vector<Value> Call(const char* const* names, const std::vector<Value>& inputs,
                          const openatc_cancel_token* cancel) const {
    openatc_run_options options = {};
    options.struct_size = sizeof(options);
    options.cancel = cancel;
    LooseOutputs outputs;
    outputs.handles.resize(openatc_model_num_outputs(handle_.get()));
    ModelError::ThrowIf(openatc_model_run_with(handle_.get(), names, Value::Handles(inputs).data(),
                                               inputs.size(), &options, outputs.handles.data()));
    std::vector<Value> results;
    for (openatc_value*& loose : outputs.handles) {
      openatc_value* const handle = loose;
      loose = nullptr;
      results.push_back(Value(handle));
    }
    return results;
  }

  std::vector<Value> CallNamed(const std::map<std::string, Value>& inputs,
                               const openatc_cancel_token* cancel) const {
    std::vector<const char*> names;
    std::vector<Value> values;
    for (const auto& input : inputs) {
      names.push_back(input.first.c_str());
      values.push_back(input.second);
    }
    return Call(names.data(), values, cancel);
  }

  std::shared_ptr<openatc_model> handle_;
};

}  // namespace model_v1
}  // namespace openatc
