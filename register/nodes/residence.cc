#include "register/nodes/residence.h"

#include "register/definition/node_form.h"
#include "register/nodes/kernel_choice.h"

namespace openatc {

Result<Residence> ResidenceOn(std::string_view device, const Node& node) {
  if (device.empty()) return Residence();
  const OpDef& def = *node.def;
  if (def.is_view || IsDeviceCopy(node)) {
    Residence residence{SmallVector<bool, 8>(node.num_inputs()), {!node.Is(kCopyToHost)}};
    if (node.num_inputs() > 0) residence.inputs[0] = !node.Is(kCopyToDevice);
    return residence;
  }
  if (def.set == OpSet::kBuiltin) {
    return Unsupported("{} runs only on the CPU, not on {}", def.name, device)
        .Fix("compile the model again with the packages that are in use");
  }
  ASSIGN_OR_RETURN(const KernelDef* kernel, ChooseKernel(node, device));
  for (const std::string& name : kernel->host_ports) {
    const auto has_name = [&](const PortDef& port) { return port.name == name; };
    if (llvm::any_of(def.inputs, has_name) || llvm::any_of(def.outputs, has_name)) continue;
    return KernelMisfit(node, *kernel,
                        fmt::format("wants {} on the host, and has no such port", name));
  }
  Residence residence;
  for (const PortSide side : {PortSide::kInput, PortSide::kOutput}) {
    ASSIGN_OR_RETURN(const auto ports, PortsOfSlots(node, side));
    for (const PortDef* port : ports) {
      const bool is_on_host = llvm::is_contained(kernel->host_ports, port->name) ||
                              (kernel->replays_rule && port->is_read_by_rule);
      (side == PortSide::kInput ? residence.inputs : residence.outputs).push_back(!is_on_host);
    }
  }
  return residence;
}

}  // namespace openatc
