// Declares, implements and lists operators, from C++11 or later. All of it is inline over
// kernel_c.h, which states the contract. Code fails by throwing, and the exception's text becomes
// the error: it is caught here, on the plugin's side.
#pragma once

#include <cstring>
#include <functional>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "openatc/kernel_c.h"
#include "openatc/model.h"

namespace openatc {
inline namespace kernel_v1 {

// An input or output of a node. It is valid until the callback returns.
class OpTensor {
 public:
  explicit OpTensor(const openatc_operand& operand) : operand_(&operand) {}

  openatc_dtype dtype() const { return operand_->dtype; }
  int rank() const { return operand_->rank; }
  std::vector<int64_t> dims() const {
    return std::vector<int64_t>(operand_->dims, operand_->dims + (rank() < 0 ? 0 : rank()));
  }
  // The number of elements, or -1 while a dim is not known.
  int64_t size() const {
    int64_t count = rank() < 0 ? -1 : 1;
    for (int axis = 0; axis < rank(); ++axis) {
      if (operand_->dims[axis] < 0) return -1;
      count *= operand_->dims[axis];
    }
    return count;
  }
  template <typename T>
  T* data() const {
    if (ElementTypeOf(static_cast<const T*>(nullptr)) != dtype() || operand_->data == nullptr) {
      throw std::invalid_argument("a tensor was read as another type, or before it had data");
    }
    return static_cast<T*>(operand_->data);
  }
  // An element of an input of strings.
  std::string string(int64_t element) const {
    if (dtype() != OPENATC_STRING || element < 0 ||
        static_cast<size_t>(element) >= bytes() / sizeof(openatc_string)) {
      throw std::out_of_range("a tensor has no string " + std::to_string(element));
    }
    const openatc_string& text = static_cast<const openatc_string*>(raw())[element];
    return std::string(text.data, text.size);
  }
  // Untyped, as for a cl_mem.
  void* raw() const { return operand_->data; }
  size_t bytes() const { return operand_->bytes; }

 private:
  const openatc_operand* operand_;
};

class OpContext {
 public:
  explicit OpContext(openatc_context* handle) : handle_(handle) {}
  openatc_context* handle() const { return handle_; }

  size_t num_inputs() const { return openatc_context_num_inputs(handle_); }
  size_t num_outputs() const { return openatc_context_num_outputs(handle_); }
  bool has_input(size_t index) const { return openatc_context_input(handle_, index) != nullptr; }
  OpTensor input(size_t index) const {
    return Present(openatc_context_input(handle_, index), "input", index);
  }
  OpTensor output(size_t index) const {
    return Present(openatc_context_output(handle_, index), "output", index);
  }
  // The index of a port's first value, and the index past its last.
  std::pair<size_t, size_t> input_range(const char* port) const {
    size_t first = 0;
    const size_t count = openatc_context_input_range(handle_, port, &first);
    return {first, first + count};
  }
  std::pair<size_t, size_t> output_range(const char* port) const {
    size_t first = 0;
    const size_t count = openatc_context_output_range(handle_, port, &first);
    return {first, first + count};
  }
  // In a rule. Null while they are not known.
  template <typename T>
  const T* input_values(size_t index) const {
    if (ElementTypeOf(static_cast<const T*>(nullptr)) != input(index).dtype()) {
      throw std::invalid_argument("an input's values were read as another type");
    }
    return static_cast<const T*>(openatc_context_input_values(handle_, index));
  }
  OpTensor SetOutput(size_t index, const std::vector<int64_t>& dims,
                     openatc_dtype dtype = OPENATC_UNDEFINED) const {
    return OpTensor(
        *Made(openatc_context_set_output(handle_, index, dtype, dims.size(), dims.data())));
  }
  void SetOutputType(size_t index, openatc_dtype dtype) const {
    Check(openatc_context_set_output_type(handle_, index, dtype));
  }
  void SetString(size_t index, size_t element, const std::string& text) const {
    Check(openatc_context_set_string(handle_, index, element, text.data(), text.size()));
  }

  int64_t Int(const char* name) const { return One<int64_t>(name, OPENATC_ATTR_INT); }
  float Float(const char* name) const { return One<float>(name, OPENATC_ATTR_FLOAT); }
  bool Bool(const char* name) const { return One<int64_t>(name, OPENATC_ATTR_BOOL) != 0; }
  std::string String(const char* name) const {
    const openatc_string text = One<openatc_string>(name, OPENATC_ATTR_STRING);
    return std::string(text.data, text.size);
  }
  openatc_dtype DType(const char* name) const {
    return static_cast<openatc_dtype>(One<int64_t>(name, OPENATC_ATTR_DTYPE));
  }
  std::vector<int64_t> Ints(const char* name) const { return All<int64_t>(name, OPENATC_ATTR_INT); }
  std::vector<float> Floats(const char* name) const { return All<float>(name, OPENATC_ATTR_FLOAT); }

  template <typename T>
  T* Scratch(size_t count) const {
    const size_t bytes = count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T);
    return static_cast<T*>(Made(openatc_context_scratch(handle_, bytes)));
  }

  // In the compile callback.
  void Store(const std::string& bytes) const {
    Check(openatc_context_store(handle_, bytes.data(), bytes.size()));
  }
  std::string stored() const {
    size_t size = 0;
    const void* data = openatc_context_stored(handle_, &size);
    return data == nullptr ? std::string() : std::string(static_cast<const char*>(data), size);
  }

  const char* device_name() const { return openatc_context_device(handle_); }
  const openatc_device& OpenDevice() const { return *Made(openatc_open_device(device_name())); }
  // Stream is cudaStream_t or cl_command_queue.
  template <typename Stream>
  Stream stream() const {
    return static_cast<Stream>(openatc_context_stream(handle_));
  }
  void* DeviceScratch(size_t bytes) const {
    return Made(openatc_context_device_scratch(handle_, bytes));
  }
  void Copy(openatc_copy_kind kind, void* to, const void* from, size_t bytes, size_t to_offset = 0,
            size_t from_offset = 0) const {
    Check(openatc_context_copy(handle_, kind, to, to_offset, from, from_offset, bytes));
  }
  void Synchronize() const { Check(openatc_context_synchronize(handle_)); }

  int threads() const { return openatc_context_threads(handle_); }
  // Calls `job(begin, end)`.
  template <typename Job>
  void ParallelFor(int64_t count, int64_t cost, const Job& job) const {
    using Loop = std::pair<const OpContext*, const Job*>;
    Loop loop(this, &job);
    const auto run = [](void* user, int64_t begin, int64_t end) {
      const Loop& running = *static_cast<Loop*>(user);
      running.first->Guard([&] { (*running.second)(begin, end); });
    };
    Check(openatc_context_parallel_for(handle_, count, cost, run, &loop));
  }

  // Runs `body`, and turns an exception into the failure of the callback.
  template <typename Body>
  int Guard(const Body& body) const {
    try {
      body();
      return 0;
    } catch (const Reported&) {
      return 1;
    } catch (const std::exception& exception) {
      return openatc_context_fail(handle_, exception.what());
    } catch (...) {
      return openatc_context_fail(handle_, "it threw an exception");
    }
  }

 private:
  struct Reported {};  // the library has the reason already

  static void Check(int result) {
    if (result != 0) throw Reported();
  }
  template <typename T>
  static T* Made(T* result) {
    if (result == nullptr) throw Reported();
    return result;
  }
  static OpTensor Present(const openatc_operand* operand, const std::string& side, size_t index) {
    if (operand != nullptr) return OpTensor(*operand);
    throw std::out_of_range("the node has no " + side + " " + std::to_string(index));
  }
  const openatc_attr& Find(const char* name, openatc_attr_kind kind, bool is_list) const {
    size_t count = 0;
    const openatc_attr* attrs = openatc_context_attrs(handle_, &count);
    for (const openatc_attr* attr = attrs; attr != attrs + count; ++attr) {
      if (std::strcmp(attr->name, name) != 0) continue;
      if (attr->kind == kind && (attr->is_list != 0) == is_list) return *attr;
      throw std::invalid_argument(std::string("the attribute ") + name + " has another type");
    }
    throw std::out_of_range(std::string("the node has no attribute ") + name);
  }
  template <typename T>
  T One(const char* name, openatc_attr_kind kind) const {
    return *static_cast<const T*>(Find(name, kind, false).values);
  }
  template <typename T>
  std::vector<T> All(const char* name, openatc_attr_kind kind) const {
    const openatc_attr& attr = Find(name, kind, true);
    const T* values = static_cast<const T*>(attr.values);
    return std::vector<T>(values, values + attr.count);
  }

  openatc_context* handle_;
};

// An instance is the state of one node in one session.
class OpKernel {
 public:
  virtual ~OpKernel() = default;
  virtual void Prepare(const OpContext& /*context*/) {}
  virtual void Run(const OpContext& context) = 0;
};

using OpKernelFactory = std::function<std::unique_ptr<OpKernel>(const OpContext&)>;

using OpCallback = std::function<void(const OpContext&)>;

inline uint64_t MaskOf(std::initializer_list<openatc_dtype> types) {
  uint64_t mask = 0;
  for (const openatc_dtype type : types) mask |= uint64_t{1} << type;
  return mask;
}

// Which nodes a kernel serves: by default, those on the CPU, of any type. Names are borrowed until
// RegisterKernel.
class KernelOptions {
 public:
  KernelOptions& Device(const char* name) {
    device_ = name;
    return *this;
  }
  // `name` is that of a type symbol, a port, or a dtype attribute.
  KernelOptions& Types(const char* name, std::initializer_list<openatc_dtype> types) {
    constraints_.push_back({name, MaskOf(types)});
    return *this;
  }
  KernelOptions& HostPort(const char* name) {
    host_ports_.push_back(name);
    return *this;
  }
  KernelOptions& Compile(OpCallback compile) {
    compile_ = std::move(compile);
    return *this;
  }

