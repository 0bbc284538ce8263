// The operator's ports, attributes and shape function, and the package's entry point.
#include "itex/core/ops/op_init.h"

namespace {

void DefineGelu() {
  TF_OpDefinitionBuilder* gelu = TF_NewOpDefinitionBuilder("Gelu");
  TF_OpDefinitionBuilderSetDoc(
      gelu, "x times the standard normal distribution at x: by tanh if approximate, else by erf.");
  TF_OpDefinitionBuilderAddAttr(gelu, "T: {bfloat16, half, float}");
  TF_OpDefinitionBuilderAddAttr(gelu, "approximate: bool = true");
  TF_OpDefinitionBuilderAddInput(gelu, "features: T");
  TF_OpDefinitionBuilderAddOutput(gelu, "activations: T");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(gelu, unchanged_shape_fn);

  const itex::StatusUniquePtr status(TF_NewStatus());
  TF_RegisterOpDefinition(gelu, status.get());
  ITEX_CHECK_EQ(TF_GetCode(status.get()), TF_OK);
}

}  // namespace

ITEX_REGISTER_OPS(DefineGelu);
