// The first visible GPU, in its primary context, which kernels on CUDA's runtime API share.
#include <bit>

#include "base/thread_pool.h"
#include "device/back_ends.h"
#include "device/cuda_driver.h"

namespace openatc {
namespace {

cuda::Pointer OnDevice(Address address) {
  return std::bit_cast<cuda::Pointer>(address.base) + address.offset;
}

void* OnHost(Address address) { return static_cast<std::byte*>(address.base) + address.offset; }

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const cuda::Driver& driver) : driver_(driver) {}

  Status Open() {
    RETURN_IF_ERROR(Check("cuInit", driver_.cuInit(0)));
    RETURN_IF_ERROR(Check("cuDeviceGet", driver_.cuDeviceGet(&info_.ordinal, 0)));
    RETURN_IF_ERROR(
        Check("cuDeviceGetName", driver_.cuDeviceGetName(name_, sizeof(name_) - 1, info_.ordinal)));
    return Check("cuDevicePrimaryCtxRetain",
                 driver_.cuDevicePrimaryCtxRetain(&info_.context, info_.ordinal));
  }

  const openatc_device& info() const override { return info_; }

  Result<std::shared_ptr<void>> Allocate(size_t bytes) override {
    cuda::Pointer memory = 0;
    RETURN_IF_ERROR(Call("cuMemAlloc", [&] { return driver_.cuMemAlloc_v2(&memory, bytes); }));
    return Own(std::bit_cast<void*>(memory), [this](void* freed) {
      InContext([&] {
        // cuMemFree only may wait for the work that is queued on the memory.
        driver_.cuCtxSynchronize();
        return driver_.cuMemFree_v2(OnDevice({freed}));
      });
    });
  }

  Result<std::shared_ptr<void>> MakeQueue() override {
    void* stream = nullptr;
    RETURN_IF_ERROR(Call("cuStreamCreate",
                         [&] { return driver_.cuStreamCreate(&stream, cuda::kBlockingStream); }));
    return Own(stream, [this](void* freed) {
      InContext([&] { return driver_.cuStreamDestroy_v2(freed); });
    });
  }

  Status Copy(void* queue, openatc_copy_kind kind, Address to, Address from,
              size_t bytes) override {
    RETURN_IF_ERROR(Call("cuMemcpyAsync", [&] {
      if (kind == OPENATC_HOST_TO_DEVICE) {
        return driver_.cuMemcpyHtoDAsync_v2(OnDevice(to), OnHost(from), bytes, queue);
      }
      if (kind == OPENATC_DEVICE_TO_HOST) {
        return driver_.cuMemcpyDtoHAsync_v2(OnHost(to), OnDevice(from), bytes, queue);
      }
      return driver_.cuMemcpyDtoDAsync_v2(OnDevice(to), OnDevice(from), bytes, queue);
    }));
    // Even after an upload: the driver reads pinned memory later, and a caller's may be pinned.
    return kind == OPENATC_DEVICE_TO_DEVICE ? OkStatus() : Wait(queue);
  }

  Status Clear(void* queue, void* memory, size_t bytes) override {
    return Call("cuMemsetD8Async",
                [&] { return driver_.cuMemsetD8Async(OnDevice({memory}), 0, bytes, queue); });
  }

  Status Wait(void* queue) override {
    return Call("cuStreamSynchronize", [&] { return driver_.cuStreamSynchronize(queue); });
  }

  bool Enter() override { return driver_.cuCtxPushCurrent_v2(info_.context) == 0; }

  void Leave() override {
    void* context = nullptr;
    driver_.cuCtxPopCurrent_v2(&context);
  }

 private:
  // The thread may be the application's, with a context of its own.
  cuda::Code InContext(FunctionRef<cuda::Code()> call) {
    if (const cuda::Code code = driver_.cuCtxPushCurrent_v2(info_.context); code != 0) return code;
    const cuda::Code code = call();
    Leave();
    return code;
  }

  Status Call(std::string_view function, FunctionRef<cuda::Code()> call) {
    return Check(function, InContext(call));
  }

  Status Check(std::string_view function, cuda::Code code) const {
    if (code == 0) return OkStatus();
    const char* name = nullptr;
    driver_.cuGetErrorName(code, &name);
    const bool lacks_memory = code == cuda::kOutOfMemory;
    return Error(lacks_memory ? Code::kOutOfMemory : Code::kIo, "{} gave {} ({})", function,
                 name == nullptr ? "an error" : name, code)
        .Fix(lacks_memory ? "use smaller inputs, or free some of the GPU's memory"
                          : "check the GPU with nvidia-smi, and CUDA_VISIBLE_DEVICES");
  }

  cuda::Driver driver_;
  char name_[256] = {};
  openatc_device info_ = {"cuda", name_};
};

}  // namespace

Result<std::unique_ptr<Device>> OpenCudaDevice() {
  const Result<cuda::Driver> driver = LoadDriver<cuda::Driver>("libcuda.so.1");
  RETURN_IF_ERROR(driver.status().Fix("install NVIDIA's driver"));
  auto device = std::make_unique<CudaDevice>(*driver);
  RETURN_IF_ERROR(device->Open());
  return device;
}

}  // namespace openatc
