#include "plugin/ge/execution.h"

#include <cstring>

#include "exe_graph/runtime/eager_op_execution_context.h"
#include "graph/data/allocator.h"
#include "openatc/launch_c.h"
#include "plugin/ge/convert.h"
#include "register/definition/plugin_address.h"

namespace openatc {

void Execution::Begin(RunContext& run) {
  run_ = &run;
  stream_ = run.stream();
  if (planned_outputs_.empty()) planned_outputs_ = outputs;
  made_.resize(outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = run.input(slots[i]);
    inputs[i].SetData(AddressOf(input), input.bytes());
  }
  for (int i = 0; i < outputs.size(); ++i) {
    outputs[i] = planned_outputs_[i];
    if (IsPlanned(i)) outputs[i].SetData(AddressOf(run.output(i)), run.output(i).bytes());
  }
}

Result<std::shared_ptr<void>> Execution::Allocate(size_t bytes) {
  if (stream_ != nullptr) return stream_->buffers().Borrow(bytes);
  ASSIGN_OR_RETURN(std::shared_ptr<void> memory, AllocateBytes(bytes));
  ClearForPlugin(memory.get(), bytes);
  return memory;
}

Result<gert::Tensor*> Execution::MallocOutput(size_t index, const gert::Shape& shape,
                                              ge::DataType type, size_t min_bytes) {
  if (index >= outputs.size()) return Invalid("the node has no output {}", index);
  const int output = static_cast<int>(index);
  const Type& expected = run_->output_type(output);
  ASSIGN_OR_RETURN(const DType dtype, FromGe(type));
  ASSIGN_OR_RETURN(const Dims dims, FromGert(shape));
  ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, dims));
  if (dtype != expected.dtype || ProvablyDiffer(expected.shape, Shape(dims))) {
    return Invalid("output {} was asked for as {}{}, where the operator's rules gave {}", index,
                   dtype, ToString(dims), expected);
  }
  Made& made = made_[index];
  const size_t capacity = std::max(bytes, min_bytes);
  const bool fits_plan = IsPlanned(output) && capacity == bytes && !made.buffer;
  if (!fits_plan && (!made.buffer || made.capacity < capacity)) {
    if (made.buffer) workspaces_.push_back(std::move(made.buffer));
    ASSIGN_OR_RETURN(made.buffer, Allocate(capacity));
  }
  made.exists = true;
  made.capacity = capacity;
  made.shape = shape;
  outputs[index].GetShape() = {shape, shape};
  outputs[index].SetData(fits_plan ? AddressOf(run_->output(output)) : made.buffer.get(), capacity);
  return &outputs[index];
}

// The input may be a constant, or have other readers, so the plugin gets a copy under both names.
Result<gert::Tensor*> Execution::ShareInput(size_t output, size_t input) {
  if (input >= inputs.size()) return Invalid("the node has no input {}", input);
  gert::Tensor& source = inputs[input];
  gert::Shape shape = source.GetOriginShape();
  if (output < outputs.size() && planned_outputs_[output].GetShapeSize() == shape.GetShapeSize()) {
    shape = planned_outputs_[output].GetOriginShape();
  }
  ASSIGN_OR_RETURN(gert::Tensor* const target,
                   MallocOutput(output, shape, source.GetDataType(), 0));
  if (stream_ == nullptr) {
    std::memmove(target->GetAddr(), source.GetAddr(), source.GetSize());
  } else if (!residence.IsInputOnDevice(slots[input])) {
    return Invalid("input {} is in the host's memory, since the shape rule reads it", input);
  } else if (target->GetAddr() != source.GetAddr()) {
    RETURN_IF_ERROR(stream_->Copy(OPENATC_DEVICE_TO_DEVICE, {target->GetAddr()}, {source.GetAddr()},
                                  source.GetSize()));
  }
  source.SetData(target->GetAddr(), source.GetSize());
  return target;
}

