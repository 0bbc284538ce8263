#include "plugin/ge/kernel_choice.h"

#include <map>
#include <utility>

#include "base/log.h"
#include "plugin/api/attr_views.h"
#include "plugin/api/kernel_adapter.h"
#include "plugin/api/schema.h"
#include "plugin/ge/custom_kernel.h"
#include "plugin/ge/node_form.h"
#include "plugin/packages.h"
#include "plugin/plugin_activity.h"
#include "register/nodes/device_stream.h"

namespace openatc {
namespace {

using RegisteredKernel = const Registered<Implementation>*;

// A REG_OP keeps a port's types as they were written, and so a symbol in its quotes.
bool HasSymbol(const CustomOp& op, GeSide side, size_t port, const std::string& symbol) {
  const bool is_input = side == GeSide::kInput;
  if (op.pieces.schema == nullptr) {
    const std::string& types = (is_input ? op.prototype.inputs : op.prototype.outputs)[port].types;
    return types == symbol || types == '"' + symbol + '"';
  }
  const ApiSchema& schema = *op.pieces.schema->value;
  return (is_input ? schema.input_types : schema.output_types)[port].symbol == symbol;
}

// The element types that a constraint's name stands for at this node.
Result<SmallVector<DType>> TypesNamed(const CustomOp& op, const Node& node,
                                      const std::string& name) {
  SmallVector<DType> dtypes;
  bool is_known = false;
  for (const GeSide side : {GeSide::kInput, GeSide::kOutput}) {
    const bool is_input = side == GeSide::kInput;
    const auto& ports = is_input ? op.prototype.inputs : op.prototype.outputs;
    ASSIGN_OR_RETURN(const std::vector<int> starts, SlotStarts(node, op.prototype, side));
    for (size_t port = 0; port < ports.size(); ++port) {
      if (ports[port].name != name && !HasSymbol(op, side, port, name)) continue;
      is_known = true;
      for (int slot = starts[port]; slot < starts[port + 1]; ++slot) {
        const Value* value = is_input ? node.input(slot) : node.output(slot);
        if (value != nullptr) dtypes.push_back(value->dtype());
      }
    }
  }
  if (is_known) return dtypes;
  if (auto given = DTypesOfAttr(node, op.prototype, name)) return *std::move(given);
  return PluginFault(
      op.Callback("a kernel"),
      fmt::format("constrains {}, which is no symbol, port or dtype attribute of it", name));
}

Status NoKernel(const CustomOp& op, const Node& node, std::string_view device) {
  std::string kernels;
  std::map<std::string, std::string> types;
  std::string_view elsewhere;
  for (const RegisteredKernel kernel : op.pieces.kernels) {
    kernels += fmt::format("\n           {}", Describe(kernel->value));
    if (elsewhere.empty() || kernel->value.device == device) elsewhere = kernel->value.device;
    for (const auto& [name, allowed] : kernel->value.constraints) {
      ASSIGN_OR_RETURN(const SmallVector<DType> dtypes, TypesNamed(op, node, name));
      if (!dtypes.empty()) types[name] = NameOf(dtypes[0]);
    }
  }
  std::string wanted(device);
  for (const auto& [name, dtype] : types) wanted += fmt::format(", {}: {}", name, dtype);
  return Unsupported("{} has no kernel for {}\n         its kernels are for:{}", op.type, wanted,
                     kernels)
      .Fix(elsewhere == device
               ? "put a Cast ahead of the node, or register a kernel for this type"
               : fmt::format("compile with --device={}, or register a kernel for {}", elsewhere,
                             device));
}

// Each kernel as an operator of its own.
class Variants {
 public:
  explicit Variants(CustomOp op) : op_(std::move(op)) {
    for (const RegisteredKernel kernel : op_.pieces.kernels) {
      const auto variant = std::make_shared<CustomOp>(op_);
      variant->pieces.custom_op = kernel;
      OpDef& def = defs_[kernel];
      if (kernel->value.kernel) {
        AttachApiKernel(variant, def);
        continue;
      }
      def.compile = [variant](Node& node) { return CompileCustomNode(*variant, node); };
      def.make_state = [variant](const Node& node) { return LoadCustomNode(*variant, node); };
      def.make_kernel = [variant] { return MakeCustomKernel(*variant); };
    }
  }

  Result<const OpDef*> For(const Node& node, bool should_log) const {
    ASSIGN_OR_RETURN(const RegisteredKernel kernel, ChooseKernel(op_, node, DeviceOf(node)));
    if (should_log) {
      LogLine(fmt::format("choose for {}: the kernel for {}, from {}", node.Describe(),
                          Describe(kernel->value), PackageLabel(kernel->library)));
    }
    return &defs_.at(kernel);
  }

