#include "dnn/hb_dnn.h"
#include "dnn/plugin/hb_dnn_layer.h"

namespace hobot {
namespace dnn {
namespace {

class ScaledLayer : public Layer {
 public:
  int32_t Init(const Attribute& attributes) override {
    attributes.GetAttributeValue(&factor_, "factor");
    return 0;
  }

  int32_t Forward(const std::vector<NDArray*>& bottoms, std::vector<NDArray*>& tops,
                  const hbDNNInferCtrlParam*) override {
    for (uint32_t i = 0; i < tops[0]->Size(); ++i) {
      tops[0]->Dptr<float>()[i] = factor_ * bottoms[0]->Dptr<float>()[i];
    }
    return 0;
  }

  std::string GetType() const override { return "HorizonScaled"; }

 private:
  float factor_ = 0;
};

Layer* Create() { return new ScaledLayer; }
const int32_t kRegistered = hbDNNRegisterLayerCreator("HorizonScaled", Create);

}  // namespace
}  // namespace dnn
}  // namespace hobot
