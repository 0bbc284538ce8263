// All that an ITEX kernel needs. It is inline over openatc/kernel.h, and C++11.
#pragma once

#include <cmath>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "itex/core/utils/env_var.h"
#include "itex/core/utils/op_kernel_context.h"
#include "itex/core/utils/op_requires.h"
#include "itex/core/utils/register_types.h"
#include "itex/core/utils/str_util.h"

namespace itex {

// An instance serves one node in one session, so calls of Compute never overlap.
class OpKernel {
 public:
  explicit OpKernel(OpKernelConstruction* context)
      : name_(context->OpName()), type_(openatc_context_op_name(context->node().handle())) {}
  virtual ~OpKernel() = default;

  virtual void Compute(OpKernelContext* context) = 0;
  // Only TensorFlow's scheduler asks.
  virtual bool IsExpensive() { return true; }

  const std::string& name() const { return name_; }
  const std::string& type() const { return type_; }
  const std::string& type_string() const { return type_; }

 private:
  std::string name_;
  std::string type_;
};

namespace internal {

template <typename Kernel>
class Adapter final : public openatc::OpKernel {
 public:
  Adapter(const openatc::OpContext& c, std::vector<std::string> host_ports)
      : host_ports_(std::move(host_ports)) {
    OpKernelConstruction context(c);
    kernel_.reset(new Kernel(&context));
    ThrowIfFailed(context);
  }

  void Run(const openatc::OpContext& c) override {
    OpKernelContext context(c, host_ports_);
    kernel_->Compute(&context);
    context.FinishOutputs();
    ThrowIfFailed(context);
  }

 private:
  static void ThrowIfFailed(const Context& context) {
    if (!context.status().ok()) throw std::runtime_error(context.status().error_message());
  }

  std::vector<std::string> host_ports_;
  std::unique_ptr<itex::OpKernel> kernel_;
};

}  // namespace internal

namespace register_kernel {

// Which nodes a kernel serves. Names are borrowed until it is registered.
class Name {
 public:
  explicit Name(const char* op_name) : op_name_(op_name) {}

  Name& Device(const char* device) {
    options_.Device(device);
    return *this;
  }
  template <typename T>
  Name& TypeConstraint(const char* attr) {
    return TypeConstraint(attr, DataTypeToEnum<T>::v());
  }
  Name& TypeConstraint(const char* attr, DataType type) {
    const openatc_dtype dtype = internal::Describe(type).dtype;
    can_serve_ = can_serve_ && dtype != OPENATC_UNDEFINED;
    options_.Types(attr, {dtype});
    return *this;
  }
  Name& HostMemory(const char* port) {
    options_.HostPort(port);
    host_ports_.emplace_back(port);
    return *this;
  }

  template <typename Kernel>
  bool Register() const {
    if (!can_serve_) return false;
    const std::vector<std::string>& host_ports = host_ports_;
    const auto create = [host_ports](const openatc::OpContext& c) {
      return std::unique_ptr<openatc::OpKernel>(new internal::Adapter<Kernel>(c, host_ports));
    };
    return openatc::RegisterKernel(op_name_, create, options_);
  }

 private:
  const char* op_name_;
  bool can_serve_ = true;  // false for a type that no tensor of a model has
  openatc::KernelOptions options_;
  std::vector<std::string> host_ports_;
};

}  // namespace register_kernel
}  // namespace itex

// It brings its own semicolon, since the TF_CALL macros put none between their calls.
#define REGISTER_KERNEL_BUILDER(builder, ...) \
  OPENATC_REGISTRAR(bool) = ::itex::register_kernel::builder.Register<__VA_ARGS__>();
