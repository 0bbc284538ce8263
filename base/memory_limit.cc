#include "base/memory_limit.h"

#include <sys/sysinfo.h>

#include <atomic>
#include <fstream>

#include "base/cgroup.h"

namespace openatc {
namespace {

std::atomic<uint64_t> reserved = 0;
// It starts at what any process has, and is read whenever it is passed, since limits can be raised.
std::atomic<uint64_t> known_limit = uint64_t{16} << 20;

// "No limit" is "max" in v2, and a huge number in v1.
std::optional<double> LimitOfGroup(const std::string& folder, bool unified) {
  double bytes = 0;
  std::ifstream(folder + (unified ? "/memory.max" : "/memory.limit_in_bytes")) >> bytes;
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

Status CheckFitsBeside(uint64_t bytes, uint64_t in_use) {
  const auto fits = [&](uint64_t limit) { return bytes <= limit && in_use <= limit - bytes; };
  if (fits(known_limit)) return OkStatus();
  const uint64_t limit = known_limit = UsableMemory();
  if (fits(limit)) return OkStatus();
  return Error(Code::kOutOfMemory,
               "{} bytes{} are over the limit of {} MiB that this machine or container has", bytes,
               bytes > limit ? "" : fmt::format(", beside the {} in use,", in_use), limit >> 20)
      .Fix("use smaller inputs, or give the process more memory");
}

}  // namespace

uint64_t UsableMemory(const std::string& membership, const std::string& mount) {
  struct sysinfo machine = {};
  uint64_t bytes = UINT64_MAX / 2;
  if (sysinfo(&machine) == 0) bytes = (machine.totalram + machine.totalswap) * machine.mem_unit;
  const auto group = TightestCgroupLimit("memory", membership, mount, LimitOfGroup);
  return group && *group < static_cast<double>(bytes) ? static_cast<uint64_t>(*group) : bytes;
}

Status CheckFitsMemory(uint64_t bytes) { return CheckFitsBeside(bytes, 0); }

Result<MemoryReservation> MemoryReservation::Make(uint64_t bytes) {
  uint64_t in_use = reserved;
  do {
    RETURN_IF_ERROR(CheckFitsBeside(bytes, in_use));
  } while (!reserved.compare_exchange_weak(in_use, in_use + bytes));
  MemoryReservation reservation;
  reservation.bytes_ = bytes;
  return reservation;
}

MemoryReservation::~MemoryReservation() {
  if (bytes_ > 0) reserved -= bytes_;
}

}  // namespace openatc