 private:
  CustomOp op_;
  std::map<RegisteredKernel, OpDef> defs_;
};

class ChosenKernel final : public Kernel {
 public:
  explicit ChosenKernel(const Variants& variants) : variants_(variants) {}

  Status Prepare(PrepareContext& c) override {
    // The node's state was made for the types that the model records.
    const Node& node = c.node();
    bool is_as_recorded = true;
    for (int i = 0; i < c.num_inputs(); ++i) {
      is_as_recorded &= !c.has_input(i) || c.dtype(i) == node.input(i)->dtype();
    }
    for (int i = 0; i < c.num_outputs(); ++i) {
      is_as_recorded &= c.output(i).dtype == node.output(i)->dtype();
    }
    if (!is_as_recorded) {
      return Invalid("its element types are not those that it was compiled for")
          .Fix("compile the model again with the packages that are in use");
    }
    ASSIGN_OR_RETURN(const OpDef* def, variants_.For(node, /*should_log=*/false));
    chosen_ = def->make_kernel();
    return chosen_->Prepare(c);
  }

  Status Run(RunContext& c) override {
    const PluginActivity activity(c.node());
    return chosen_->Run(c);
  }

 private:
  const Variants& variants_;
  std::unique_ptr<Kernel> chosen_;
};

}  // namespace

Result<RegisteredKernel> ChooseKernel(const CustomOp& op, const Node& node,
                                      std::string_view device) {
  for (const RegisteredKernel kernel : op.pieces.kernels) {
    bool fits = kernel->value.device == device;
    for (const auto& [name, allowed] : kernel->value.constraints) {
      ASSIGN_OR_RETURN(const SmallVector<DType> dtypes, TypesNamed(op, node, name));
      for (const DType dtype : dtypes) fits &= allowed.Has(dtype);
    }
    if (fits) return kernel;
  }
  return NoKernel(op, node, device);
}

Result<Residence> ResidenceOf(const CustomOp& op, const Node& node) {
  const Implementation& kernel = op.pieces.custom_op->value;
  Residence residence;
  if (kernel.device == kCpu) return residence;
  for (const std::string& name : kernel.host_ports) {
    const auto has_name = [&](const GePrototype::Port& port) { return port.name == name; };
    if (llvm::any_of(op.prototype.inputs, has_name) || llvm::any_of(op.prototype.outputs, has_name))
      continue;
    return PluginFault(op.Callback("a kernel"),
                       fmt::format("wants {} on the host, and has no such port", name));
  }
  // A class's shape rule is shown the same tensors as its Execute.
  const auto* read_by_rule = kernel.make_class ? op.pieces.value_inputs : nullptr;
  for (const GeSide side : {GeSide::kInput, GeSide::kOutput}) {
    const bool is_input = side == GeSide::kInput;
    const auto& ports = is_input ? op.prototype.inputs : op.prototype.outputs;
    ASSIGN_OR_RETURN(const std::vector<int> starts, SlotStarts(node, op.prototype, side));
    for (int port = 0; port < ports.size(); ++port) {
      const bool is_on_host =
          llvm::is_contained(kernel.host_ports, ports[port].name) ||
          (is_input && read_by_rule != nullptr && llvm::is_contained(read_by_rule->value, port));
      (is_input ? residence.inputs : residence.outputs).resize(starts[port + 1], !is_on_host);
    }
  }
  return residence;
}

std::string Describe(const Implementation& kernel) {
  std::string text = kernel.device;
  for (const auto& [name, allowed] : kernel.constraints) {
    text += fmt::format(", {}: {}", name, allowed);
  }
  return text;
}

void AttachKernels(const CustomOp& op, OpDef& def) {
  for (const RegisteredKernel kernel : op.pieces.kernels) {
    if (!llvm::is_contained(def.devices, kernel->value.device)) {
      def.devices.push_back(kernel->value.device);
    }
  }
  llvm::sort(def.devices);
  const auto variants = std::make_shared<const Variants>(op);
  def.compile = [variants](Node& node) -> Status {
    ASSIGN_OR_RETURN(const OpDef* chosen, variants->For(node, IsVerbose()));
    const PluginActivity activity(node);
    return chosen->compile(node);
  };
  def.make_state = [variants](const Node& node) -> Result<std::shared_ptr<void>> {
    ASSIGN_OR_RETURN(const OpDef* chosen, variants->For(node, IsVerbose()));
    const PluginActivity activity(node);
    return chosen->make_state(node);
  };
  def.make_kernel = [variants] { return std::make_unique<ChosenKernel>(*variants); };
}

}  // namespace openatc
