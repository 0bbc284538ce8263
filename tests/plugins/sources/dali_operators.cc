// DALI operators in the styles that real ones have. C++11.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>

#include "dali/pipeline/operator/operator.h"

namespace dali {
namespace {

// Sizes its outputs as it runs.
class Uninferred : public Operator<CPUBackend> {
 public:
  explicit Uninferred(const OpSpec& spec) : Operator<CPUBackend>(spec) {}
  bool SetupImpl(vector<OutputDesc>&, const HostWorkspace&) override { return false; }

 protected:
  using Operator<CPUBackend>::RunImpl;
};

class Inferred : public Operator<CPUBackend> {
 public:
  explicit Inferred(const OpSpec& spec) : Operator<CPUBackend>(spec) {}
  bool CanInferOutputs() const override { return true; }

 protected:
  using Operator<CPUBackend>::RunImpl;
};

template <typename Backend>
class Echo : public Operator<Backend> {
 public:
  explicit Echo(const OpSpec& spec) : Operator<Backend>(spec) {}
  DISABLE_COPY_MOVE_ASSIGN(Echo);

 protected:
  using Operator<Backend>::RunImpl;
  bool CanInferOutputs() const override { return true; }
  bool SetupImpl(vector<OutputDesc>& descs, const workspace_t<Backend>& ws) override {
    descs = {{ws.template InputRef<Backend>(0).shape(), ws.template InputRef<Backend>(0).type()}};
    return true;
  }
  void RunImpl(Workspace<Backend>& ws) override {
    const auto& in = ws.template Input<Backend>(0);
    in.type().template Copy<Backend, Backend>(ws.template Output<Backend>(0).raw_mutable_data(),
                                              in.raw_data(), in.size(), ws.stream());
  }
};

// The weighted sum of its inputs, as the type that `dtype` names.
class Blend : public Inferred {
 public:
  explicit Blend(const OpSpec& spec) : Inferred(spec) {
    GetSingleOrRepeatedArg(spec, weights_, "weights", spec.NumInput());
  }

  bool SetupImpl(vector<OutputDesc>& descs, const HostWorkspace& ws) override {
    const TensorListShape<> shape = ws.InputRef<CPUBackend>(0).shape();
    for (int i = 1; i < ws.NumInput(); ++i) {
      DALI_ENFORCE(ws.InputRef<CPUBackend>(i).shape() == shape,
                   make_string("input ", i, " differs"));
    }
    descs = {{shape, TypeTable::GetTypeInfo(spec_.GetArgument<DALIDataType>("dtype"))}};
    return true;
  }

  void RunImpl(HostWorkspace& ws) override {
    TYPE_SWITCH(ws.OutputRef<CPUBackend>(0).type().id(), type2id, Out,
                (uint8_t, int16_t, int64_t, float16, float), (Mix<Out>(ws);),
                DALI_FAIL("it cannot make that type"))
  }

 private:
  using Inferred::RunImpl;

  // The jobs are left in the queue.
  template <typename Out>
  void Mix(HostWorkspace& ws) {
    const auto outputs = view<Out>(ws.OutputRef<CPUBackend>(0));
    for (int sample = 0; sample < batch_size_; ++sample) {
      ws.GetThreadPool().DoWorkWithID([this, &ws, outputs, sample](int) {
        for (int64_t i = 0; i < outputs[sample].num_elements(); ++i) {
          float sum = 0;
          for (int input = 0; input < ws.NumInput(); ++input) {
            sum += weights_[input] * ws.InputRef<CPUBackend>(input).tensor<float>(sample)[i];
          }
          outputs[sample].data[i] = ConvertSat<Out>(sum);
        }
      });
    }
  }

  vector<float> weights_;
};

// The positive elements of each sample, and their number.
class Positives : public Uninferred {
 public:
  using Uninferred::RunImpl;
  using Uninferred::Uninferred;

  void RunImpl(SampleWorkspace& ws) override {
    const auto& in = ws.Input<CPUBackend>(0);
    vector<float> kept;
    for (Index i = 0; i < in.size(); ++i) {
      if (in.data<float>()[i] > 0) kept.push_back(in.data<float>()[i]);
    }
    ws.Output<CPUBackend>(0).Resize({kept.size()});
    std::copy(kept.begin(), kept.end(), ws.Output<CPUBackend>(0).mutable_data<float>());
    ws.Output<CPUBackend>(1).Resize({});
    *ws.Output<CPUBackend>(1).mutable_data<int>() = static_cast<int>(kept.size());
  }
};

// 0, 1, ... up to each sample's value, which SetupImpl reads.
class CountTo : public Inferred {
 public:
  using Inferred::Inferred;
  using Inferred::RunImpl;

  bool SetupImpl(vector<OutputDesc>& descs, const HostWorkspace& ws) override {
    TensorListShape<> shape(batch_size_, 1);
    for (int i = 0; i < batch_size_; ++i) {
      auto extents = shape.tensor_shape_span(i);
      extents[0] = *ws.Input<CPUBackend>(0, i).data<int>();
    }
    descs = {{shape, TypeInfo::Create<int>()}};
    return true;
  }
  void RunImpl(SampleWorkspace& ws) override {
    const auto out = view<int, 1>(ws.Output<CPUBackend>(0));
    for (int i = 0; i < out.shape[0]; ++i) *out(i) = i;
  }
};

// Each input comes out as often as `copies` says.
class Fan : public Uninferred {
 public:
  using Uninferred::RunImpl;
  using Uninferred::Uninferred;

