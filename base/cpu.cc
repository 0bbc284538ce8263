#include "base/cpu.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <fstream>
#include <thread>

#include "base/cgroup.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace openatc {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;  // MXCSR: flush to zero, denormals are zero
constexpr uint32_t kExceptionFlags = 0x3f;
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = uint64_t{1} << 24;  // FPCR.FZ
#else
constexpr uint64_t kFlushBits = 0;
#endif

// "No limit" is written as "max" in v2 and as -1 in v1: neither reads as a positive number.
std::optional<double> QuotaOfGroup(const std::string& folder, bool unified) {
  double quota = 0;
  double period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

int AffinityCores() {
  std::array<cpu_set_t, 8> mask{};  // One set ends at 1,024 cores.
  if (sched_getaffinity(0, sizeof(mask), mask.data()) == 0) {
    return CPU_COUNT_S(sizeof(mask), mask.data());
  }
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

uint64_t FloatMode() {
#if defined(__x86_64__)
  return _mm_getcsr() & ~kExceptionFlags;
#elif defined(__aarch64__)
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
#else
  return static_cast<uint64_t>(std::fegetround());
#endif
}

void SetFloatMode(uint64_t mode) {
  if (mode == FloatMode()) return;  // Writing the register drains the pipeline.
#if defined(__x86_64__)
  _mm_setcsr(static_cast<uint32_t>(mode) | (_mm_getcsr() & kExceptionFlags));
#elif defined(__aarch64__)
  asm volatile("msr fpcr, %0" : : "r"(mode));
#else
  std::fesetround(static_cast<int>(mode));
#endif
}

FlushDenormals::FlushDenormals(bool enable) : outer_(FloatMode()) {
  if (enable) SetFloatMode(outer_ | kFlushBits);
}

FlushDenormals::~FlushDenormals() { SetFloatMode(outer_); }

int UsableCores(std::optional<double> quota) {
  const int cores = AffinityCores();
  if (!quota || *quota >= cores) return cores;
  // A thread more than the quota feeds would get the whole process throttled.
  return std::max(1, static_cast<int>(std::lround(*quota)));
}

std::optional<double> CgroupCpuQuota(const std::string& membership, const std::string& mount) {
  return TightestCgroupLimit("cpu", membership, mount, QuotaOfGroup);
}

}  // namespace openatc
