#include "layers.h"

#include <algorithm>
#include <string>
#include <vector>

namespace {

using hobot::dnn::NDArray;

class Blend final : public hobot::dnn::Layer {
 public:
  int32_t Init(const hobot::dnn::Attribute& attributes) override {
    return attributes.GetAttributeValue(&weight_, "weight");
  }

  int32_t Forward(const std::vector<NDArray*>& inputs, std::vector<NDArray*>& outputs,
                  const hbDNNInferCtrlParam* /*control*/) override {
    const hobot::dnn::TShape& shape = outputs[0]->Shape();
    if (inputs[0]->Shape() != shape || inputs[1]->Shape() != shape) return HB_DNN_INVALID_ARGUMENT;
    const float* a = inputs[0]->Dptr<float>();
    const float* b = inputs[1]->Dptr<float>();
    auto* mixed = outputs[0]->Dptr<float>();
    for (uint32_t i = 0, size = shape.ProdSize(); i < size; ++i) {
      mixed[i] = a[i] + weight_ * (b[i] - a[i]);
    }
    return 0;
  }

  std::string GetType() const override { return "Blend"; }
  uint32_t GetInputCount() const override { return 2; }

 private:
  float weight_ = 0;
};

class SplitSign final : public hobot::dnn::Layer {
 public:
  int32_t Forward(const std::vector<NDArray*>& inputs, std::vector<NDArray*>& outputs,
                  const hbDNNInferCtrlParam* /*control*/) override {
    const hobot::dnn::TShape& shape = inputs[0]->Shape();
    if (outputs[0]->Shape() != shape || outputs[1]->Shape() != shape)
      return HB_DNN_INVALID_ARGUMENT;
    const float* x = inputs[0]->Dptr<float>();
    auto* positive = outputs[0]->Dptr<float>();
    auto* negative = outputs[1]->Dptr<float>();
    for (uint32_t i = 0, size = shape.ProdSize(); i < size; ++i) {
      positive[i] = std::max(x[i], 0.0F);
      negative[i] = std::max(-x[i], 0.0F);
    }
    return 0;
  }

  std::string GetType() const override { return "SplitSign"; }
  uint32_t GetOutputCount() const override { return 2; }
};

}  // namespace

hobot::dnn::Layer* CreateBlend() { return new Blend; }
hobot::dnn::Layer* CreateSplitSign() { return new SplitSign; }
