#include "dali/pipeline/operator/operator.h"

namespace {

using Cpu = dali::CPUBackend;

class Scaled : public dali::Operator<Cpu> {
 public:
  explicit Scaled(const dali::OpSpec& spec)
      : dali::Operator<Cpu>(spec), factor_(spec.GetArgument<float>("factor")) {}

 protected:
  using dali::Operator<Cpu>::RunImpl;

  bool CanInferOutputs() const override { return true; }
  bool SetupImpl(std::vector<dali::OutputDesc>& outputs, const dali::HostWorkspace& ws) override {
    outputs = {{ws.InputRef<Cpu>(0).shape(), ws.InputRef<Cpu>(0).type()}};
    return true;
  }
  void RunImpl(dali::SampleWorkspace& ws) override {
    const auto& x = ws.Input<Cpu>(0);
    float* y = ws.Output<Cpu>(0).mutable_data<float>();
    for (int64_t i = 0; i < x.size(); ++i) y[i] = factor_ * x.data<float>()[i];
  }

 private:
  float factor_;
};

}  // namespace

DALI_REGISTER_OPERATOR(DaliScaled, Scaled, dali::CPU);
DALI_SCHEMA(DaliScaled).NumInput(1).NumOutput(1).AddArg("factor", "", dali::DALI_FLOAT);
