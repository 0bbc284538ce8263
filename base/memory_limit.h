// Linux grants more memory than there is, and kills the process that then uses it. So requests are
// checked against what the process can really have.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/status.h"

namespace openatc {

// The machine's memory and swap, or the limit of the process's control group if that is less.
uint64_t UsableMemory(const std::string& membership = "/proc/self/cgroup",
                      const std::string& mount = "/sys/fs/cgroup");

// Whether so much could ever be had.
Status CheckFitsMemory(uint64_t bytes);

// Counts the bytes as in use until the last copy of the result is gone. Fails if they do not fit
// beside all that the process has reserved.
Result<std::shared_ptr<void>> ReserveMemory(uint64_t bytes);

}  // namespace openatc
