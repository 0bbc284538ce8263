#include "plugin/code_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "plugin/shared_object.h"

namespace openatc {
namespace {

// Descriptor numbers and temporary names come round again, while an earlier library is loaded.
std::string Unseen(const std::string& path) {
  static std::atomic<uint64_t> serial = 0;
  return RespellPath(path, ++serial);
}

}  // namespace

Result<std::unique_ptr<CodeFile>> CodeFile::Create() {
  std::unique_ptr<CodeFile> file(new CodeFile);
  if (file->OpenInMemory() || file->OpenUnder(secure_getenv("TMPDIR")) || file->OpenUnder("/tmp") ||
      file->OpenUnder("/dev/shm")) {
    return file;
  }
  return Error(Code::kIo,
               "code cannot be loaded from memory, which takes /proc and memfd_create, and "
               "neither TMPDIR, /tmp nor /dev/shm can hold it")
      .Fix("mount /proc, or set TMPDIR to a writable folder that is not mounted noexec");
}

CodeFile::~CodeFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (folder_.empty()) return;
  unlink(path_.c_str());
  rmdir(folder_.c_str());
}

bool CodeFile::OpenInMemory() {
  const int descriptor = memfd_create("openatc-code", MFD_CLOEXEC);
  if (descriptor < 0) return false;
  const std::string path = fmt::format("/proc/self/fd/{}", descriptor);
  if (access(path.c_str(), R_OK) != 0) {
    close(descriptor);
    return false;
  }
  descriptor_ = descriptor;
  path_ = Unseen(path);
  return true;
}

bool CodeFile::OpenUnder(const char* parent) {
  struct statvfs system{};
  if (parent == nullptr || statvfs(parent, &system) != 0 || (system.f_flag & ST_NOEXEC) != 0) {
    return false;
  }
  std::string folder = fmt::format("{}/openatc-XXXXXX", parent);
  if (mkdtemp(folder.data()) == nullptr) return false;
  path_ = Unseen(folder + "/code.so");
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IXUSR);
  if (descriptor_ < 0) {
    rmdir(folder.c_str());
    return false;
  }
  folder_ = folder;
  return true;
}

Status CodeFile::Append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      return Error(Code::kIo, "cannot hold the code in {}: {}",
                   folder_.empty() ? "memory" : folder_, std::strerror(errno))
          .Fix("free some space there");
    }
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return OkStatus();
}

}  // namespace openatc