 private:
  friend bool RegisterKernel(const char* op_name, OpKernelFactory factory,
                             const KernelOptions& options);

  const char* device_ = nullptr;
  std::vector<openatc_type_constraint> constraints_;
  std::vector<const char*> host_ports_;
  OpCallback compile_;
};

inline bool RegisterKernel(const char* op_name, OpKernelFactory factory,
                           const KernelOptions& options) {
  using Callbacks = std::pair<OpKernelFactory, OpCallback>;
  openatc_kernel kernel = {};
  kernel.struct_size = sizeof(kernel);
  kernel.user = new Callbacks(std::move(factory), options.compile_);  // registrations last
  kernel.device = options.device_;
  kernel.constraints = options.constraints_.data();
  kernel.num_constraints = options.constraints_.size();
  kernel.host_ports = options.host_ports_.data();
  kernel.num_host_ports = options.host_ports_.size();
  if (options.compile_) {
    kernel.compile = [](openatc_context* handle, void* user) {
      const OpContext c(handle);
      return c.Guard([&] { static_cast<Callbacks*>(user)->second(c); });
    };
  }
  kernel.create = [](openatc_context* handle, void* user, void** state) {
    const OpContext c(handle);
    return c.Guard([&] {
      *state = static_cast<Callbacks*>(user)->first(c).release();
      if (*state == nullptr) throw std::runtime_error("the factory made no kernel");
    });
  };
  kernel.destroy = [](void* state) { delete static_cast<OpKernel*>(state); };
  kernel.prepare = [](openatc_context* handle, void* state) {
    const OpContext c(handle);
    return c.Guard([&] { static_cast<OpKernel*>(state)->Prepare(c); });
  };
  kernel.run = [](openatc_context* handle, void* state) {
    const OpContext c(handle);
    return c.Guard([&] { static_cast<OpKernel*>(state)->Run(c); });
  };
  const bool is_registered = openatc_register_kernel(op_name, &kernel) == 0;
  if (!is_registered) delete static_cast<Callbacks*>(kernel.user);
  return is_registered;
}

inline bool RegisterKernel(const char* op_name, OpKernelFactory factory) {
  return RegisterKernel(op_name, std::move(factory), KernelOptions());
}

// K derives from OpKernel, and is constructed from a const OpContext&.
template <typename K>
bool RegisterKernel(const char* op_name, const KernelOptions& options = KernelOptions()) {
  return RegisterKernel(
      op_name, [](const OpContext& c) { return std::unique_ptr<OpKernel>(new K(c)); }, options);
}

// Names and texts are borrowed until Register.
class OpSchema {
 public:
  using Types = std::initializer_list<openatc_dtype>;
  using Rule = OpCallback;

