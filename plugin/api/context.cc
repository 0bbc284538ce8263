#include "plugin/api/context.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "graph/data/allocator.h"
#include "plugin/origin_attr.h"
#include "plugin/plugin_activity.h"
#include "register/definition/node_form.h"
#include "register/definition/plugin_address.h"

namespace openatc {
namespace {

// The body of a C function: a failure or an exception fails the callback, and gives null.
template <typename T>
T* OrFail(openatc_context& context, FunctionRef<Result<T*>()> body) noexcept {
  try {
    const Result<T*> result = body();
    if (result.ok()) return *result;
    context.Fail(result.status().cause());
  } catch (const std::exception& exception) {
    context.Fail(exception.what());
  }
  return nullptr;
}

Status DeclareOutput(openatc_context& context, int index, DType dtype, DimsRef dims) {
  InferContext& rule = *context.rule;
  // A plugin's arithmetic on -1 means nothing, so with a free dim only the rank is believed.
  Shape shape = Shape::OfRank(static_cast<int>(dims.size()));
  const bool has_free_dims = llvm::any_of(context.inputs, [](const OperandView& view) {
    const openatc_operand* input = view.get();
    return input != nullptr &&
           (input->rank < 0 || llvm::is_contained(DimsRef(input->dims, input->rank), -1));
  });
  for (int axis = 0; !has_free_dims && axis < shape.rank(); ++axis) {
    if (dims[axis] != -1) shape.Set(axis, dims[axis]);
  }
  if (dtype != DType::kUndefined) rule.output(index).dtype = dtype;
  RETURN_IF_ERROR(context.CheckTaken(rule.output(index)));
  RETURN_IF_ERROR(rule.SetShape(index, std::move(shape)));
  context.outputs[index].Describe(&rule.output(index));
  return OkStatus();
}

Status MakeOutput(openatc_context& context, int index, DType dtype, DimsRef dims) {
  const Type& expected = context.run->output_type(index);
  if (dtype != DType::kUndefined && dtype != expected.dtype) {
    return Invalid("output {} came out as {}{}, where its rule gave {}", index, dtype,
                   ToString(dims), expected);
  }
  RETURN_IF_ERROR(ByteSize(expected.dtype, dims).status());
  if (context.residence.IsOutputOnDevice(index) && !expected.shape.is_static()) {
    Tensor& output = context.run->output(index);
    if (!output.defined() || output.dims() != dims) {
      const std::lock_guard lock(context.stream_mutex);
      ASSIGN_OR_RETURN(output, context.stream->buffers().Allocate(expected.dtype, dims));
    }
  }
  ASSIGN_OR_RETURN(const Tensor* const tensor, context.run->AllocateOutput(index, dims));
  if (!expected.shape.is_static()) {
    const Type made = Type::Of(*tensor);
    context.outputs[index].Describe(&made);
    context.outputs[index].SetOutputData(*tensor);
  }
  return OkStatus();
}

}  // namespace

void OperandView::Describe(const Type* type) {
  is_present_ = type != nullptr;
  if (!is_present_) return;
  dims_.clear();
  for (const Dim dim : type->shape) dims_.push_back(dim.is_constant() ? dim.value() : -1);
  view_ = {static_cast<openatc_dtype>(type->dtype), type->shape.rank(), dims_.data()};
}

void OperandView::SetMaxDims(Dims max_dims) {
  max_dims_ = std::move(max_dims);
  view_.max_dims = max_dims_.data();
}

void OperandView::SetData(const Tensor& tensor) {
  view_.data = AddressOf(tensor);
  view_.bytes = tensor.bytes();
  if (tensor.dtype() != DType::kString || tensor.size() == 0) return;
  strings_.clear();
  for (const std::string_view text : ArrayRef(tensor.raw<std::string_view>(), tensor.size())) {
    strings_.push_back({text.empty() ? "" : text.data(), text.size()});
  }
  view_.data = strings_.data();
  view_.bytes = strings_.size() * sizeof(openatc_string);
}

void OperandView::SetOutputData(const Tensor& tensor) {
  const bool is_hidden = tensor.dtype() == DType::kString;
  view_.data = AddressOf(is_hidden ? Tensor() : tensor);
  view_.bytes = is_hidden ? 0 : tensor.bytes();
}

}  // namespace openatc

