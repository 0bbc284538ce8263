// The operator libraries that a model carries.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace openatc {

struct EmbeddedFile {
  enum class Kind : uint8_t { kOperators, kDependency, kConfig };

  Kind kind = Kind::kOperators;
  std::string path;  // the name of its package's folder, and its place there; only a label
  std::string_view content;
  std::shared_ptr<const void> owner;  // of the content
  // The dependencies and configs of a library: the name that it knows each by, and its index.
  std::map<std::string, uint32_t> links;
};

struct EmbeddedCode {
  std::vector<EmbeddedFile> files;  // those of kOperators come best first
  // What else the operators need, in words.
  std::vector<std::string> not_carried;
};

}  // namespace openatc