  explicit OpSchema(const char* name, const char* doc = "") : name_(name), doc_(doc) {}

  OpSchema& Input(const char* name, const char* symbol = nullptr, Types types = {},
                  openatc_arity arity = OPENATC_REQUIRED, const char* count = nullptr) {
    inputs_.push_back({name, arity, symbol, MaskOf(types), count});
    return *this;
  }
  OpSchema& Output(const char* name, const char* symbol = nullptr, Types types = {},
                   openatc_arity arity = OPENATC_REQUIRED, const char* count = nullptr) {
    outputs_.push_back({name, arity, symbol, MaskOf(types), count});
    return *this;
  }

  OpSchema& RequiredAttr(const char* name, openatc_attr_kind kind, bool is_list = false) {
    attrs_.push_back({name, kind, is_list, true, 0, nullptr});
    return *this;
  }
  // Attributes with defaults.
  OpSchema& Int(const char* name, int64_t value) {
    return Attr<int64_t>(name, OPENATC_ATTR_INT, false, {value});
  }
  OpSchema& Float(const char* name, float value) {
    return Attr<float>(name, OPENATC_ATTR_FLOAT, false, {value});
  }
  OpSchema& Bool(const char* name, bool value) {
    return Attr<int64_t>(name, OPENATC_ATTR_BOOL, false, {value});
  }
  OpSchema& String(const char* name, const char* value) {
    const openatc_string text = {value, std::strlen(value)};
    return Attr<openatc_string>(name, OPENATC_ATTR_STRING, false, {text});
  }
  OpSchema& DType(const char* name, openatc_dtype value) {
    return Attr<int64_t>(name, OPENATC_ATTR_DTYPE, false, {value});
  }
  OpSchema& Ints(const char* name, std::vector<int64_t> values) {
    return Attr(name, OPENATC_ATTR_INT, true, std::move(values));
  }
  OpSchema& Floats(const char* name, std::vector<float> values) {
    return Attr(name, OPENATC_ATTR_FLOAT, true, std::move(values));
  }

