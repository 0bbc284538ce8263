// What a kernel's constructor sees. Kernels include op_kernel.h.
#pragma once

#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "itex/core/utils/mutex.h"
#include "itex/core/utils/tensor_shape.h"
#include "openatc/kernel.h"

namespace itex {
namespace internal {

// What the two contexts share.
class Context {
 public:
  explicit Context(const openatc::OpContext& node) : node_(node) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  int num_inputs() const { return static_cast<int>(node_.num_inputs()); }
  int num_outputs() const { return static_cast<int>(node_.num_outputs()); }

  // The first failure counts, and fails the node when the kernel returns.
  const Status& status() const { return status_; }
  void SetStatus(const Status& status) {
    const mutex_lock lock(status_mutex_);  // a parallel job may fail too
    status_.Update(status);
  }
  void CtxFailure(const Status& status) { SetStatus(status); }
  void CtxFailure(const char* file, int line, const Status& status) {
    SetStatus(Status(status.code(), (LogLine("", file, line) << status).str()));
  }
  void CtxFailureWithWarning(const Status& status) { SetStatus(status); }
  void CtxFailureWithWarning(const char* file, int line, const Status& status) {
    CtxFailure(file, line, status);
  }

  // The context of OpenATC's own kernel API. ITEX has no such call.
  const openatc::OpContext& node() const { return node_; }

 private:
  openatc::OpContext node_;
  Status status_;
  mutex status_mutex_;
};

}  // namespace internal

class OpKernelConstruction : public internal::Context {
 public:
  using Context::Context;

  std::string OpName() const { return openatc_context_node_name(node().handle()); }
  DataType input_type(int index) const {
    return internal::TypeNumbered(node().input(static_cast<size_t>(index)).dtype());
  }
  DataType output_type(int index) const {
    return internal::TypeNumbered(node().output(static_cast<size_t>(index)).dtype());
  }

  bool HasAttr(const std::string& name) const {
    return Find(name) != nullptr || SymbolType(name) != OPENATC_UNDEFINED;
  }

  // T is an integer, float, bool, std::string, DataType, a std::vector of one, or TensorShape.
  template <typename T>
  Status GetAttr(const std::string& name, T* result) const {
    const int64_t type = SymbolType(name);
    const openatc_attr from_ports = {"", OPENATC_ATTR_DTYPE, 0, 0, 1, &type};
    const openatc_attr* attr = type != OPENATC_UNDEFINED ? &from_ports : Find(name);
    if (attr == nullptr) return NoSuchAttr(name);
    if (Read(*attr, result)) return Status::OK();
    return errors::InvalidArgument("the attribute \"", name,
                                   "\" does not fit the type that the kernel reads it as");
  }

 private:
  openatc_dtype SymbolType(const std::string& name) const {
    return openatc_context_symbol_type(node().handle(), name.c_str());
  }
  const openatc_attr* Find(const std::string& name) const {
    size_t count = 0;
    const openatc_attr* attrs = openatc_context_attrs(node().handle(), &count);
    for (size_t i = 0; i < count; ++i) {
      if (name == attrs[i].name) return &attrs[i];
    }
    return nullptr;
  }
  Status NoSuchAttr(const std::string& name) const {
    size_t count = 0;
    const openatc_attr* attrs = openatc_context_attrs(node().handle(), &count);
    std::string known;
    for (size_t i = 0; i < count; ++i) known += strings::StrCat(i > 0 ? ", " : "", attrs[i].name);
    return errors::NotFound("the node has no attribute \"", name, "\"; it has ",
                            known.empty() ? "none" : known);
  }

  template <typename T>
  static bool Read(const openatc_attr& attr, T* result) {
    return attr.is_list == 0 && ReadAt(attr, 0, result);
  }
  template <typename T>
  static bool Read(const openatc_attr& attr, std::vector<T>* result) {
    std::vector<T> values;
    for (size_t i = 0; i < attr.count; ++i) {
      T value = T();
      if (!ReadAt(attr, i, &value)) return false;
      values.push_back(value);
    }
    if (attr.is_list != 0) result->swap(values);
    return attr.is_list != 0;
  }
  static bool Read(const openatc_attr& attr, TensorShape* result) {
    std::vector<int64_t> sizes;
    return Read(attr, &sizes) && TensorShapeUtils::MakeShape(sizes, result).ok();
  }

  template <typename Stored>
  static const Stored& At(const openatc_attr& attr, size_t index) {
    return static_cast<const Stored*>(attr.values)[index];
  }
  template <typename T, typename = typename std::enable_if<std::is_integral<T>::value>::type>
  static bool ReadAt(const openatc_attr& attr, size_t index, T* result) {
    if (attr.kind != (std::is_same<T, bool>::value ? OPENATC_ATTR_BOOL : OPENATC_ATTR_INT)) {
      return false;
    }
    *result = static_cast<T>(At<int64_t>(attr, index));
    return std::is_same<T, bool>::value ||
           static_cast<int64_t>(*result) == At<int64_t>(attr, index);
  }
  static bool ReadAt(const openatc_attr& attr, size_t index, float* result) {
    if (attr.kind == OPENATC_ATTR_FLOAT) *result = At<float>(attr, index);
    return attr.kind == OPENATC_ATTR_FLOAT;
  }
  static bool ReadAt(const openatc_attr& attr, size_t index, DataType* result) {
    if (attr.kind == OPENATC_ATTR_DTYPE) *result = internal::TypeNumbered(At<int64_t>(attr, index));
    return attr.kind == OPENATC_ATTR_DTYPE;
  }
  static bool ReadAt(const openatc_attr& attr, size_t index, std::string* result) {
    if (attr.kind != OPENATC_ATTR_STRING) return false;
    result->assign(At<openatc_string>(attr, index).data, At<openatc_string>(attr, index).size);
    return true;
  }
};

}  // namespace itex
