// Processors with memory of their own. A driver is loaded when its device is first asked for.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "base/status.h"
#include "openatc/kernel_c.h"

namespace openatc {

inline constexpr std::string_view kCpu = "cpu";

// A device's memory is known by a handle that only its driver can add to, hence the offset.
struct Address {
  void* base;
  size_t offset = 0;
};

// What a back end implements. Safe to use from any thread, and never freed.
class Device {
 public:
  virtual ~Device() = default;

  virtual const openatc_device& info() const = 0;
  // `bytes` is not 0, here and below. Memory may be let go of while queued work still uses it.
  virtual Result<std::shared_ptr<void>> Allocate(size_t bytes) = 0;
  // An in-order queue.
  virtual Result<std::shared_ptr<void>> MakeQueue() = 0;
  // Waits if either side is the host's.
  virtual Status Copy(void* queue, openatc_copy_kind kind, Address to, Address from,
                      size_t bytes) = 0;
  // Queues the zeroing of the first bytes of an allocation.
  virtual Status Clear(void* queue, void* memory, size_t bytes) = 0;
  virtual Status Wait(void* queue) = 0;
  // Around a kernel's code, for a driver that has a current device. Leave follows only a true.
  virtual bool Enter() { return false; }
  virtual void Leave() {}

  // No driver survives fork: a call in the child would fail obscurely, or never return.
  Status CheckProcess() const;
  // The last holder calls `release`, unless it is in a forked child.
  std::shared_ptr<void> Own(void* handle, std::function<void(void*)> release) const;

 private:
  pid_t opener_ = getpid();
};

// The error lists the names that there are, "cpu" included.
Status CheckDeviceName(std::string_view name);
// Any but the CPU. The error lists the devices that this machine has.
Result<Device*> OpenDevice(std::string_view name);

}  // namespace openatc
