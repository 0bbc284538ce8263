// Lets attention multiply in bfloat16 where the other products do.
#include "passes/rewriter.h"

namespace openatc {
namespace {

Match UseBf16(Node& attention, Rewriter& rw) {
  if (rw.options().PrecisionOf(attention) != Precision::kBf16) return rw.Skip("it stays in float");
  if (attention.attrs.String("precision") == "bf16") return rw.Skip("it is in bfloat16 already");
  Attributes attrs = attention.attrs;
  attrs.Set("precision", "bf16");
  return rw.Replace(attention, rw.Op(attention.op(), attention.inputs(), attrs));
}

const PassRegistration kPass("attend-in-bf16",
                             Patterns({{"FusedAttention", UseBf16}, {"HalfAttention", UseBf16}}));

}  // namespace
}  // namespace openatc
