#include "tests/support/interfaces.h"

#include <cstring>
#include <new>
#include <optional>
#include <string_view>

#include "acl/acl.h"
#include "dnn/hb_dnn.h"
#include "openatc/model.h"

namespace openatc {
namespace {

constexpr int64_t kDims[] = {1, 8, 16, 16};

Outcome OutcomeOf(std::string_view code) {
  if (code == "SUCCESS") return Outcome::kOk;
  return code == "OUT_OF_MEMORY" ? Outcome::kOutOfMemory : Outcome::kOtherFailure;
}

Outcome OutcomeOf(int32_t status, int32_t out_of_memory) {
  if (status == 0) return Outcome::kOk;
  return status == out_of_memory ? Outcome::kOutOfMemory : Outcome::kOtherFailure;
}

LoadOptions Options(bool copy) {
  LoadOptions options;
  options.threads = 2;
  options.copy = copy;
  return options;
}

class CCaller final : public Caller {
 public:
  ~CCaller() override { openatc_model_free(model_); }

  Outcome Load(const char* path, bool copy) override {
    const LoadOptions options = Options(copy);
    return Take(openatc_model_load(path, &options, &model_));
  }

  Outcome Run(const Image& x, Image& y) override {
    openatc_tensor view = {OPENATC_F32, 4, kDims, x.data(), sizeof(x)};
    openatc_value* input = nullptr;
    openatc_value* output = nullptr;
    openatc_error* error = openatc_value_of_tensor(&view, 0, &input);
    if (error == nullptr) error = openatc_model_run(model_, nullptr, &input, 1, &output);
    if (error == nullptr) error = openatc_value_tensor(output, &view);
    if (error == nullptr) std::memcpy(y.data(), view.data, sizeof(y));
    openatc_value_free(input);
    openatc_value_free(output);
    return Take(error);
  }

 private:
  static Outcome Take(openatc_error* error) {
    const Outcome outcome = OutcomeOf(openatc_error_code(error));
    openatc_error_free(error);
    return outcome;
  }

  openatc_model* model_ = nullptr;
};

class CppCaller final : public Caller {
 public:
  Outcome Load(const char* path, bool copy) override {
    return Try([&] { model_ = Model::Load(path, Options(copy)); });
  }

  Outcome Run(const Image& x, Image& y) override {
    return Try([&] {
      const Value input = Value::Borrow(OPENATC_F32, {kDims, kDims + 4}, x.data(), sizeof(x));
      std::memcpy(y.data(), model_.value().Run({input}).at(0).raw_data(), sizeof(y));
    });
  }

 private:
  template <typename Body>
  static Outcome Try(Body body) try {
    body();
    return Outcome::kOk;
  } catch (const ModelError& error) {
    return OutcomeOf(error.code());
  } catch (const std::bad_alloc&) {
    return Outcome::kOutOfMemory;
  }

  std::optional<Model> model_;
};

template <bool kOnStream>
class AclCaller final : public Caller {
 public:
  AclCaller() {
    aclInit(nullptr);
    aclrtSetDevice(0);
    if (kOnStream) aclrtCreateStream(&stream_);
    for (size_t i = 0; i < 2; ++i) {
      sets_[i] = aclmdlCreateDataset();
      buffers_[i] = aclCreateDataBuffer(images_[i].data(), sizeof(Image));
      aclmdlAddDatasetBuffer(sets_[i], buffers_[i]);
    }
  }
  ~AclCaller() override {
    for (aclmdlDataset* set : sets_) aclmdlDestroyDataset(set);
    for (aclDataBuffer* buffer : buffers_) aclDestroyDataBuffer(buffer);
    aclFinalize();
  }

  Outcome Load(const char* path, bool /*copy*/) override {
    return OutcomeOf(aclmdlLoadFromFile(path, &model_), ACL_ERROR_BAD_ALLOC);
  }

  Outcome Run(const Image& x, Image& y) override {
    images_ = {x, {}};
    aclError status = kOnStream ? aclmdlExecuteAsync(model_, sets_[0], sets_[1], stream_)
                                : aclmdlExecute(model_, sets_[0], sets_[1]);
    if (kOnStream && status == ACL_SUCCESS) status = aclrtSynchronizeStream(stream_);
    y = images_[1];
    return OutcomeOf(status, ACL_ERROR_BAD_ALLOC);
  }

 private:
  uint32_t model_ = 0;
  aclrtStream stream_ = nullptr;
  std::array<Image, 2> images_{};
  std::array<aclDataBuffer*, 2> buffers_{};
  std::array<aclmdlDataset*, 2> sets_{};
};

class HorizonCaller final : public Caller {
 public:
  ~HorizonCaller() override {
    if (packed_ != nullptr) hbDNNRelease(packed_);
  }

  Outcome Load(const char* path, bool /*copy*/) override {
    return OutcomeOf(hbDNNInitializeFromFiles(&packed_, &path, 1), HB_DNN_OUT_OF_MEMORY);
  }

  Outcome Run(const Image& x, Image& y) override {
    const char** names = nullptr;
    int32_t count = 0;
    hbDNNHandle_t model = nullptr;
    hbDNNTaskHandle_t task = nullptr;
    hbDNNInferCtrlParam control = {};
    hbDNNTensor input = {};
    hbDNNTensor output = {};
    hbDNNTensor* outputs = &output;
    input.sysMem[0].virAddr = const_cast<float*>(x.data());
    output.sysMem[0].virAddr = y.data();
    input.sysMem[0].memSize = output.sysMem[0].memSize = sizeof(Image);
    int32_t status = hbDNNGetModelNameList(&names, &count, packed_);
    if (status == 0) status = hbDNNGetModelHandle(&model, packed_, names[0]);
    if (status == 0) status = hbDNNGetInputTensorProperties(&input.properties, model, 0);
    if (status == 0) status = hbDNNGetOutputTensorProperties(&output.properties, model, 0);
    if (status == 0) status = hbDNNInfer(&task, &outputs, &input, model, &control);
    if (status == 0) status = hbDNNWaitTaskDone(task, 0);
    if (task != nullptr) hbDNNReleaseTask(task);
    return OutcomeOf(status, HB_DNN_OUT_OF_MEMORY);
  }

 private:
  hbPackedDNNHandle_t packed_ = nullptr;
};

template <typename T>
std::unique_ptr<Caller> Make() {
  return std::make_unique<T>();
}

}  // namespace

std::array<Interface, 5> Interfaces() {
  return {{{"C", Make<CCaller>},
           {"Cpp", Make<CppCaller>},
           {"Acl", Make<AclCaller<false>>},
           {"AclStream", Make<AclCaller<true>>},
           {"Horizon", Make<HorizonCaller>}}};
}

}  // namespace openatc
