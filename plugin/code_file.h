// A file for a library that exists only as bytes, since dlopen wants a path.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

// It lies in memory where /proc can name it, and otherwise in a private temporary folder. It goes
// with this object; a library that was opened meanwhile stays loaded.
class CodeFile {
 public:
  static Result<std::unique_ptr<CodeFile>> Create();
  ~CodeFile();
  CodeFile(const CodeFile&) = delete;
  CodeFile& operator=(const CodeFile&) = delete;

  // The linker has never seen this path before.
  const std::string& path() const { return path_; }
  Status Append(std::string_view bytes) const;

 private:
  CodeFile() = default;
  bool OpenInMemory();
  bool OpenUnder(const char* parent);

  int descriptor_ = -1;
  std::string path_;
  std::string folder_;  // empty for a file in memory
};

}  // namespace openatc
