#include "register/nodes/residence.h"

#include "plugin/ge/kernel_choice.h"
#include "register/lookup/registry.h"

namespace openatc {

Result<Residence> ResidenceOn(std::string_view device, const Node& node) {
  if (device.empty()) return Residence();
  ASSIGN_OR_RETURN(const OpDef* def, DefOf(node));
  if (def->is_view || IsDeviceCopy(node)) {
    Residence residence{SmallVector<bool, 8>(node.num_inputs()), {!node.Is(kCopyToHost)}};
    if (node.num_inputs() > 0) residence.inputs[0] = !node.Is(kCopyToDevice);
    return residence;
  }
  CustomOp op{.type = def->name, .pieces = FindGePieces(def->name)};
  if (def->devices.empty() || op.pieces.custom_op == nullptr) {
    return Unsupported("{} runs only on the CPU, not on {}", def->name, device)
        .Fix("compile the model again with the packages that are in use");
  }
  ASSIGN_OR_RETURN(const ge::Operator declared, CreateGeOperator("", def->name));
  op.prototype = ge::HandleAccess::Of(declared)->prototype;
  ASSIGN_OR_RETURN(op.pieces.custom_op, ChooseKernel(op, node, device));
  return ResidenceOf(op, node);
}

}  // namespace openatc