  void RunImpl(HostWorkspace& ws) override {
    for (int i = 0; i < ws.NumOutput(); ++i) {
      ws.OutputRef<CPUBackend>(i).ShareData(&ws.InputRef<CPUBackend>(i % ws.NumInput()));
    }
  }
};

// Its arguments, as text.
class Arguments : public Uninferred {
 public:
  using Uninferred::RunImpl;
  using Uninferred::Uninferred;

  void RunImpl(SampleWorkspace& ws) override {
    float limit = -1;
    const bool has_limit = spec_.TryGetArgument(limit, "limit");
    string text = make_string(
        "count=", spec_.GetArgument<int>("count", &ws, ws.data_idx()),
        " label=", spec_.GetArgument<string>("label"), spec_.HasArgument("label") ? "(given)" : "",
        " flag=", spec_.GetArgument<bool>("flag"), " limit=", has_limit, ",", limit,
        " exact=", spec_.GetArgument<double>("tenth") == 0.1, " sizes=");
    for (const int size : spec_.GetRepeatedArgument<int>("sizes")) text += make_string(size, ",");
    ws.Output<CPUBackend>(0).Copy(vector<uint8_t>(text.begin(), text.end()), nullptr);
  }
};

// Each sample gives its thread's number, once two threads have been seen at work together.
class Meet : public Uninferred {
 public:
  using Uninferred::RunImpl;
  using Uninferred::Uninferred;

  void RunImpl(SampleWorkspace& ws) override {
    std::unique_lock<std::mutex> lock(mutex_);
    threads_.insert(ws.thread_idx());
    arrival_.notify_all();
    DALI_ENFORCE(
        arrival_.wait_for(lock, std::chrono::minutes(1), [&] { return threads_.size() > 1; }));
    ws.Output<CPUBackend>(0).Copy(vector<int>{ws.thread_idx(), num_threads_, batch_size_}, nullptr);
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrival_;
  std::set<int> threads_;
};

// Makes the mistake that its input's first element numbers.
class Blunder : public Uninferred {
 public:
  using Uninferred::RunImpl;
  using Uninferred::Uninferred;

  void RunImpl(SampleWorkspace& ws) override {
    const auto& in = ws.Input<CPUBackend>(0);
    auto& out = ws.Output<CPUBackend>(0);
    // clang-format off
    switch (static_cast<int>(*in.data<float>())) {
      case 1: DALI_FAIL("no good");
      case 2: in.data<int>(); break;
      case 3: out.Copy(vector<int>{1}, nullptr); return;
      case 4: return;
      case 5: in.dim(1); break;
      case 6: ws.Input<CPUBackend>(1); break;
      case 7: spec_.GetArgument<int>("size"); break;
      case 8: out.Resize({2, -1}); break;
      case 9: ws.Input<GPUBackend>(0); break;
      case 10: out.Resize(in.shape(), in.type()); return;
      default: break;
    }
    // clang-format on
    out.Copy(in, nullptr);
  }
};

class Seed : public Uninferred {
 public:
  using Uninferred::RunImpl;
  using Uninferred::Uninferred;

  void RunImpl(SampleWorkspace& ws) override {
    ws.Output<CPUBackend>(0).Copy(vector<int64_t>{spec_.GetArgument<int64_t>("seed")}, nullptr);
  }
};

}  // namespace

DALI_REGISTER_OPERATOR(Seed, Seed, CPU);
DALI_SCHEMA(Seed).NumInput(0).NumOutput(1).OutputDType(0, DALI_INT64);

DALI_SCHEMA(Echo).DocStr("Gives its input back.").NumInput(1).NumOutput(1);
DALI_REGISTER_OPERATOR(Echo, Echo<CPUBackend>, CPU);

DALI_REGISTER_OPERATOR(Blend, Blend, CPU);
DALI_SCHEMA(Blend)
    .NumInput(1, 3)
    .NumOutput(1)
    .AddOptionalArg("weights", "", vector<float>{1})
    .AddOptionalArg("dtype", "", DALI_FLOAT);

DALI_REGISTER_OPERATOR(Positives, Positives, CPU);
DALI_SCHEMA(Positives).NumInput(1).NumOutput(2).OutputDType(1, DALI_INT32).OutputNDim(1, 0);

DALI_REGISTER_OPERATOR(CountTo, CountTo, CPU);
DALI_SCHEMA(CountTo).NumInput(1).NumOutput(1);

DALI_REGISTER_OPERATOR(Fan, Fan, CPU);
DALI_SCHEMA(Fan).NumInput(1, 100).AddArg("copies", "", DALI_INT32).OutputFn([](const OpSpec& spec) {
  return spec.NumInput() * spec.GetArgument<int>("copies");
});

DALI_REGISTER_OPERATOR(Arguments, Arguments, CPU);
DALI_SCHEMA(Arguments)
    .NumInput(0)
    .NumOutput(1)
    .OutputDType(0, DALI_UINT8)
    .AddParent("Counted")
    .AddOptionalArg("label", "", "none")
    .AddOptionalArg("flag", "", true)
    .AddOptionalArg("tenth", "", 0.1)
    .AddOptionalArg<float>("limit", "", nullptr)
    .AddOptionalArg("sizes", "", vector<int>());
DALI_SCHEMA(Counted).AddArg("count", "", DALI_INT32);

DALI_REGISTER_OPERATOR(Meet, Meet, CPU);
DALI_SCHEMA(Meet).NumInput(1).NumOutput(1).OutputDType(0, DALI_INT32);

DALI_REGISTER_OPERATOR(Blunder, Blunder, CPU);
DALI_SCHEMA(Blunder).NumInput(1).NumOutput(1);

}  // namespace dali
