// What a shared library asks of the dynamic linker, and how to change it. Safe on any bytes.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace openatc {

// As uname spells it, such as "x86_64".
std::string ArchitectureOf(std::string_view image);
std::string OwnArchitecture();

struct ElfLinks {
  std::vector<std::string> needed;
  std::vector<std::string> search_path;  // with $ORIGIN as it is written
};

Result<ElfLinks> ReadLinks(std::string_view image);

// A copy to be loaded from `path`, far from its folder. It answers to no other name, asks for the
// libraries in `renamed` by their new names, and searches nothing relative to itself.
Result<std::string> Relink(std::string_view image, const std::string& path,
                           const std::map<std::string, std::string>& renamed);

}  // namespace openatc
