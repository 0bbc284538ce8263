#include "plugin/ge/custom_kernel.h"

#include <utility>
#include <vector>

#include "plugin/ge/execution.h"
#include "plugin/plugin_activity.h"
#include "register/definition/node_form.h"
#include "register/definition/plugin_address.h"
#include "register/nodes/kernel_choice.h"

namespace openatc {
namespace {

struct Instance {
  static Result<std::shared_ptr<Instance>> Of(const GeClass& op, const Node& node) {
    auto instance = std::make_shared<Instance>();
    ASSIGN_OR_RETURN(instance->object, op.Construct(node));
    ge::BaseCustomOp* object = instance->object.get();
    instance->executable = dynamic_cast<ge::EagerExecuteOp*>(object);
    instance->rules = dynamic_cast<ge::ShapeInferOp*>(object);
    instance->compilable = dynamic_cast<ge::CompilableOp*>(object);
    instance->portable = dynamic_cast<ge::PortableOp*>(object);
    instance->updater = dynamic_cast<ge::ArgsUpdater*>(object);
    if (instance->executable != nullptr) return instance;
    return PluginFault(op.Callback("the class"), "does not derive from ge::EagerExecuteOp");
  }

  std::shared_ptr<ge::BaseCustomOp> object;
  ge::EagerExecuteOp* executable = nullptr;
  ge::ShapeInferOp* rules = nullptr;
  ge::CompilableOp* compilable = nullptr;
  ge::PortableOp* portable = nullptr;
  ge::ArgsUpdater* updater = nullptr;

  // Of the previous run. The kernel is kept alive so that no other takes its address.
  std::shared_ptr<const void> last_kernel;
  std::optional<std::vector<const void*>> last_addresses;
};

// The answers are known by now, but the instance may keep what its rules work out.
Status ReplayRules(const GeClass& op, const Instance& instance, GeCall& call) {
  const auto is_unranked = [](const gert::Tensor& tensor) {
    return tensor.GetOriginShape() == gert::Shape{ge::UNKNOWN_DIM_NUM};
  };
  const bool lacks_values =
      llvm::any_of(call.node->def->inputs, std::mem_fn(&PortDef::is_read_by_rule)) &&
      llvm::any_of(call.outputs, is_unranked);
  if (instance.rules == nullptr || lacks_values || llvm::any_of(call.inputs, is_unranked)) {
    return OkStatus();
  }
  const std::vector<gert::Tensor> outputs = call.outputs;
  for (gert::Tensor& output : call.outputs) output.MutableOriginShape().SetScalar();
  gert::InferDataTypeContext types(call);
  gert::InferShapeContext shapes(call);
  Status status = CallPlugin(op.Callback("InferDataType"),
                             [&] { return instance.rules->InferDataType(&types); });
  if (status.ok()) {
    status =
        CallPlugin(op.Callback("InferShape"), [&] { return instance.rules->InferShape(&shapes); });
  }
  call.outputs = outputs;
  return status;
}

Status Compile(const GeClass& op, const Instance& instance, const Node& node) {
  if (instance.compilable == nullptr && instance.portable == nullptr) return OkStatus();
  const SmallVector<Operand, 6> operands = OperandsOf(node);
  std::vector<Type> results;
  for (const Value* output : node.outputs()) results.push_back(output->type);
  GeCall call;
  RETURN_IF_ERROR(call.Bind(OperandContext(node, operands), results,
                            [&](int slot) { return operands[slot].data; }));
  RETURN_IF_ERROR(ReplayRules(op, instance, call));
  if (instance.compilable == nullptr) return OkStatus();
  gert::OpCompileContext context(call);
  return CallPlugin(op.Callback("Compile"), [&] { return instance.compilable->Compile(&context); });
}

class CustomKernel final : public Kernel {
 public:
  explicit CustomKernel(const GeClass& op) : op_(op) {}

  Status Prepare(PrepareContext& c) override {
    RETURN_IF_ERROR(CheckTypesAsRecorded(c));
    std::vector<Type> results;
    for (int i = 0; i < c.num_outputs(); ++i) results.push_back(c.output(i));
    ASSIGN_OR_RETURN(execution_->residence, ResidenceOn(c.node().device, c.node()));
    return execution_->Bind(c, results, [](int) { return nullptr; });
  }

