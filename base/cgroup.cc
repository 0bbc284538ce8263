#include "base/cgroup.h"

#include <fstream>

namespace openatc {

std::optional<double> TightestCgroupLimit(const std::string& controller,
                                          const std::string& membership, const std::string& mount,
                                          const CgroupReader& read) {
  const std::string listed = "," + controller + ",";
  const std::string own_mount = mount + "/" + controller;
  std::optional<double> tightest;
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(listed) == std::string::npos) continue;
    // The walk ends at the root, which is where a container sees its own group.
    while (true) {
      const std::optional<double> limit = read((unified ? mount : own_mount) + group, unified);
      if (limit && (!tightest || *limit < *tightest)) tightest = limit;
      const size_t slash = group.rfind('/');
      if (slash == std::string::npos) break;
      group.resize(slash);
    }
  }
  return tightest;
}

}  // namespace openatc
