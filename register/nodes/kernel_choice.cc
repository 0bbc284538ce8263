#include "register/nodes/kernel_choice.h"

#include <map>
#include <utility>

#include "register/definition/node_form.h"
#include "register/nodes/device_stream.h"

namespace openatc {
namespace {

// The element types that the name of one of the kernel's constraints stands for at this node.
Result<SmallVector<DType>> TypesNamed(const Node& node, const KernelDef& kernel,
                                      const std::string& name) {
  const auto is_meant = [&](const PortDef& port) { return port.name == name || port.type == name; };
  SmallVector<DType> dtypes;
  bool is_known = false;
  for (const PortSide side : {PortSide::kInput, PortSide::kOutput}) {
    is_known |= llvm::any_of(node.def->ports(side), is_meant);
    ASSIGN_OR_RETURN(const auto ports, PortsOfSlots(node, side));
    for (int slot = 0; slot < ports.size(); ++slot) {
      const Value* value = side == PortSide::kInput ? node.input(slot) : node.output(slot);
      if (value != nullptr && is_meant(*ports[slot])) dtypes.push_back(value->dtype());
    }
  }
  if (is_known) return dtypes;
  if (auto given = DTypesOfAttr(node, name)) return *std::move(given);
  return KernelMisfit(
      node, kernel,
      fmt::format("constrains {}, which is no symbol, port or dtype attribute of it", name));
}

Status NoKernel(const Node& node, std::string_view device) {
  std::string kernels;
  std::map<std::string, std::string> types;
  std::string_view elsewhere;
  for (const KernelDef& kernel : node.def->kernels) {
    kernels += fmt::format("\n           {}", kernel.Describe());
    if (elsewhere.empty() || kernel.device == device) elsewhere = kernel.device;
    for (const auto& [name, allowed] : kernel.constraints) {
      ASSIGN_OR_RETURN(const SmallVector<DType> dtypes, TypesNamed(node, kernel, name));
      if (!dtypes.empty()) types[name] = NameOf(dtypes[0]);
    }
  }
  std::string wanted(device);
  for (const auto& [name, dtype] : types) wanted += fmt::format(", {}: {}", name, dtype);
  return Unsupported("{} has no kernel for {}\n         its kernels are for:{}", node.op(), wanted,
                     kernels)
      .Fix(elsewhere == device
               ? "put a Cast ahead of the node, or register a kernel for this type"
               : fmt::format("compile with --device={}, or register a kernel for {}", elsewhere,
                             device));
}

}  // namespace

Result<const KernelDef*> ChooseKernel(const Node& node, std::string_view device) {
  // A built-in's kernel serves wherever the node can be placed.
  if (node.set() == OpSet::kBuiltin && !node.def->kernels.empty()) return node.def->kernels.data();
  if (device.empty()) device = DeviceOf(node);
  for (const KernelDef& kernel : node.def->kernels) {
    bool fits = kernel.device == device;
    for (const auto& [name, allowed] : kernel.constraints) {
      ASSIGN_OR_RETURN(const SmallVector<DType> dtypes, TypesNamed(node, kernel, name));
      for (const DType dtype : dtypes) fits &= allowed.Has(dtype);
    }
    if (fits) return &kernel;
  }
  return NoKernel(node, device);
}

Status CompileNode(Node& node) {
  if (node.def->is_view) return OkStatus();
  ASSIGN_OR_RETURN(const KernelDef* kernel, ChooseKernel(node));
  if (node.def->verify) RETURN_IF_ERROR(node.def->verify(node));
  return kernel->compile ? kernel->compile(node) : OkStatus();
}

Status CheckTypesAsRecorded(const PrepareContext& c) {
  bool is_as_recorded = true;
  for (int i = 0; i < c.num_inputs(); ++i) {
    is_as_recorded &= !c.has_input(i) || c.dtype(i) == c.node().input(i)->dtype();
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    is_as_recorded &= c.output(i).dtype == c.node().output(i)->dtype();
  }
  if (is_as_recorded) return OkStatus();
  return Invalid("its element types are not those that it was compiled for")
      .Fix("compile the model again with the packages that are in use");
}

Status KernelMisfit(const Node& node, const KernelDef& kernel, std::string_view what) {
  return Error(Code::kPlugin, "a kernel of {}, in {}, {}", node.op(),
               kernel.library.empty() ? "the application" : kernel.library, what)
      .Fix("make the kernel's registration agree with the operator's declaration");
}

}  // namespace openatc
