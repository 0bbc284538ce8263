// The one interface through which the runtime runs any operator, built in or not.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/data/datum.h"
#include "register/definition/infer.h"

namespace openatc {

class DeviceStream;

// What a kernel multiplies in, which decides how fast the CPU could do it.
enum class Multiplier : uint8_t { kFloat32, kBf16, kInt8 };

// Every tensor input has a static shape here, which the operator's rule has accepted.
class PrepareContext : public OperandContext {
 public:
  PrepareContext(const Node& node, ArrayRef<Operand> operands, ArrayRef<Type> outputs, int threads)
      : OperandContext(node, operands), outputs_(outputs), threads_(threads) {}

  Dims dims(int index) const { return shape(index).ToDims(); }
  const Type& output(int index) const { return outputs_[index]; }
  Dims output_dims(int index) const { return outputs_[index].shape.ToDims(); }
  // Contents that hold for every Run until the next Prepare: those of constants, and of all inputs
  // that the shape rule asked for. Otherwise null. Do not keep the pointer.
  const Tensor* constant(int index) const { return data(index); }
  int threads() const { return threads_; }

  // Asks for aligned memory that is the kernel's during each Run, and holds nothing in between.
  void RequestScratch(size_t bytes) { scratch_bytes_ = bytes; }
  size_t scratch_bytes() const { return scratch_bytes_; }

  // For profiles: the multiply-adds that one Run really does, where they are most of its work.
  void ReportWork(double multiply_adds, Multiplier multiplier = Multiplier::kFloat32) {
    multiply_adds_ = multiply_adds;
    multiplier_ = multiplier;
  }
  double multiply_adds() const { return multiply_adds_; }
  Multiplier multiplier() const { return multiplier_; }

 private:
  ArrayRef<Type> outputs_;
  int threads_;
  size_t scratch_bytes_ = 0;
  double multiply_adds_ = 0;
  Multiplier multiplier_ = Multiplier::kFloat32;
};

// What a kernel can ask of whoever runs it.
class KernelHost {
 public:
  virtual ~KernelHost() = default;
  virtual Result<Tensor> Allocate(DType dtype, DimsRef dims) = 0;
  virtual Result<std::vector<Datum>> RunSubgraph(const Graph& graph, ArrayRef<Datum> inputs) = 0;
};

// Inputs are borrowed for the call, and are aligned only to their element size. An output whose
// shape the rule gave exists already, uninitialised; the kernel makes the others.
class RunContext {
 public:
  struct Frame {
    const Node* node;
    ArrayRef<const Datum*> inputs;  // null where absent
    ArrayRef<Datum*> outputs;
    ArrayRef<Type> output_types;
    void* scratch;
    void* state;
    ThreadPool* pool;
    KernelHost* host;
    DeviceStream* stream = nullptr;
  };
  explicit RunContext(const Frame& frame) : frame_(frame) {}

  const Node& node() const { return *frame_.node; }
  const Attributes& attrs() const { return frame_.node->attrs; }
  int num_inputs() const { return static_cast<int>(frame_.inputs.size()); }
  int num_outputs() const { return static_cast<int>(frame_.outputs.size()); }
  bool has_input(int index) const {
    return index < num_inputs() && frame_.inputs[index] != nullptr;
  }
  bool has_output(int index) const { return index < num_outputs(); }

  const Datum& input_datum(int index) const { return *frame_.inputs[index]; }
  const Tensor& input(int index) const { return frame_.inputs[index]->tensor(); }
  Tensor& output(int index) { return frame_.outputs[index]->tensor(); }
  const Type& output_type(int index) const { return frame_.output_types[index]; }
  // Null where the input or output is absent.
  template <typename T>
  const T* input(int index) const {
    return has_input(index) ? input(index).data<T>() : nullptr;
  }
  template <typename T>
  T* output(int index) {
    return has_output(index) ? output(index).data<T>() : nullptr;
  }

  // For an operator that SizesOutputs. If the output exists already, it must have these dims.
  Result<Tensor*> AllocateOutput(int index, DimsRef dims);
  // Hands over a finished value, which may be an input. It is copied if it has to be.
  Status SetOutput(int index, const Datum& value);

  template <typename T = std::byte>
  T* scratch() {
    return static_cast<T*>(frame_.scratch);
  }
  // What the operator's `make_state` made for this node in this session.
  template <typename T>
  T& state() {
    return *static_cast<T*>(frame_.state);
  }

  DeviceStream* stream() { return frame_.stream; }  // null on the CPU
  ThreadPool& pool() { return *frame_.pool; }
  void ParallelFor(int64_t count, int64_t cost, FunctionRef<void(int64_t begin, int64_t end)> job) {
    frame_.pool->ParallelFor(count, cost, job);
  }

  // Runs one of the node's subgraphs. The results stay valid.
  Result<std::vector<Datum>> RunSubgraph(int index, ArrayRef<Datum> inputs);

 private:
  Frame frame_;
};

// An instance serves one node at one set of input shapes, in one session: Prepare comes once, and
// calls never overlap. None is called when the operator is pure and all its outputs are empty.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual Status Prepare(PrepareContext& /*context*/) { return OkStatus(); }
  virtual Status Run(RunContext& context) = 0;
  // Returns whether Prepare may now come again, for the same node and other shapes. That spares a
  // stream a new instance at each step, where a shape follows its length.
  virtual bool Unprepare() { return false; }
};

}  // namespace openatc