Result<void*> Execution::MallocWorkspace(size_t bytes) {
  ASSIGN_OR_RETURN(workspaces_.emplace_back(), Allocate(bytes));
  return workspaces_.back().get();
}

Status Execution::HandOver(int output) {
  const Made& made = made_[output];
  if (!made.exists) {
    if (IsPlanned(output) && (has_shown_outputs || run_->output(output).size() == 0)) return {};
    return Invalid("did not make output {} with MallocOutputTensor", output);
  }
  // Either shape may have been changed since.
  const gert::Tensor& view = outputs[output];
  const gert::Shape& shape =
      view.GetOriginShape() != made.shape ? view.GetOriginShape() : view.GetStorageShape();
  if (!made.buffer && shape == made.shape) return OkStatus();
  const Type& type = run_->output_type(output);
  ASSIGN_OR_RETURN(const Dims dims, FromGert(shape));
  const Result<size_t> bytes = ByteSize(type.dtype, dims);
  if (!bytes.ok() || *bytes > made.capacity || ProvablyDiffer(type.shape, Shape(dims))) {
    return Invalid("changed output {} to the shape {}, which does not fit {} or its {} bytes",
                   output, ToString(dims), type, made.capacity);
  }
  if (stream_ != nullptr && IsPlanned(output)) {
    return stream_->Copy(OPENATC_DEVICE_TO_DEVICE, {run_->output(output).raw()},
                         {made.buffer.get()}, *bytes);
  }
  return run_->SetOutput(output, Tensor::View(type.dtype, dims, made.buffer.get(), made.buffer));
}

Status Execution::Finish(const PluginCallback& callback, const Status& executed) {
  Status status = executed;
  for (int i = 0; i < made_.size(); ++i) {
    if (status.ok()) {
      if (const Status fault = HandOver(i); !fault.ok())
        status = PluginFault(callback, fault.cause());
    }
    made_[i].exists = false;
    made_[i].buffer = nullptr;
  }
  workspaces_.clear();
  return status;
}

}  // namespace openatc

namespace gert {
namespace {

openatc::Execution& Running(openatc::GeCall& call) {
  return static_cast<openatc::Execution&>(call);
}

template <typename T>
T* OrNull(const openatc::Result<T*>& result) {
  if (result.ok()) return *result;
  openatc::ExplainToCaller(result.status().cause());
  return nullptr;
}

}  // namespace

Tensor* EagerOpExecutionContext::MallocOutputTensor(size_t index, const StorageShape& shape,
                                                    const StorageFormat& /*format*/,
                                                    ge::DataType type, size_t tensor_size) {
  // Plugins often fill in only one of the two.
  const Shape& given =
      shape.GetStorageShape().IsScalar() ? shape.GetOriginShape() : shape.GetStorageShape();
  return OrNull(Running(call()).MallocOutput(index, Shape(given), type, tensor_size));
}

Tensor* EagerOpExecutionContext::MakeOutputRefInput(size_t output_index, size_t input_index) {
  return OrNull(Running(call()).ShareInput(output_index, input_index));
}

void* EagerOpExecutionContext::MallocWorkSpace(size_t size) {
  return OrNull(Running(call()).MallocWorkspace(size));
}

void* EagerOpExecutionContext::GetStream() const {
  const openatc::DeviceStream* stream = Running(call()).stream();
  return stream == nullptr ? openatc_host_stream() : stream->queue();
}

int32_t EagerOpExecutionContext::GetThreadNum() const { return Running(call()).pool().size(); }

ge::graphStatus EagerOpExecutionContext::RunRanges(int64_t count, int64_t cost, void* state,
                                                   void (*job)(void*, int64_t, int64_t)) {
  if (count <= 0) return ge::GRAPH_SUCCESS;
  openatc::JobGuard guard;
  Running(call()).pool().ParallelFor(count, std::max<int64_t>(cost, 1), [&](int64_t a, int64_t b) {
    guard.Run([&] { job(state, a, b); });
  });
  return guard.Finish() ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

}  // namespace gert
