#include "device/device.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <mutex>
#include <utility>

#include "base/log.h"
#include "base/quote.h"
#include "device/back_ends.h"
#include "openatc/fork_safe.h"

namespace openatc {
namespace {

struct BackEnd {
  std::string_view name;
  Result<std::unique_ptr<Device>> (*open)();
};

constexpr BackEnd kBackEnds[] = {{"cuda", OpenCudaDevice}, {"opencl", OpenOpenClDevice}};

Result<Device*> OpenOnce(const BackEnd& back_end) {
  static auto* const mutex = new ForkSafe<std::mutex>;
  static auto* const devices = new std::map<std::string_view, std::unique_ptr<Device>>;
  const std::lock_guard lock(*mutex);
  std::unique_ptr<Device>& device = (*devices)[back_end.name];
  if (device != nullptr) return device.get();
  ASSIGN_OR_RETURN(device, back_end.open());
  if (IsVerbose()) LogLine(fmt::format("open {}: {}", back_end.name, device->info().description));
  return device.get();
}

std::string DevicesBesides(const BackEnd& missing) {
  std::string text(kCpu);
  for (const BackEnd& back_end : kBackEnds) {
    if (&back_end == &missing) continue;
    const Result<Device*> device = OpenOnce(back_end);
    if (device.ok()) text += fmt::format(", {} ({})", back_end.name, (*device)->info().description);
  }
  return text;
}

Status UnknownDevice(std::string_view name) {
  std::string names(kCpu);
  for (const BackEnd& back_end : kBackEnds) names += fmt::format(", {}", back_end.name);
  return Invalid("{} is not a device; the devices are {}", Quote(name), names)
      .Fix("use one of those");
}

}  // namespace

Status Device::CheckProcess() const {
  if (opener_ == getpid()) return OkStatus();
  return Unsupported("the {} device was opened before this process was forked", info().name)
      .Fix("start workers with spawn, or first use the device after the fork");
}

std::shared_ptr<void> Device::Own(void* handle, std::function<void(void*)> release) const {
  return {handle, [opener = opener_, release = std::move(release)](void* freed) {
            if (opener == getpid()) release(freed);
          }};
}

Status CheckDeviceName(std::string_view name) {
  const auto has_name = [&](const BackEnd& back_end) { return back_end.name == name; };
  return name == kCpu || llvm::any_of(kBackEnds, has_name) ? OkStatus() : UnknownDevice(name);
}

Result<Device*> OpenDevice(std::string_view name) {
  for (const BackEnd& back_end : kBackEnds) {
    if (back_end.name != name) continue;
    Result<Device*> device = OpenOnce(back_end);
    if (device.ok()) {
      RETURN_IF_ERROR((*device)->CheckProcess());
      return device;
    }
    return Error(Code::kNotFound, "there is no {} device: {}\n         this machine has: {}", name,
                 device.status().cause(), DevicesBesides(back_end))
        .Fix(fmt::format("{}, or compile the model for another --device", device.status().fix()));
  }
  return UnknownDevice(name);
}

}  // namespace openatc