using openatc::Invalid;
using openatc::OrFail;
using openatc::Result;
using openatc::Status;

openatc_context::openatc_context(const openatc::Node& node, const std::string& library,
                                 openatc::AttrViews attrs)
    : node(node),
      library(library),
      attrs(std::move(attrs)),
      inputs(node.num_inputs()),
      outputs(node.num_outputs()) {}

Status openatc_context::CheckTaken(const openatc::Type& type) const {
  const bool takes_strings = node.device.empty() && node.def->takes_strings;
  if (type.is_tensor() && (type.dtype != openatc::DType::kString || takes_strings)) return {};
  return openatc::Unsupported("this plugin's kernel takes and gives no {}", type)
      .Fix("convert the value to a tensor of numbers outside the node");
}

Status openatc_context::Describe(const openatc::OperandContext& operands,
                                 openatc::ArrayRef<openatc::Type> results) {
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (operands.has_input(i)) RETURN_IF_ERROR(CheckTaken(operands.type(i)));
    inputs[i].Describe(operands.has_input(i) ? &operands.type(i) : nullptr);
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    RETURN_IF_ERROR(CheckTaken(results[i]));
    outputs[i].Describe(&results[i]);
  }
  ASSIGN_OR_RETURN(input_starts_, SlotStarts(node, openatc::PortSide::kInput));
  ASSIGN_OR_RETURN(output_starts_, SlotStarts(node, openatc::PortSide::kOutput));
  return {};
}

size_t openatc_context::Range(openatc::PortSide side, const char* port, size_t* first) const {
  const bool is_input = side == openatc::PortSide::kInput;
  const auto& ports = node.def->ports(side);
  const std::vector<int>& starts = is_input ? input_starts_ : output_starts_;
  for (size_t i = 0; port != nullptr && i < ports.size(); ++i) {
    if (ports[i].name != port) continue;
    if (first != nullptr) *first = starts[i];
    return starts[i + 1] - starts[i];
  }
  return 0;
}

Status openatc_context::Call(std::string_view callback, openatc::FunctionRef<int()> call) {
  has_failed_ = false;
  reasons_.clear();
  scratch_in_use_ = 0;
  const openatc::PluginCallback plugin = {callback, node.op(), library};
  const openatc::PluginActivity activity(node);
  const auto body = [&] { return static_cast<uint32_t>(call()); };
  const Status status = CallPlugin(plugin, body, run == nullptr ? nullptr : &run->pool());
  device_scratch_.clear();
  return has_failed_ ? PluginFault(plugin, "failed:" + reasons_) : status;
}

void openatc_context::Fail(std::string_view reason) noexcept {
  constexpr size_t kEnough = 1 << 12;
  has_failed_ = true;
  try {
    const std::string line = fmt::format("\n         {}", reason);
    const std::lock_guard lock(mutex_);
    // The jobs of a loop tend to fail alike.
    if (reasons_.size() < kEnough && !reasons_.ends_with(line)) reasons_ += line;
  } catch (const std::exception&) {
    return;  // without memory, the callback fails without its reason
  }
}

Result<void*> openatc_context::Scratch(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (scratch_in_use_ == scratch_.size()) scratch_.emplace_back();
  Block& block = scratch_[scratch_in_use_];
  if (block.memory == nullptr || block.bytes < bytes) {
    RETURN_IF_ERROR(ByteSize(openatc::DType::kU8, static_cast<int64_t>(bytes)).status());
    ASSIGN_OR_RETURN(block.memory, openatc::AllocateBytes(bytes));
    block.bytes = bytes;
  }
  ++scratch_in_use_;
  openatc::ClearForPlugin(block.memory.get(), bytes);
  return block.memory.get();
}

Result<void*> openatc_context::DeviceScratch(size_t bytes) {
  const std::lock_guard lock(stream_mutex);
  ASSIGN_OR_RETURN(device_scratch_.emplace_back(), stream->buffers().Borrow(bytes));
  return device_scratch_.back().get();
}

