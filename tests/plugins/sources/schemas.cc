// Operators that have a schema and no parser plugin.
#include "openatc/kernel.h"

namespace {

using openatc::OpContext;

struct Affine : openatc::OpKernel {
  explicit Affine(const OpContext& /*c*/) {}
  void Run(const OpContext& c) override {
    const float factor = c.Bool("negate") ? -c.Float("factor") : c.Float("factor");
    float sum = 0;
    for (const float term : c.Floats("terms")) sum += term;
    const float* x = c.input(0).data<const float>();
    for (int64_t i = 0; i < c.input(0).size(); ++i) {
      c.output(0).data<float>()[i] = factor * x[i] + sum;
    }
  }
};

bool Register(const char* name) {
  return openatc::RegisterKernel<Affine>(name) &&
         openatc::OpSchema(name, "Multiplies, and adds the terms.")
             .Input("x", "T", {OPENATC_F32})
             .Output("y", "T")
             .Float("factor", 2)
             .Bool("negate", false)
             .Floats("terms", {1})
             .Infer([](const OpContext& c) { c.SetOutput(0, c.input(0).dims()); })
             .Register();
}

// The ONNX and GE numbers of i64 differ.
OPENATC_REGISTRAR(bool) =
    openatc::RegisterKernel<Affine>("Defaults") && openatc::OpSchema("Defaults")
                                                       .Output("y")
                                                       .Bool("flag", true)
                                                       .DType("to", OPENATC_I64)
                                                       .Floats("terms", {0.1F})
                                                       .Register();

// All but the first are names of ONNX's own.
OPENATC_REGISTRAR(bool) = Register("Affine2D") && Register("Gelu") && Register("Adam") &&
                          Register("AscendQuant");

}  // namespace
