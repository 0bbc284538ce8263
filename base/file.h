// Reading, mapping and atomically writing files. Errors name the file as their place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace openatc {

// The whole content. Pipes work too.
Result<std::string> ReadFile(const std::string& path);

// Replaces the file through an AtomicWriter.
Status WriteFile(const std::string& path, std::string_view content);

// Creates a folder and its missing parents.
Status MakeDirectories(const std::string& path);

// The real path of the regular file that writing to `path` would replace or create. Empty for a
// device, a pipe or a descriptor such as /dev/stdout, which are written directly.
std::string ReplacedFile(const std::string& path);

// A regular file, mapped read-only at a page boundary. Moving it keeps the address. The bytes stay
// as they are, even if the file is overwritten (base/steady_mapping.h).
class MappedFile {
 public:
  // With `copy`, the bytes are never shared with the file.
  static Result<MappedFile> Open(const std::string& path, bool copy = false);

  MappedFile() = default;
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  const char* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// Writes a temporary file that takes the place of `path` on Commit. Until then, and after any
// failure, an earlier file of that name stays as it was. The new file has the earlier one's
// permissions, and a link stays a link.
class AtomicWriter {
 public:
  static Result<AtomicWriter> Create(const std::string& path);

  AtomicWriter(AtomicWriter&& other) noexcept;
  AtomicWriter& operator=(AtomicWriter&&) = delete;
  ~AtomicWriter();

  // Not buffered: write in large pieces.
  Status Append(std::string_view bytes);
  // Flushes to the disk, then renames.
  Status Commit();

 private:
  explicit AtomicWriter(std::string path) : path_(std::move(path)) {}

  std::string path_;
  std::string file_;  // ReplacedFile(path_)
  std::string temporary_path_;
  int descriptor_ = -1;
};

}  // namespace openatc
