#include "compat/onnxruntime/adapter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "compat/onnxruntime/api_table.h"
#include "openatc/kernel.h"

namespace openatc::onnxruntime {
namespace {

using TensorInfo = OrtTensorTypeAndShapeInfo;

// What the shape function says of each output: nothing without one, or while a rank is not known.
std::vector<TensorInfo> AskShapeFunction(const Overload& overload, const OpContext& c) {
  OrtShapeInferContext context{c.handle(), {}, std::vector<TensorInfo>(c.num_outputs())};
  if (overload.calls.infer_shapes == nullptr) return context.outputs;
  for (size_t i = 0; i < CountInputs(c.handle()); ++i) {
    TensorInfo& input = context.inputs.emplace_back();
    if (!c.has_input(i)) continue;
    input = TensorInfo::Of(*openatc_context_input(c.handle(), i));
    if (!input.has_rank) return context.outputs;
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      input.symbols.push_back(input.dims[axis] < 0 ? fmt::format("input{}_{}", i, axis) : "");
    }
  }
  CallLibrary([&] { return overload.calls.infer_shapes(overload.self, &context); });
  return context.outputs;
}

// An output of any type follows the last input of any type, as in ONNX Runtime.
openatc_dtype OutputType(const Overload& overload, const OpContext& c, size_t index,
                         openatc_dtype inferred) {
  const Port& port = *overload.outputs.At(index);
  if (port.dtype != OPENATC_UNDEFINED) return port.dtype;
  if (inferred != OPENATC_UNDEFINED) return inferred;
  const bool follows_inputs = port.arity != OPENATC_DYNAMIC || overload.outputs.are_alike;
  for (size_t i = CountInputs(c.handle()); follows_inputs && i-- > 0;) {
    if (c.has_input(i) && overload.inputs.At(i)->dtype == OPENATC_UNDEFINED)
      return c.input(i).dtype();
  }
  return openatc_context_stated_type(c.handle(), index);
}

void Infer(const Overload& overload, const OpContext& c) {
  std::vector<TensorInfo> outputs = AskShapeFunction(overload, c);
  for (size_t i = 0; i < outputs.size(); ++i) {
    TensorInfo& output = outputs[i];
    const openatc_dtype dtype = OutputType(overload, c, i, output.dtype);
    if (ElementSize(dtype) == 0) {
      throw std::invalid_argument(fmt::format(
          "output {} needs an element type of a byte or more; state it in the model's value_info",
          i));
    }
    c.SetOutputType(i, dtype);
    for (size_t axis = 0; axis < output.dims.size(); ++axis) {
      const bool is_named = axis < output.symbols.size() && !output.symbols[axis].empty();
      if (is_named || output.dims[axis] < 0) output.dims[axis] = -1;
    }
    if (output.has_rank) c.SetOutput(i, output.dims);
  }
}

class Adapter final : public OpKernel {
 public:
  Adapter(const Overload& overload, const OpContext& c)
      : calls_(overload.calls),
        info_{c.handle(), overload.domain, overload.first_opset,
              std::make_shared<std::map<size_t, OrtValue>>()},
        kernel_(nullptr, calls_.destroy != nullptr ? calls_.destroy : +[](void*) {}) {
    for (size_t i = 0; i < c.num_inputs(); ++i) {
      const void* constant = openatc_context_constant(c.handle(), i);
      if (constant == nullptr) continue;
      info_.constants->try_emplace(i, TensorInfo::Of(*openatc_context_input(c.handle(), i)),
                                   constant);
    }
    ReadAliases(c);
    CallLibrary([&] {
      void* made = nullptr;
      OrtStatus* status = nullptr;
      if (calls_.create != nullptr) {
        made = calls_.create(overload.self, TheApi(), &info_);
      } else {
        status = calls_.create_v2(overload.self, TheApi(), &info_, &made);
      }
      if (status == nullptr || status->code == 0) kernel_.reset(made);
      return status;
    });
  }

