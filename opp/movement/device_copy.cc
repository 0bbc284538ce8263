// The nodes that the compiler puts where data crosses between the host and a device.
#include "register/definition/plugin_address.h"
#include "register/definition/reg_op.h"
#include "register/nodes/device_stream.h"

namespace openatc {
namespace {

template <openatc_copy_kind kKind>
Status RunCopy(RunContext& c) {
  DeviceStream* stream = c.stream();
  if (stream == nullptr) return Invalid("it names no device").Fix("compile the model again");
  return stream->Copy(kKind, {AddressOf(c.output(0))}, {AddressOf(c.input(0))}, c.input(0).bytes());
}

// Impure, so that none is folded.
void CopyClauses(OpDeclaration& op) {
  op.INPUT(x, "T")
      .OUTPUT(y, "T")
      .DATATYPE(T, TypeSet{kRealTypes, kComplexTypes})
      .Impure()
      .Infer(SameShape);
}

REG_OP(CopyToDevice)
    .Doc("Copies a tensor from the host's memory to that of the node's device.")
    .With(CopyClauses)
    .Kernel(RunCopy<OPENATC_HOST_TO_DEVICE>);

REG_OP(CopyToHost)
    .Doc("Copies a tensor from the memory of the node's device to the host's.")
    .With(CopyClauses)
    .Kernel(RunCopy<OPENATC_DEVICE_TO_HOST>);

}  // namespace
}  // namespace openatc
