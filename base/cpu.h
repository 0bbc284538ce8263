// The processor's floating-point mode, and the share of the machine that this process may use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace openatc {

// This thread's rounding and denormal controls, without the sticky exception flags.
uint64_t FloatMode();
void SetFloatMode(uint64_t mode);

// While it lives, and if `enable`, this thread reads and writes denormals as zero: on many CPUs
// they cost a hundred cycles each. Restores the caller's mode.
class FlushDenormals {
 public:
  explicit FlushDenormals(bool enable);
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint64_t outer_;
};

// The cores in this thread's affinity mask, or as many of them as a CPU quota feeds.
int UsableCores(std::optional<double> quota);

// The tightest CPU quota, in cores, on this process's cgroup (v1 or v2) and its ancestors.
// `membership` is a file in the form of /proc/self/cgroup, and `mount` the root of the hierarchies.
std::optional<double> CgroupCpuQuota(const std::string& membership = "/proc/self/cgroup",
                                     const std::string& mount = "/sys/fs/cgroup");

}  // namespace openatc