  OpSchema& Infer(Rule rule) {
    rule_ = std::move(rule);
    return *this;
  }

  OpSchema& Flag(openatc_schema_flag flag) {
    flags_ |= flag;
    return *this;
  }

  bool Register() const {
    openatc_schema schema = {sizeof(openatc_schema),
                             name_,
                             doc_,
                             inputs_.data(),
                             inputs_.size(),
                             outputs_.data(),
                             outputs_.size(),
                             attrs_.data(),
                             attrs_.size(),
                             nullptr,
                             nullptr,
                             flags_};
    if (rule_) {
      schema.user = new Rule(rule_);  // registrations last
      schema.infer = [](openatc_context* handle, void* user) {
        const OpContext c(handle);
        return c.Guard([&] { (*static_cast<Rule*>(user))(c); });
      };
    }
    const bool is_registered = openatc_register_schema(&schema) == 0;
    if (!is_registered) delete static_cast<Rule*>(schema.user);
    return is_registered;
  }

 private:
  template <typename T>
  OpSchema& Attr(const char* name, openatc_attr_kind kind, bool is_list, std::vector<T> values) {
    const auto kept = std::make_shared<std::vector<T>>(std::move(values));
    defaults_.push_back(kept);
    attrs_.push_back({name, kind, is_list, false, kept->size(), kept->data()});
    return *this;
  }

  const char* name_;
  const char* doc_;
  std::vector<openatc_schema_port> inputs_;
  std::vector<openatc_schema_port> outputs_;
  std::vector<openatc_attr> attrs_;
  std::vector<std::shared_ptr<void>> defaults_;
  Rule rule_;
  uint64_t flags_ = 0;
};

// Each entry keeps the whole list alive.
inline std::vector<std::shared_ptr<const openatc_operator>> ListOperators() {
  const std::shared_ptr<openatc_operator_list> list(openatc_list_operators(),
                                                    openatc_operator_list_free);
  if (!list) throw std::runtime_error("the operators could not be listed");
  std::vector<std::shared_ptr<const openatc_operator>> operators;
  while (const openatc_operator* next = openatc_operator_list_at(list.get(), operators.size())) {
    operators.emplace_back(list, next);
  }
  return operators;
}

}  // namespace kernel_v1
}  // namespace openatc
