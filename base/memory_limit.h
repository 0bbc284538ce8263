// Linux grants more memory than there is, and kills the process that then uses it. So requests are
// checked against what the process can really have.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "base/status.h"

namespace openatc {

// The machine's memory and swap, or the limit of the process's control group if that is less.
uint64_t UsableMemory(const std::string& membership = "/proc/self/cgroup",
                      const std::string& mount = "/sys/fs/cgroup");

// Whether so much could ever be had.
Status CheckFitsMemory(uint64_t bytes);

// Bytes that count as in use for as long as this lives.
class MemoryReservation {
 public:
  // Fails if they do not fit beside all that the process has reserved.
  static Result<MemoryReservation> Make(uint64_t bytes);

  MemoryReservation() = default;
  MemoryReservation(MemoryReservation&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryReservation& operator=(MemoryReservation&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryReservation();

 private:
  uint64_t bytes_ = 0;
};

}  // namespace openatc
