// The device that OPENATC_OPENCL_DEVICE names, or else the first GPU, or else the first of any
// kind.
#include <llvm/ADT/StringRef.h>

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "base/quote.h"
#include "device/back_ends.h"
#include "device/opencl_driver.h"

namespace openatc {
namespace {

constexpr const char* kChoiceVariable = "OPENATC_OPENCL_DEVICE";

struct Candidate {
  void* platform;
  void* id;
  int ordinal;
  std::string name;
  bool is_gpu;
};

Status Check(std::string_view function, opencl::Code code) {
  if (code == 0) return OkStatus();
  const bool lacks_memory = code == opencl::kAllocationFailure ||
                            code == opencl::kOutOfHostMemory || code == opencl::kInvalidBufferSize;
  return Error(lacks_memory ? Code::kOutOfMemory : Code::kIo, "{} gave the OpenCL error {}",
               function, code)
      .Fix(lacks_memory ? "use smaller inputs, or free some of the device's memory"
                        : "check the device with clinfo");
}

// A platform whose query fails has no device to offer.
template <typename Query>
std::vector<void*> ListHandles(Query query) {
  uint32_t count = 0;
  if (query(0, nullptr, &count) != 0 || count == 0) return {};
  std::vector<void*> handles(count);
  if (query(count, handles.data(), nullptr) != 0) return {};
  return handles;
}

std::vector<Candidate> ListCandidates(const opencl::Driver& driver) {
  std::vector<Candidate> candidates;
  for (void* platform : ListHandles(driver.clGetPlatformIDs)) {
    const auto query = [&](uint32_t size, void** ids, uint32_t* count) {
      return driver.clGetDeviceIDs(platform, opencl::kAnyType, size, ids, count);
    };
    for (void* id : ListHandles(query)) {
      char name[1024] = {};
      uint64_t type = 0;
      driver.clGetDeviceInfo(id, opencl::kDeviceName, sizeof(name) - 1, name, nullptr);
      driver.clGetDeviceInfo(id, opencl::kDeviceType, sizeof(type), &type, nullptr);
      candidates.push_back({platform, id, static_cast<int>(candidates.size()), name,
                            (type & opencl::kGpuType) != 0});
    }
  }
  return candidates;
}

Result<Candidate> Choose(const std::vector<Candidate>& candidates) {
  if (candidates.empty()) {
    return Error(Code::kNotFound, "no OpenCL platform offers one")
        .Fix("install the OpenCL driver of your GPU, or PoCL");
  }
  const llvm::StringRef wanted = llvm::StringRef(std::getenv(kChoiceVariable)).trim();
  int ordinal = 0;
  const bool is_number = !wanted.getAsInteger(10, ordinal);
  std::string listed;
  for (const Candidate& candidate : candidates) {
    const bool is_named = is_number ? candidate.ordinal == ordinal
                                    : llvm::StringRef(candidate.name).contains_insensitive(wanted);
    if (wanted.empty() ? candidate.is_gpu : is_named) return candidate;
    listed +=
        fmt::format("{}{} ({})", listed.empty() ? "" : ", ", candidate.ordinal, candidate.name);
  }
  if (wanted.empty()) return candidates[0];
  return Error(Code::kNotFound, "{} is {}, and OpenCL's devices are {}", kChoiceVariable,
               Quote(wanted.str()), listed)
      .Fix("set it to one's number or to a part of its name");
}

class OpenClDevice final : public Device {
 public:
  OpenClDevice(const opencl::Driver& driver, const Candidate& chosen, void* context)
      : driver_(driver),
        name_(chosen.name),
        info_{"opencl", name_.c_str(), context, chosen.id, chosen.ordinal} {}

  const openatc_device& info() const override { return info_; }

  Result<std::shared_ptr<void>> Allocate(size_t bytes) override {
    opencl::Code code = 0;
    void* buffer = driver_.clCreateBuffer(info_.context, opencl::kReadWrite, bytes, nullptr, &code);
    RETURN_IF_ERROR(Check("clCreateBuffer", code));
    return Own(buffer, driver_.clReleaseMemObject);
  }

  Result<std::shared_ptr<void>> MakeQueue() override {
    opencl::Code code = 0;
    void* queue = driver_.clCreateCommandQueue(info_.context, info_.id, 0, &code);
    RETURN_IF_ERROR(Check("clCreateCommandQueue", code));
    return Own(queue, driver_.clReleaseCommandQueue);
  }

  Status Copy(void* queue, openatc_copy_kind kind, Address to, Address from,
              size_t bytes) override {
    if (kind == OPENATC_HOST_TO_DEVICE) {
      RETURN_IF_ERROR(
          Check("clEnqueueWriteBuffer",
                driver_.clEnqueueWriteBuffer(queue, to.base, opencl::kBlocking, to.offset, bytes,
                                             static_cast<std::byte*>(from.base) + from.offset, 0,
                                             nullptr, nullptr)));
      // A blocking write may return once the data is staged.
      return Wait(queue);
    }
    if (kind == OPENATC_DEVICE_TO_HOST) {
      return Check("clEnqueueReadBuffer",
                   driver_.clEnqueueReadBuffer(queue, from.base, opencl::kBlocking, from.offset,
                                               bytes, static_cast<std::byte*>(to.base) + to.offset,
                                               0, nullptr, nullptr));
    }
    return Check("clEnqueueCopyBuffer",
                 driver_.clEnqueueCopyBuffer(queue, from.base, to.base, from.offset, to.offset,
                                             bytes, 0, nullptr, nullptr));
  }

  Status Clear(void* queue, void* memory, size_t bytes) override {
    const uint8_t zero = 0;
    return Check("clEnqueueFillBuffer",
                 driver_.clEnqueueFillBuffer(queue, memory, &zero, sizeof(zero), 0, bytes, 0,
                                             nullptr, nullptr));
  }

  Status Wait(void* queue) override { return Check("clFinish", driver_.clFinish(queue)); }

 private:
  opencl::Driver driver_;
  std::string name_;
  openatc_device info_;
};

}  // namespace

Result<std::unique_ptr<Device>> OpenOpenClDevice() {
  const Result<opencl::Driver> driver = LoadDriver<opencl::Driver>("libOpenCL.so.1");
  RETURN_IF_ERROR(driver.status().Fix("install an OpenCL loader and the driver of your GPU"));
  ASSIGN_OR_RETURN(const Candidate chosen, Choose(ListCandidates(*driver)));
  const intptr_t properties[] = {opencl::kContextPlatform,
                                 reinterpret_cast<intptr_t>(chosen.platform), 0};
  opencl::Code code = 0;
  void* context = driver->clCreateContext(properties, 1, &chosen.id, nullptr, nullptr, &code);
  RETURN_IF_ERROR(Check("clCreateContext", code));
  return std::make_unique<OpenClDevice>(*driver, chosen, context);
}

}  // namespace openatc