  void Run(const OpContext& c) override {
    OrtKernelContext context{.node = c.handle(), .aliased_inputs = aliased_inputs_};
    context.inputs.resize(CountInputs(c.handle()));
    context.outputs.resize(c.num_outputs());
    for (size_t i = 0; i < context.inputs.size(); ++i) {
      const openatc_operand* input = openatc_context_input(c.handle(), i);
      if (input != nullptr) context.inputs[i].emplace(TensorInfo::Of(*input), input->data);
    }
    // The kernel may write to these, and ours are read-only.
    for (const auto& [output, input] : aliased_inputs_) context.inputs[input].value().Own();
    CallLibrary([&]() -> OrtStatus* {
      if (calls_.compute_v2 != nullptr) return calls_.compute_v2(kernel_.get(), &context);
      calls_.compute(kernel_.get(), &context);
      return nullptr;
    });
    for (size_t i = 0; i < context.outputs.size(); ++i) Deliver(context.outputs[i], i, c);
  }

 private:
  void ReadAliases(const OpContext& c) {
    if (calls_.get_aliases == nullptr) return;
    int* inputs = nullptr;
    int* outputs = nullptr;
    const size_t count = calls_.get_aliases(&inputs, &outputs);
    for (size_t i = 0; i < count; ++i) {
      if (c.has_input(inputs[i])) aliased_inputs_[outputs[i]] = inputs[i];
    }
    if (count > 0 && calls_.release_aliases != nullptr) calls_.release_aliases(inputs, outputs);
  }

  void Deliver(const std::optional<OrtValue>& value, size_t index, const OpContext& c) const {
    if (!value) return;
    for (size_t i = 0; i < value->strings.size(); ++i) c.SetString(index, i, value->strings[i]);
    if (aliased_inputs_.contains(index))
      std::memcpy(c.output(index).raw(), value->data, c.output(index).bytes());
  }

  const OrtCustomOp calls_;
  OrtKernelInfo info_;  // which kernels keep
  std::map<size_t, size_t> aliased_inputs_;
  std::unique_ptr<void, void (*)(void*)> kernel_;
};

// Ports that admit the nodes of every overload. ChooseOverload does the exact check.
std::vector<openatc_arity> JoinPorts(const std::vector<Overload>& overloads,
                                     Ports Overload::* side) {
  std::vector<openatc_arity> joined;
  for (size_t i = 0; joined.empty() || joined.back() != OPENATC_DYNAMIC; ++i) {
    openatc_arity arity = OPENATC_REQUIRED;
    bool exists = false;
    for (const Overload& overload : overloads) {
      const Port* port = (overload.*side).At(i);
      exists |= port != nullptr;
      arity = std::max(arity, port == nullptr ? OPENATC_OPTIONAL : port->arity);
    }
    if (!exists) break;
    // A schema has no optional outputs.
    joined.push_back(arity == OPENATC_OPTIONAL && side == &Overload::outputs ? OPENATC_DYNAMIC
                                                                             : arity);
  }
  return joined;
}

}  // namespace

void RegisterOperator(const std::string& name, const std::vector<Overload>& overloads) {
  const auto kept = std::make_shared<const std::vector<Overload>>(overloads);
  const std::string doc =
      fmt::format("A custom operator of ONNX Runtime, in the domain \"{}\".", overloads[0].domain);
  OpSchema schema(name.c_str(), doc.c_str());
  std::deque<std::string> names;  // which the schema borrows
  for (int i = 0; const openatc_arity arity : JoinPorts(overloads, &Overload::inputs)) {
    schema.Input(names.emplace_back(fmt::format("input{}", i++)).c_str(), nullptr, {}, arity);
  }
  for (int i = 0; const openatc_arity arity : JoinPorts(overloads, &Overload::outputs)) {
    schema.Output(names.emplace_back(fmt::format("output{}", i++)).c_str(), nullptr, {}, arity);
  }
  schema.Flag(OPENATC_RULE_TAKES_UNRANKED)
      .Flag(OPENATC_TAKES_ANY_ATTRIBUTE)
      .Flag(OPENATC_TAKES_STRINGS);
  schema.Infer([kept](const OpContext& c) { Infer(ChooseOverload(*kept, c.handle()), c); });
  if (!schema.Register()) return;  // with a warning
  RegisterKernel(name.c_str(), [kept](const OpContext& c) {
    return std::make_unique<Adapter>(ChooseOverload(*kept, c.handle()), c);
  });
}

}  // namespace openatc::onnxruntime
