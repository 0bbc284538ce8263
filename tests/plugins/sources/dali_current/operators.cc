// Operators in the styles of DALI's current interface.
#include <algorithm>
#include <optional>

#include "dali/pipeline/operator/checkpointing/stateless_operator.h"

namespace {

using dali::CPUBackend;
using dali::OutputDesc;
using dali::Workspace;

// Converts through each way of reaching a sample.
class Scale : public dali::StatelessOperator<CPUBackend> {
 public:
  using StatelessOperator::StatelessOperator;

  bool SetupImpl(std::vector<OutputDesc>& descs, const Workspace& ws) override {
    DALI_ENFORCE(ws.GetInputDataType(0) == DALI_FLOAT, "it takes floats");
    descs = {{ws.GetInputShape(0), spec_.GetArgument<dali::DALIDataType>("dtype")}};
    return true;
  }
  void RunImpl(Workspace& ws) override {
    const auto& in = ws.Input<CPUBackend>(0);
    auto& out = ws.Output<CPUBackend>(0);
    std::vector<float> factors;
    GetPerSampleArgument(factors, "factor", ws, in.num_samples());
    for (int i = 0; i < in.num_samples(); ++i) {
      ws.GetThreadPool().AddWork([&, i] {
        const auto from = dali::view<const float>(in[i]);
        TYPE_SWITCH(
            out.type(), dali::type2id, T, (uint8_t, float),
            (std::transform(from.data, from.data + from.num_elements(), out[i].mutable_data<T>(),
                            [&](float x) { return dali::ConvertSat<T>(x * factors[i]); });),
            (DALI_FAIL("it gives uint8 or float");))
      });
    }
    ws.GetThreadPool().RunAll();
  }
};

// Reverses the batch, in the way that `way` names.
class Reorder : public dali::Operator<CPUBackend> {
 public:
  using Operator::Operator;

  bool HasContiguousOutputs() const override { return false; }
  bool SetupImpl(std::vector<OutputDesc>& /*descs*/, const Workspace& /*ws*/) override {
    return false;
  }
  void RunImpl(Workspace& ws) override {
    const auto& in = ws.Input<CPUBackend>(0);
    auto& out = ws.Output<CPUBackend>(0);
    const auto way = spec_.GetArgument<std::string>("way");
    const int last = in.num_samples() - 1;
    dali::TensorList<CPUBackend> own;  // it is gone before the output is read
    own.Copy(in, ws.output_order());
    if (way == "resize") out.Resize(in.shape(), in.type());
    if (way == "share" || way == "copy") out.SetupLike(in);
    for (int i = 0; i <= last; ++i) {
      if (way == "share") out.SetSample(i, own, last - i);
      if (way == "copy") out.CopySample(i, in, last - i);
      if (way != "resize" && way != "whole") continue;
      void* to = (way == "whole" ? own : out).raw_mutable_tensor(i);
      in.type_info().Copy<CPUBackend, CPUBackend>(to, std::nullopt, in.raw_tensor(last - i),
                                                  std::nullopt, in.shape().tensor_size(i), nullptr);
    }
    if (way == "whole") out.ShareData(own);
    if (way == "unwritten") out.Resize(in.shape(), in.type());
    if (way == "misread") (void)in[0].data<int64_t>();
    if (way == "gpu") (void)ws.Input<dali::GPUBackend>(0);
    if (way == "past") (void)in[last + 1];
  }
};

// The positive elements of each sample, one sample at a time.
class KeepPositive : public dali::Operator<CPUBackend> {
 public:
  using Operator::Operator;
  using Operator::RunImpl;

  bool SetupImpl(std::vector<OutputDesc>& /*descs*/, const Workspace& /*ws*/) override {
    return false;
  }
  void RunImpl(dali::SampleWorkspace& ws) override {
    const auto& in = ws.Input<CPUBackend>(0);
    std::vector<float> kept;
    std::copy_if(in.data<float>(), in.data<float>() + in.size(), std::back_inserter(kept),
                 [](float x) { return x > 0; });
    ws.Output<CPUBackend>(0).Copy(kept);
  }
};

// Each run gives one element more.
class Grow : public dali::Operator<CPUBackend> {
 public:
  using Operator::Operator;

  bool SetupImpl(std::vector<OutputDesc>& descs, const Workspace& ws) override {
    descs = {{dali::uniform_list_shape(ws.GetRequestedBatchSize(0), {++size_}), DALI_INT32}};
    return true;
  }
  void RunImpl(Workspace& ws) override {
    auto& out = ws.Output<CPUBackend>(0);
    std::fill_n(static_cast<int32_t*>(contiguous_raw_mutable_data(out)), out.shape().num_elements(),
                size_);
  }

 private:
  int size_ = 0;
};

}  // namespace

DALI_SCHEMA(ScaleToRGB8)
    .DocStr("Multiplies and converts.")
    .NumInput(1)
    .NumOutput(1)
    .AddOptionalArg("factor", "", 2.0F, true, true)
    .AddOptionalTypeArg("dtype", "", DALI_UINT8);
DALI_REGISTER_OPERATOR(ScaleToRGB8, Scale, dali::CPU);

DALI_SCHEMA(Reorder).NumInput(1).NumOutput(1).AddArg("way", "", DALI_STRING);
DALI_REGISTER_OPERATOR(Reorder, Reorder, dali::CPU);

DALI_SCHEMA(keep_positive).NumInput(1).NumOutput(1).OutputNDim(0, 1).OutputDType(0, std::nullopt);
DALI_REGISTER_OPERATOR(keep_positive, KeepPositive, dali::CPU);

DALI_SCHEMA(Grow).NumInput(1).NumOutput(1).MakeStateful();
DALI_REGISTER_OPERATOR(Grow, Grow, dali::CPU);

#ifdef ON_MOCK
namespace {

// Reverses the batch with copies alone, and so runs on a mock of CUDA.
class ReorderOnGpu : public dali::Operator<dali::GPUBackend> {
 public:
  using Operator::Operator;

  bool SetupImpl(std::vector<OutputDesc>& descs, const Workspace& ws) override {
    descs = {{ws.GetInputShape(0), ws.GetInputDataType(0)}};
    return spec_.GetArgument<std::string>("way") == "copy";
  }
  void RunImpl(Workspace& ws) override {
    dali::TensorList<dali::GPUBackend> own;
    own.Copy(ws.Input<dali::GPUBackend>(0), ws.stream());
    auto& out = ws.Output<dali::GPUBackend>(0);
    out.SetupLike(own);
    const bool shares = spec_.GetArgument<std::string>("way") == "share";
    for (int i = 0, last = own.num_samples() - 1; i <= last; ++i) {
      shares ? out.SetSample(i, own, last - i) : out.CopySample(i, own, last - i, ws.stream());
    }
  }
};

}  // namespace

DALI_REGISTER_OPERATOR(Reorder, ReorderOnGpu, dali::GPU);
#endif
