// Writes and reads offline models. docs/file-format.md describes the file.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "om/program.h"

namespace openatc {

// Equal programs give equal bytes. On failure an earlier file stays as it was.
Status WriteProgram(const Program& program, const std::string& path);
// The same bytes, in memory.
Result<std::string> SerializeProgram(const Program& program);

struct ReadOptions {
  // The header and the program are always verified; this is about the weights.
  bool verify_checksums = true;
  // Keeps a private copy from the start, instead of sharing the file or the caller's memory.
  bool copy = false;
  int threads = 0;  // for checksums; 0 is the default
  // For LoadModel, which may then run the file's libraries. Reading never does.
  bool trust_embedded_code = false;
};

// Safe on any bytes. The constants point into the mapped file.
Result<Program> ReadProgram(const std::string& path, const ReadOptions& options = {});

// The constants point into `bytes` if `owner` keeps them alive and they are aligned to
// kTensorAlignment. Otherwise they point into a copy.
Result<Program> ReadProgramFromMemory(std::string_view bytes, const ReadOptions& options = {},
                                      std::shared_ptr<const void> owner = nullptr);

}  // namespace openatc
