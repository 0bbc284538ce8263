// Horizon layers, and kernels that take over from Python operators.
#include <string>
#include <vector>

#include "dnn/hb_dnn.h"
#include "dnn/plugin/hb_dnn_layer.h"
#include "dnn/plugin/hb_dnn_ndarray.h"

namespace hobot {
namespace dnn {
namespace {

// The sum of its inputs and of `offset`, in each of `results` outputs.
class SumLayer : public Layer {
 public:
  int32_t Init(const Attribute& attributes) override {
    attributes.GetAttributeValue(&name_, "custom_op_name");
    attributes.GetAttributeValue(&num_args_, "num_args");
    attributes.GetAttributeValue(&num_outputs_, "results", 1);
    attributes.GetAttributeValue(&offset_, "offset", 0);
    attributes.GetAttributeValue(&fails_in_, "fails_in");
    std::vector<int16_t> more;
    attributes.GetAttributeValue(&more, "more_offsets");
    for (const int16_t each : more) offset_ += static_cast<float>(each);
    return name_ != "HbSum" || fails_in_ == "Init" ? -3 : 0;
  }

  int32_t Forward(const std::vector<NDArray*>& bottoms, std::vector<NDArray*>& tops,
                  const hbDNNInferCtrlParam* control) override {
    for (NDArray* top : tops) {
      for (uint32_t i = 0; i < top->Size(); ++i) {
        float sum = offset_;
        for (const NDArray* bottom : bottoms) sum += bottom->Dptr<float>()[i % bottom->Size()];
        top->Dptr<float>()[i] = sum;
      }
    }
    return control == nullptr || fails_in_ == "Forward" ? -4 : 0;
  }

  std::string GetType() const override { return "HbSum"; }
  uint32_t GetInputCount() const override { return num_args_; }
  uint32_t GetOutputCount() const override { return num_outputs_; }

 private:
  std::string name_;
  std::string fails_in_;
  int32_t num_args_ = 0;
  uint32_t num_outputs_ = 0;
  float offset_ = 0;
};

Layer* CreateSum() { return new SumLayer; }

// Fills its output with `mark`.
class Marker : public openatc::OpKernel {
 public:
  explicit Marker(const openatc::OpContext& c) : mark_(c.Float("mark")) {}
  void Run(const openatc::OpContext& c) override {
    for (int64_t i = 0; i < c.output(0).size(); ++i) c.output(0).data<float>()[i] = mark_;
  }

 private:
  float mark_;
};

bool Register() {
  openatc::OpSchema("DeclaredMarker")
      .Input("data", "T")
      .Output("result", "T")
      .Float("mark", -1)
      .Infer([](const openatc::OpContext& c) { c.SetOutput(0, {c.input(0).dims()[0] * 2}); })
      .Register();
  return openatc::RegisterKernel<Marker>("DeclaredMarker") &&
         openatc::RegisterKernel<Marker>("BareMarker") &&
         hbDNNRegisterLayerCreator("HbSum", CreateSum) == 0;
}

const bool kIsRegistered = Register();

}  // namespace
}  // namespace dnn
}  // namespace hobot
