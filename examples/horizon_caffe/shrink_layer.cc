// The C++ form of the operator in shrink.py. It registers itself as its library loads.
#include <algorithm>
#include <string>
#include <vector>

#include "dnn/plugin/hb_dnn_layer.h"

namespace {

using hobot::dnn::NDArray;

class Shrink final : public hobot::dnn::Layer {
 public:
  int32_t Init(const hobot::dnn::Attribute& attributes) override {
    const int32_t status = attributes.GetAttributeValue(&threshold_, "threshold");
    return status != 0 ? status : attributes.GetAttributeValue(&gain_, "gain");
  }

  int32_t Forward(const std::vector<NDArray*>& inputs, std::vector<NDArray*>& outputs,
                  const hbDNNInferCtrlParam* /*control*/) override {
    if (inputs[0]->Shape() != outputs[0]->Shape()) return HB_DNN_INVALID_ARGUMENT;
    const float* x = inputs[0]->Dptr<float>();
    auto* y = outputs[0]->Dptr<float>();
    for (uint32_t i = 0, size = outputs[0]->Size(); i < size; ++i) {
      y[i] = gain_ * (x[i] - std::min(std::max(x[i], -threshold_), threshold_));
    }
    return 0;
  }

  std::string GetType() const override { return "Shrink"; }

 private:
  float threshold_ = 0;
  float gain_ = 1;
};

hobot::dnn::Layer* CreateShrink() { return new Shrink; }

const int32_t kRegistered = hbDNNRegisterLayerCreator("Shrink", CreateShrink);

}  // namespace
