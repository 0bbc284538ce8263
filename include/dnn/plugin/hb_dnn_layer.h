// A custom layer in the manner of Horizon's runtime, from C++11 or later. All of it is inline over
// openatc/kernel_c.h, so no C++ type crosses into the library.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "dnn/hb_dnn.h"
#include "dnn/plugin/hb_dnn_ndarray.h"
#include "openatc/kernel.h"

namespace hobot {
namespace dnn {
inline namespace layer_v1 {

// The layer's params, and `custom_op_name` and `num_args`. Valid during Init.
class Attribute {
 public:
  explicit Attribute(openatc_context* context) {
    size_t count = 0;
    const openatc_attr* given = openatc_context_attrs(context, &count);
    const char* name = openatc_context_op_name(context);
    name_ = {name, std::strlen(name)};
    num_args_ = static_cast<int64_t>(openatc_context_num_inputs(context));
    attrs_.assign(given, given + count);
    Add("custom_op_name", OPENATC_ATTR_STRING, &name_);
    Add("num_args", OPENATC_ATTR_INT, &num_args_);
  }
  Attribute(const Attribute&) = delete;
  Attribute& operator=(const Attribute&) = delete;

  bool Has(const char* key) const { return Find(key) != nullptr; }

  // T is a number type, bool, std::string, or a std::vector of one. If the layer lacks the key, the
  // result is not 0 and `value` stays as it is. A value that T cannot hold throws, and so refuses
  // the model.
  template <typename T>
  int32_t GetAttributeValue(T* value, const char* key) const {
    const openatc_attr* attr = Find(key);
    if (attr == nullptr) return HB_DNN_INVALID_ARGUMENT;
    Read(*attr, *value);
    return HB_DNN_SUCCESS;
  }
  template <typename T, typename Default>
  int32_t GetAttributeValue(T* value, const char* key, const Default& fallback) const {
    if (GetAttributeValue(value, key) != HB_DNN_SUCCESS) *value = T(fallback);
    return HB_DNN_SUCCESS;
  }

 private:
  void Add(const char* name, openatc_attr_kind kind, const void* value) {
    openatc_attr attr = {};
    attr.name = name;
    attr.kind = kind;
    attr.count = 1;
    attr.values = value;
    attrs_.push_back(attr);
  }

  const openatc_attr* Find(const char* key) const {
    for (const openatc_attr& attr : attrs_) {
      if (std::strcmp(attr.name, key) == 0) return &attr;
    }
    return nullptr;
  }

  static void Require(bool fits, const openatc_attr& attr) {
    if (fits) return;
    throw std::invalid_argument(std::string("the parameter ") + attr.name +
                                " does not fit the type that GetAttributeValue reads it as");
  }

  static void ReadOne(const openatc_attr& attr, size_t index, std::string& value) {
    Require(attr.kind == OPENATC_ATTR_STRING, attr);
    const openatc_string& text = static_cast<const openatc_string*>(attr.values)[index];
    value.assign(text.data, text.size);
  }
  template <typename T>
  static void ReadOne(const openatc_attr& attr, size_t index, T& value) {
    static_assert(std::is_arithmetic<T>::value, "a parameter is a number or a std::string");
    Require(attr.kind != OPENATC_ATTR_STRING && attr.kind != OPENATC_ATTR_TENSOR, attr);
    // A long double holds every value of both kinds exactly.
    const long double number =
        attr.kind == OPENATC_ATTR_FLOAT
            ? static_cast<long double>(static_cast<const float*>(attr.values)[index])
            : static_cast<long double>(static_cast<const int64_t*>(attr.values)[index]);
    Require(std::is_floating_point<T>::value ||
                (number == std::floor(number) && number >= std::numeric_limits<T>::lowest() &&
                 number <= std::numeric_limits<T>::max()),
            attr);
    value = static_cast<T>(number);
  }

  template <typename T>
  static void Read(const openatc_attr& attr, T& value) {
    Require(attr.count == 1, attr);
    ReadOne(attr, 0, value);
  }
  template <typename T>
  static void Read(const openatc_attr& attr, std::vector<T>& values) {
    values.clear();
    for (size_t i = 0; i < attr.count; ++i) {
      T value = T();
      ReadOne(attr, i, value);
      values.push_back(value);
    }
  }

  openatc_string name_ = {};
  int64_t num_args_ = 0;
  std::vector<openatc_attr> attrs_;
};

// An instance serves one node, and its calls never overlap. A result other than 0, or an
// exception, fails the load or the run.
class Layer {
 public:
  Layer() = default;
  virtual ~Layer() = default;

  virtual int32_t Init(const Attribute& /*attributes*/) { return 0; }
  // The outputs have the shapes that the model declares, and are not initialised.
  virtual int32_t Forward(const std::vector<NDArray*>& bottomBlobs, std::vector<NDArray*>& topBlobs,
                          const hbDNNInferCtrlParam* inferCtrlParam) = 0;
  virtual std::string GetType() const = 0;
  // After Init, both are checked against the node.
  virtual uint32_t GetInputCount() const { return 1; }
  virtual uint32_t GetOutputCount() const { return 1; }
};

// Runs a Layer as a kernel.
class LayerKernel final : public openatc::OpKernel {
 public:
  LayerKernel(std::unique_ptr<Layer> layer, const openatc::OpContext& c)
      : layer_(std::move(layer)), arrays_(c.num_inputs() + c.num_outputs()) {
    if (!layer_) throw std::runtime_error("the creator made no layer");
    Check("Init", layer_->Init(Attribute(c.handle())));
    CheckCount("GetInputCount", layer_->GetInputCount(), c.num_inputs());
    CheckCount("GetOutputCount", layer_->GetOutputCount(), c.num_outputs());
  }

  void Prepare(const openatc::OpContext& c) override {
    for (size_t i = 0; i < c.num_inputs(); ++i) {
      if (c.has_input(i)) arrays_[i] = Wrap(*openatc_context_input(c.handle(), i));
    }
    for (size_t i = 0; i < c.num_outputs(); ++i) {
      arrays_[c.num_inputs() + i] = Wrap(*openatc_context_output(c.handle(), i));
    }
  }

  void Run(const openatc::OpContext& c) override {
    // Forward may change the list of outputs.
    inputs_.clear();
    outputs_.clear();
    for (size_t i = 0; i < arrays_.size(); ++i) {
      (i < c.num_inputs() ? inputs_ : outputs_).push_back(&arrays_[i]);
    }
    const hbDNNInferCtrlParam control = {};
    Check("Forward", layer_->Forward(inputs_, outputs_, &control));
    // The model would go on with memory that nothing has written.
    for (size_t i = 0; i < c.num_outputs(); ++i) {
      const NDArray& given = arrays_[c.num_inputs() + i];
      const bool is_listed = i >= outputs_.size() || outputs_[i] == &given;
      if (is_listed && given.RawData() == c.output(i).raw()) continue;
      throw std::runtime_error("Forward replaced output " + std::to_string(i) +
                               ", instead of writing to its memory");
    }
  }

 private:
  static void Check(const std::string& method, int32_t result) {
    if (result != 0) throw std::runtime_error(method + " returned " + std::to_string(result));
  }
  static void CheckCount(const std::string& method, uint32_t count, size_t expected) {
    if (count == expected) return;
    throw std::runtime_error(method + " returned " + std::to_string(count) + ", and the node has " +
                             std::to_string(expected));
  }
  static NDArray Wrap(const openatc_operand& operand) {
    const int64_t size = openatc::OpTensor(operand).size();
    if (size < 0) {
      throw std::runtime_error(
          "the model does not give the shape of an output, which a layer needs; have the Python "
          "rule compute it with + - * // alone, or fix the input's sizes with --input_shape");
    }
    if (size > UINT32_MAX) throw std::runtime_error("a tensor is too large for an NDArray");
    return NDArray(operand);
  }

  std::unique_ptr<Layer> layer_;
  std::vector<NDArray> arrays_;
  std::vector<NDArray*> inputs_;
  std::vector<NDArray*> outputs_;
};

}  // namespace layer_v1
}  // namespace dnn
}  // namespace hobot

using hbDNNLayerCreator = hobot::dnn::Layer* (*)();

// Call it before a model with the layer is loaded: in the application, or in a static initialiser
// of a package's library.
inline int32_t hbDNNRegisterLayerCreator(const char* layerType, hbDNNLayerCreator layerCreator) {
  if (layerType == nullptr || layerCreator == nullptr) return HB_DNN_INVALID_ARGUMENT;
  const auto make = [layerCreator](const openatc::OpContext& c) {
    return std::unique_ptr<openatc::OpKernel>(
        new hobot::dnn::LayerKernel(std::unique_ptr<hobot::dnn::Layer>(layerCreator()), c));
  };
  const bool is_registered = openatc::OpSchema(layerType, "A Horizon layer.")
                                 .Input("x", nullptr, {}, OPENATC_DYNAMIC)
                                 .Output("y", nullptr, {}, OPENATC_DYNAMIC)
                                 .Register() &&
                             openatc::RegisterKernel(layerType, make);
  return is_registered ? HB_DNN_SUCCESS : HB_DNN_INVALID_ARGUMENT;
}