Status openatc_context::SetString(size_t index, size_t element, std::string_view text) {
  const openatc_operand* output = openatc_context_output(this, index);
  if (run == nullptr || output == nullptr || output->dtype != OPENATC_STRING || !output->data) {
    return Invalid("output {} is no tensor of strings that a run has made", index);
  }
  openatc::Tensor& tensor = run->output(static_cast<int>(index));
  if (std::cmp_greater_equal(element, tensor.size())) {
    return Invalid("output {} is {}, and has no element {}", index, tensor.TypeText(), element);
  }
  const std::lock_guard lock(mutex_);
  tensor.SetString(static_cast<int64_t>(element), text);
  return {};
}

const char* openatc_context_node_name(const openatc_context* context) {
  return context->node.name.c_str();
}

const char* openatc_context_op_name(const openatc_context* context) {
  return context->node.op().c_str();
}

const char* openatc_context_origin(const openatc_context* context) {
  const openatc::Attribute* origin = context->node.attrs.Find(openatc::kOriginAttr);
  return origin && origin->kind() == openatc::AttrKind::kString ? origin->String().c_str() : "";
}

const char* openatc_context_library(const openatc_context* context) {
  return context->library.c_str();
}

const char* openatc_context_config_file(const openatc_context* context, size_t index,
                                        const char** name, size_t* size) try {
  std::call_once(context->read_configs, [&] {
    const auto files = openatc::ConfigFilesOf(context->library);
    if (files.ok()) context->configs = *files;
    if (!files.ok()) const_cast<openatc_context*>(context)->Fail(files.status().cause());
  });
  if (index >= context->configs.size()) return nullptr;
  const auto& [path, content] = context->configs[index];
  if (name != nullptr) *name = path.c_str() + (path.rfind('/') + 1);
  if (size != nullptr) *size = content.size();
  return content.c_str();
} catch (const std::exception&) {
  return nullptr;
}

size_t openatc_context_num_inputs(const openatc_context* context) { return context->inputs.size(); }

size_t openatc_context_num_outputs(const openatc_context* context) {
  return context->outputs.size();
}

const openatc_operand* openatc_context_input(const openatc_context* context, size_t index) {
  return index < context->inputs.size() ? context->inputs[index].get() : nullptr;
}

const openatc_operand* openatc_context_output(const openatc_context* context, size_t index) {
  return index < context->outputs.size() ? context->outputs[index].get() : nullptr;
}

const char* openatc_context_input_name(const openatc_context* context, size_t index) {
  if (openatc_context_input(context, index) == nullptr) return "";
  return context->node.input(static_cast<int>(index))->name.c_str();
}

const char* openatc_context_output_name(const openatc_context* context, size_t index) {
  return index < context->outputs.size() ? context->node.outputs()[index]->name.c_str() : "";
}

openatc_dtype openatc_context_stated_type(const openatc_context* context, size_t index) {
  const openatc::Attribute* hints = context->node.attrs.Find(openatc::kTypeHintsAttr);
  const bool has_hint = hints != nullptr && hints->kind() == openatc::AttrKind::kListInt &&
                        index < hints->Ints().size() && hints->Ints()[index] > 0 &&
                        hints->Ints()[index] < openatc::kNumDTypes;
  return has_hint ? static_cast<openatc_dtype>(hints->Ints()[index]) : OPENATC_UNDEFINED;
}

const void* openatc_context_constant(const openatc_context* context, size_t index) {
  const openatc_operand* input = openatc_context_input(context, index);
  if (input == nullptr || input->dtype == OPENATC_STRING || context->stream) return nullptr;
  const openatc::Tensor* constant = context->node.input(static_cast<int>(index))->constant();
  return constant == nullptr ? nullptr : openatc::AddressOf(*constant);
}

size_t openatc_context_input_range(const openatc_context* context, const char* port,
                                   size_t* first) {
  return context->Range(openatc::PortSide::kInput, port, first);
}

size_t openatc_context_output_range(const openatc_context* context, const char* port,
                                    size_t* first) {
  return context->Range(openatc::PortSide::kOutput, port, first);
}

openatc_dtype openatc_context_symbol_type(const openatc_context* context, const char* symbol) {
  const openatc::OpDef& def = *context->node.def;
  if (symbol == nullptr || def.FindSymbol(symbol) == nullptr) return OPENATC_UNDEFINED;
  for (const openatc::PortDef& port : def.inputs) {
    size_t first = 0;
    if (port.type != symbol ||
        openatc_context_input_range(context, port.name.c_str(), &first) == 0) {
      continue;
    }
    if (const openatc_operand* input = openatc_context_input(context, first)) return input->dtype;
  }
  return OPENATC_UNDEFINED;
}