  Status Run(RunContext& c) override {
    const PluginActivity activity(c.node());
    Instance& instance = c.state<Instance>();
    execution_->Begin(c);
    if (instance.last_kernel != execution_) {
      HideDeviceInputs(c.node());
      RETURN_IF_ERROR(ReplayRules(op_, instance, *execution_));
      execution_->Begin(c);
      instance.last_kernel = execution_;
    }
    if (instance.updater != nullptr) RETURN_IF_ERROR(UpdateArgs(instance, c));
    // Such a class may write through the addresses that it has kept.
    execution_->has_shown_outputs = instance.updater != nullptr;
    gert::EagerOpExecutionContext context(*execution_);
    const PluginCallback callback = op_.Callback("Execute");
    return execution_->Finish(
        callback,
        CallPlugin(callback, [&] { return instance.executable->Execute(&context); }, &c.pool()));
  }

 private:
  // A rule runs on the host, where it may read constants.
  void HideDeviceInputs(const Node& node) {
    for (size_t i = 0; i < execution_->inputs.size(); ++i) {
      const int slot = execution_->slots[i];
      if (!execution_->residence.IsInputOnDevice(slot)) continue;
      const Tensor* constant = node.input(slot)->constant();
      gert::Tensor& input = execution_->inputs[i];
      input.SetData(constant == nullptr ? nullptr : AddressOf(*constant), input.GetSize());
    }
  }

  Status UpdateArgs(Instance& instance, RunContext& c) {
    addresses_.clear();
    for (const gert::Tensor& tensor : execution_->inputs) addresses_.push_back(tensor.GetAddr());
    for (const gert::Tensor& tensor : execution_->outputs) addresses_.push_back(tensor.GetAddr());
    if (instance.last_addresses == addresses_) return OkStatus();
    instance.last_addresses.reset();
    gert::UpdateArgsContext context(*execution_);
    RETURN_IF_ERROR(CallPlugin(
        op_.Callback("UpdateHostArgs"), [&] { return instance.updater->UpdateHostArgs(&context); },
        &c.pool()));
    instance.last_addresses = addresses_;
    return OkStatus();
  }

  const GeClass& op_;
  std::shared_ptr<Execution> execution_ = std::make_shared<Execution>();
  std::vector<const void*> addresses_;
};

Status CompileCustomNode(const GeClass& op, Node& node) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Instance> instance, Instance::Of(op, node));
  RETURN_IF_ERROR(Compile(op, *instance, node));
  if (instance->portable == nullptr) return OkStatus();
  std::vector<uint8_t> bytes;
  RETURN_IF_ERROR(
      CallPlugin(op.Callback("Serialize"), [&] { return instance->portable->Serialize(bytes); }));
  node.attrs.Set(kSerializedAttr, Tensor::Of<uint8_t>(static_cast<int64_t>(bytes.size()), bytes));
  return OkStatus();
}

Result<std::shared_ptr<void>> LoadCustomNode(const GeClass& op, const Node& node) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Instance> instance, Instance::Of(op, node));
  const Attribute* stored = node.attrs.Find(kSerializedAttr);
  if (stored == nullptr || (instance->portable == nullptr && instance->compilable != nullptr)) {
    RETURN_IF_ERROR(Compile(op, *instance, node));
    return instance;
  }
  if (instance->portable == nullptr || stored->kind() != AttrKind::kTensor) {
    return Error(Code::kPlugin, "the model holds what Serialize wrote, but {} in {} cannot read it",
                 op.type, op.library)
        .Fix("run the model with the package that it was compiled with, or compile it again");
  }
  const uint8_t* data = stored->AsTensor().raw<uint8_t>();
  const std::vector<uint8_t> bytes(data, data + stored->AsTensor().bytes());
  RETURN_IF_ERROR(CallPlugin(op.Callback("Deserialize"),
                             [&] { return instance->portable->Deserialize(bytes); }));
  return instance;
}

}  // namespace

Result<std::shared_ptr<ge::BaseCustomOp>> GeClass::Construct(const Node& node) const {
  std::unique_ptr<ge::BaseCustomOp> instance;
  RETURN_IF_ERROR(CallPlugin(Callback("the constructor"), [&] {
    instance = create();
    return instance ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
  }));
  const auto destroy = [this, &node](const ge::BaseCustomOp* object) {
    const PluginCallback callback = Callback("the destructor");
    const PluginActivity at_node(node);
    const PluginActivity in_callback(callback);
    delete object;
  };
  return std::shared_ptr<ge::BaseCustomOp>(instance.release(), destroy);
}

KernelDef GeClass::AsKernel() const {
  return {
      .device = device,
      .replays_rule = true,
      .compiles_on_load = true,
      .compile = [this](Node& node) { return CompileCustomNode(*this, node); },
      .make_state = [this](const Node& node, DeviceStream*) { return LoadCustomNode(*this, node); },
      .make_kernel = [this] { return std::make_unique<CustomKernel>(*this); }};
}

}  // namespace openatc
