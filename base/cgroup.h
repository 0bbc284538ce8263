// The limits that control groups, v1 or v2, put on a process.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace openatc {

using CgroupReader = std::function<std::optional<double>(const std::string& folder, bool unified)>;

// The least that `read` finds in the folders of the process's group and its ancestors.
// `membership` is a file in the form of /proc/self/cgroup, and `mount` the root of the hierarchies.
std::optional<double> TightestCgroupLimit(const std::string& controller,
                                          const std::string& membership, const std::string& mount,
                                          const CgroupReader& read);

}  // namespace openatc
