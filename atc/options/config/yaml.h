// The keys of a YAML file, with their lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/shapes/shape.h"

namespace openatc {

struct ConfigEntry {
  std::string key;
  // One for a scalar. An inner list is "1,2", and an entry of a map is "name:1,2".
  std::vector<std::string> items;
  bool is_nested = false;  // whether any item was a list or an entry
  std::string place;       // "file:line: key"
};

// The keys at the top and under the headings `groups`, in the order of the file. None comes twice.
Result<std::vector<ConfigEntry>> ReadYamlEntries(const std::string& path,
                                                 ArrayRef<std::string_view> groups);

}  // namespace openatc