const openatc_attr* openatc_context_attrs(const openatc_context* context, size_t* count) {
  *count = context->attrs.views().size();
  return context->attrs.views().data();
}

const void* openatc_context_input_values(openatc_context* context, size_t index) {
  return OrFail<const void>(*context, [&]() -> Result<const void*> {
    if (context->rule == nullptr) return Invalid("only a rule can ask for an input's values");
    if (index >= context->inputs.size()) return Invalid("the node has no input {}", index);
    const openatc::Tensor* values = context->rule->constant(static_cast<int>(index));
    if (values != nullptr && values->dtype() == openatc::DType::kString) {
      context->inputs[index].SetData(*values);
      return static_cast<const void*>(context->inputs[index].get()->data);
    }
    return values == nullptr ? nullptr : openatc::AddressOf(*values);
  });
}

const openatc_operand* openatc_context_set_output(openatc_context* context, size_t index,
                                                  openatc_dtype dtype, size_t rank,
                                                  const int64_t* dims) {
  return OrFail<const openatc_operand>(*context, [&]() -> Result<const openatc_operand*> {
    if (!context->rule && !context->run) return Invalid("only a rule or a run can set an output");
    if (index >= context->outputs.size()) return Invalid("the node has no output {}", index);
    if (rank > 0 && dims == nullptr) return Invalid("the dims of output {} are null", index);
    if (dtype != OPENATC_UNDEFINED) RETURN_IF_ERROR(openatc::DTypeNumbered(dtype).status());
    const auto set = context->rule != nullptr ? openatc::DeclareOutput : openatc::MakeOutput;
    // A copy, since they may be the output's own.
    const openatc::Dims copy(dims, dims + rank);
    RETURN_IF_ERROR(
        set(*context, static_cast<int>(index), static_cast<openatc::DType>(dtype), copy));
    return context->outputs[index].get();
  });
}

int openatc_context_set_output_type(openatc_context* context, size_t index, openatc_dtype dtype) {
  const void* output = OrFail<const void>(*context, [&]() -> Result<const void*> {
    if (context->rule == nullptr) return Invalid("only a rule can set an output's type");
    if (index >= context->outputs.size()) return Invalid("the node has no output {}", index);
    openatc::Type& type = context->rule->output(static_cast<int>(index));
    ASSIGN_OR_RETURN(type.dtype, openatc::DTypeNumbered(dtype));
    RETURN_IF_ERROR(context->CheckTaken(type));
    context->outputs[index].Describe(&type);
    return &type;
  });
  return output == nullptr ? 1 : 0;
}

int openatc_context_set_string(openatc_context* context, size_t index, size_t element,
                               const char* text, size_t size) {
  const void* done = OrFail<const void>(*context, [&]() -> Result<const void*> {
    if (text == nullptr && size > 0) return Invalid("the text for output {} is null", index);
    RETURN_IF_ERROR(context->SetString(index, element, {text, size}));
    return context;
  });
  return done == nullptr ? 1 : 0;
}

void* openatc_context_scratch(openatc_context* context, size_t bytes) {
  return OrFail<void>(*context, [&]() -> Result<void*> {
    if (context->run == nullptr) return Invalid("only a run has scratch memory");
    return context->Scratch(bytes);
  });
}

int openatc_context_threads(const openatc_context* context) { return context->threads; }

int openatc_context_parallel_for(openatc_context* context, int64_t count, int64_t cost,
                                 void (*job)(void* user, int64_t begin, int64_t end), void* user) {
  if (context->run == nullptr || job == nullptr) {
    return openatc_context_fail(context, "a parallel loop needs a run and a job");
  }
  if (count <= 0) return 0;
  context->run->ParallelFor(count, std::max<int64_t>(cost, 1), [&](int64_t begin, int64_t end) {
    try {
      job(user, begin, end);
    } catch (...) {
      openatc_context_fail(context, "a parallel job threw an exception");
    }
  });
  return context->has_failed() ? 1 : 0;
}

int openatc_context_fail(openatc_context* context, const char* message) {
  context->Fail(message == nullptr ? "" : message);
  return 1;
}
