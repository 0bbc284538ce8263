#include "plugin/api/kernel_adapter.h"

#include <atomic>
#include <utility>
#include <vector>

#include "plugin/api/context.h"
#include "plugin/packages.h"
#include "register/definition/node_form.h"
#include "register/nodes/kernel_choice.h"

namespace openatc {
namespace {

// One node in one session.
class NodeInstance {
 public:
  NodeInstance(const openatc_kernel& kernel, const std::string& library, const Node& node,
               AttrViews attrs)
      : kernel_(kernel), context_(node, library, std::move(attrs)), state_(kernel.user) {}
  NodeInstance(const NodeInstance&) = delete;
  NodeInstance& operator=(const NodeInstance&) = delete;
  ~NodeInstance() {
    if (!owns_state_ || kernel_.destroy == nullptr) return;
    // A failure has nobody to go to.
    (void)context_.Call("the destructor", [&] {
      kernel_.destroy(state_);
      return 0;
    });
  }

  // Gives what the callback stored, if anything.
  Result<Tensor> Compile() {
    RETURN_IF_ERROR(DescribeNode());
    for (int i = 0; i < context_.node.num_inputs(); ++i) {
      const Value* input = context_.node.input(i);
      if (input != nullptr && input->constant()) context_.inputs[i].SetData(*input->constant());
    }
    context_.is_compiling = true;
    RETURN_IF_ERROR(
        context_.Call("Compile", [&] { return kernel_.compile(&context_, kernel_.user); }));
    return context_.stored;
  }

  Status Create(DeviceStream* stream) {
    const Node& node = context_.node;
    RETURN_IF_ERROR(DescribeNode());
    ASSIGN_OR_RETURN(context_.residence, ResidenceOn(node.device, node));
    context_.stream = stream;
    const Attribute* stored = node.attrs.Find(kSerializedAttr);
    if (stored && stored->kind() == AttrKind::kTensor) context_.stored = stored->AsTensor();
    if (kernel_.create == nullptr) return OkStatus();
    return context_.Call("the constructor", [&] {
      const int result = kernel_.create(&context_, kernel_.user, &state_);
      owns_state_ = result == 0;
      return result;
    });
  }

  // `shapes` is the same number for runs that the runtime has prepared together.
  Status Run(uint64_t shapes, RunContext& c) {
    if (shapes != prepared_for_) {
      prepared_for_ = 0;
      RETURN_IF_ERROR(Prepare(c));
      prepared_for_ = shapes;
    }
    for (int i = 0; i < c.num_inputs(); ++i) {
      if (c.has_input(i)) context_.inputs[i].SetData(c.input(i));
    }
    for (int i = 0; i < c.num_outputs(); ++i) ShowOutput(c, i);
    context_.run = &c;
    const Status status =
        context_.Call("the kernel", [&] { return kernel_.run(&context_, state_); });
    context_.run = nullptr;
    RETURN_IF_ERROR(status);
    for (int i = 0; i < c.num_outputs(); ++i) {
      if (context_.outputs[i].get()->data != nullptr) continue;
      if (context_.node.outputs()[i]->IsUnused()) {
        RETURN_IF_ERROR(MakeUnreadOutput(c, i));
        continue;
      }
      return PluginFault(
          {"the kernel", context_.node.op(), context_.library},
          fmt::format("did not make output {}, which its rule left as {}", i, c.output_type(i)));
    }
    return OkStatus();
  }

 private:
  static Status MakeUnreadOutput(RunContext& c, int index) {
    Dims dims;
    for (const Dim dim : c.output_type(index).shape)
      dims.push_back(dim.is_constant() ? dim.value() : 0);
    return c.AllocateOutput(index, dims).status();
  }

  Status DescribeNode() {
    const SmallVector<Operand, 6> operands = OperandsOf(context_.node);
    std::vector<Type> results;
    for (const Value* output : context_.node.outputs()) results.push_back(output->type);
    return context_.Describe(OperandContext(context_.node, operands), results);
  }

  Status Prepare(RunContext& c) {
    std::vector<Type> types(c.num_inputs());
    std::vector<Operand> operands(c.num_inputs());
    for (int i = 0; i < c.num_inputs(); ++i) {
      if (!c.has_input(i)) continue;
      if (!c.input_datum(i).is_tensor()) return Invalid("its input {} is no tensor", i);
      types[i] = Type::Of(c.input(i));
      const bool is_on_device = context_.residence.IsInputOnDevice(i);
      operands[i] = {&types[i], is_on_device ? c.node().input(i)->constant() : &c.input(i)};
    }
    InferContext rule(c.node(), operands);
    for (int i = 0; i < c.num_outputs(); ++i) rule.output(i) = c.output_type(i);
    RETURN_IF_ERROR(context_.Describe(rule, rule.outputs()));
    max_dims_.resize(c.num_outputs());
    if (const auto& bound = c.node().def->max_output_dims) {
      ASSIGN_OR_RETURN(max_dims_, bound(rule));
    }
    context_.threads = c.pool().size();
    if (kernel_.prepare == nullptr) return OkStatus();
    return context_.Call("Prepare", [&] { return kernel_.prepare(&context_, state_); });
  }

  void ShowOutput(RunContext& c, int index) {
    OperandView& view = context_.outputs[index];
    const Type& type = c.output_type(index);
    if (type.shape.is_static()) {
      view.SetOutputData(c.output(index));
      return;
    }
    view.Describe(&type);
    if (!max_dims_[index].empty()) view.SetMaxDims(max_dims_[index]);
  }

  const openatc_kernel& kernel_;
  openatc_context context_;
  void* state_;
  bool owns_state_ = false;
  uint64_t prepared_for_ = 0;
  std::vector<Dims> max_dims_;
};

// The runtime keeps one for each set of shapes, while the plugin has one state for them all.
class ApiKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override { return CheckTypesAsRecorded(c); }
  Status Run(RunContext& c) override { return c.state<NodeInstance>().Run(serial_, c); }

 private:
  static inline std::atomic<uint64_t> last_serial_ = 0;
  uint64_t serial_ = ++last_serial_;
};

}  // namespace

KernelDef AdaptKernel(const openatc_kernel& kernel) {
  // The instances refer to these captures, whose definition is never freed.
  const std::string library = LoadingLibrary();
  KernelDef def;
  def.compile = [kernel, library](Node& node) -> Status {
    if (kernel.compile == nullptr) return OkStatus();
    ASSIGN_OR_RETURN(AttrViews attrs, AttrViews::OfNode(node));
    ASSIGN_OR_RETURN(const Tensor stored,
                     NodeInstance(kernel, library, node, std::move(attrs)).Compile());
    if (stored.defined()) node.attrs.Set(kSerializedAttr, stored);
    return OkStatus();
  };
  def.make_state = [kernel, library](const Node& node,
                                     DeviceStream* stream) -> Result<std::shared_ptr<void>> {
    ASSIGN_OR_RETURN(AttrViews attrs, AttrViews::OfNode(node));
    const auto instance = std::make_shared<NodeInstance>(kernel, library, node, std::move(attrs));
    RETURN_IF_ERROR(instance->Create(stream));
    return instance;
  };
  def.make_kernel = [] { return std::make_unique<ApiKernel>(); };
  return def;
}

}  // namespace openatc
