// Turns images of bytes or floats, channels last, into the planes of floats that a network takes.
#pragma once

#include <vector>

#include "dali/pipeline/operator/operator.h"

namespace example {

template <typename Backend>
class NormalizeImage : public dali::Operator<Backend> {
 public:
  explicit NormalizeImage(const dali::OpSpec& spec)
      : dali::Operator<Backend>(spec), mirror_(spec.GetArgument<bool>("mirror")) {}

 protected:
  USE_OPERATOR_MEMBERS();
  using dali::Operator<Backend>::RunImpl;

  bool CanInferOutputs() const override { return true; }

  bool SetupImpl(std::vector<dali::OutputDesc>& outputs,
                 const dali::workspace_t<Backend>& ws) override {
    const auto& images = ws.template InputRef<Backend>(0);
    DALI_ENFORCE(dali::IsType<uint8_t>(images.type()) || dali::IsType<float>(images.type()),
                 "images are uint8 or float, not " + images.type().name());
    // The samples of a model's tensor all have one shape.
    const dali::TensorShape<3> image = images.shape()[0];
    dali::GetSingleOrRepeatedArg(spec_, mean_, "mean", image[2]);
    dali::GetSingleOrRepeatedArg(spec_, deviation_, "std", image[2]);
    for (const float deviation : deviation_) DALI_ENFORCE(deviation > 0, "std must be positive");
    outputs = {{dali::uniform_list_shape(batch_size_, {image[2], image[0], image[1]}),
                dali::TypeTable::GetTypeInfo(dali::DALI_FLOAT)}};
    return true;
  }

  void RunImpl(dali::Workspace<Backend>& ws) override;

 private:
  bool mirror_;
  std::vector<float> mean_;
  std::vector<float> deviation_;
};

}  // namespace example
