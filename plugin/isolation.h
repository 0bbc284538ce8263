// Keeps packages apart. The dynamic linker would give a library another's dependency of the same
// file name, and another's statics of the same symbol (g++ without -fno-gnu-unique). A library that
// either would befall is loaded as a relinked copy, and any other from its own file. A library
// for ONNX Runtime is always a copy, since it keeps its host's table of calls in a static, and the
// real ONNX Runtime may open the same file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "plugin/code_file.h"

namespace openatc {

class Isolation {
 public:
  struct Library {
    std::string name;  // a spelling of its path that no other build of it has had
    std::string path;  // for dlopen
    bool is_for_onnxruntime = false;
  };

  // The copies have to live until the library is open. If it does not open, discard this object.
  Result<Library> Prepare(const std::filesystem::path& file, const std::filesystem::path& package,
                          std::vector<std::unique_ptr<CodeFile>>& copies);

 private:
  std::map<std::string, Library> by_stamp_;
  std::map<std::string, uint64_t> builds_;  // by path
  // The names of the libraries that were first to have each file name, and each static.
  std::map<std::string, std::string> by_name_;
  std::map<std::string, std::string> statics_;
};

}  // namespace openatc
