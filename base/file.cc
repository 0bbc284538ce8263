#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

namespace openatc {
namespace {

constexpr mode_t kFileMode = 0666;
constexpr mode_t kFolderMode = 0777;

std::string_view Remedy(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return "check the path, and that its folder exists";
    case EISDIR:
      return "give the path of a file";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check the permissions of the file and its folder";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return "free some disk space, or write elsewhere";
    case ENOMEM:
      return "give the process more memory";
    default:
      return "check the path and the device that it is on";
  }
}

Status SystemError(std::string_view action, const std::string& path, int error = errno) {
  Code code = error == ENOENT ? Code::kNotFound : Code::kIo;
  if (error == ENOMEM) code = Code::kOutOfMemory;
  return Error(code, "cannot {}: {}", action, std::strerror(error)).At(path).Fix(Remedy(error));
}

// The system would cut such a path short and open another file.
Status CheckPath(const std::string& path) {
  if (path.find('\0') == std::string::npos) return OkStatus();
  return Invalid("a path contains a NUL character").Fix("remove it from the path");
}

class InputFile {
 public:
  InputFile() = default;
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  Status Open(const std::string& path, int flags) {
    RETURN_IF_ERROR(CheckPath(path));
    descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | flags);
    if (descriptor_ < 0 || fstat(descriptor_, &info_) != 0) {
      return SystemError("open the file", path);
    }
    return S_ISDIR(info_.st_mode) ? SystemError("open the file", path, EISDIR) : OkStatus();
  }

  int descriptor() const { return descriptor_; }
  size_t size() const { return info_.st_size; }
  bool is_regular() const { return S_ISREG(info_.st_mode); }

 private:
  int descriptor_ = -1;
  struct stat info_ = {};
};

// In the same folder, because a rename cannot cross file systems.
std::string TemporaryPathBeside(const std::string& path) {
  static std::atomic<int> count = 0;
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  return fmt::format("{}.openatc-{}-{}.tmp", folder, getpid(), count++);
}

std::string PathOfDescriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// A file without a name leaves nothing behind if the process is killed. -1 where the file system
// has no such files, or where there is no /proc to name one through.
int CreateUnnamedBeside(const std::string& path) {
  if (access("/proc/self/fd", X_OK) != 0) return -1;
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  return open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kFileMode);
}

bool IsDeviceOrPipe(int descriptor) {
  struct stat info = {};
  return fstat(descriptor, &info) == 0 && !S_ISREG(info.st_mode);
}

// Fails if the name is taken.
bool GiveName(int descriptor, const std::string& path) {
  return linkat(AT_FDCWD, PathOfDescriptor(descriptor).c_str(), AT_FDCWD, path.c_str(),
                AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

Result<std::string> ReadFile(const std::string& path) {
  InputFile file;
  RETURN_IF_ERROR(file.Open(path, 0));
  // Pipes and /proc report no size. One spare byte finds the end without growing.
  std::string content(std::max<size_t>(file.size() + 1, 4096), '\0');
  size_t size = 0;
  while (true) {
    if (size == content.size()) content.resize(2 * size);
    const ssize_t count = read(file.descriptor(), content.data() + size, content.size() - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return SystemError("read the file", path);
    if (count > 0) size += count;
  }
  content.resize(size);
  return content;
}

Status WriteFile(const std::string& path, std::string_view content) {
  ASSIGN_OR_RETURN(AtomicWriter writer, AtomicWriter::Create(path));
  RETURN_IF_ERROR(writer.Append(content));
  return writer.Commit();
}

Status MakeDirectories(const std::string& path) {
  RETURN_IF_ERROR(CheckPath(path));
  size_t end = 0;
  do {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (mkdir(folder.c_str(), kFolderMode) == 0) continue;
    const int error = errno;
    struct stat info = {};
    if (stat(folder.c_str(), &info) != 0 || !S_ISDIR(info.st_mode)) {
      return SystemError("create the folder", folder, error == EEXIST ? ENOTDIR : error);
    }
  } while (end != std::string::npos);
  return OkStatus();
}

Result<MappedFile> MappedFile::Open(const std::string& path) {
  InputFile file;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  RETURN_IF_ERROR(file.Open(path, O_NONBLOCK));
  if (!file.is_regular()) {
    return Error(Code::kIo, "this is not a regular file, so it cannot be mapped")
        .At(path)
        .Fix("save the data to a file, and give its path");
  }
  MappedFile mapped;
  if (file.size() == 0) return mapped;
  const void* address = mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address == MAP_FAILED) return SystemError("map the file", path);
  mapped.bytes_ = {static_cast<const char*>(address), file.size()};
  return mapped;
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

Result<AtomicWriter> AtomicWriter::Create(const std::string& path) {
  RETURN_IF_ERROR(CheckPath(path));
  AtomicWriter writer(path, "", -1);
  // A rename would replace a device or pipe instead of writing to it.
  if (struct stat info = {}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    writer.descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (writer.descriptor_ < 0) return SystemError("write the file", path);
    return writer;
  }
  writer.descriptor_ = CreateUnnamedBeside(path);
  while (writer.descriptor_ < 0) {
    std::string temporary = TemporaryPathBeside(path);
    writer.descriptor_ =
        open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode);
    if (writer.descriptor_ < 0 && errno != EEXIST) return SystemError("create the file", path);
    if (writer.descriptor_ >= 0) writer.temporary_path_ = std::move(temporary);
  }
  return writer;
}

AtomicWriter::AtomicWriter(std::string path, std::string temporary_path, int descriptor)
    : path_(std::move(path)), temporary_path_(std::move(temporary_path)), descriptor_(descriptor) {}

AtomicWriter::AtomicWriter(AtomicWriter&& other) noexcept
    : path_(std::move(other.path_)),
      temporary_path_(std::exchange(other.temporary_path_, {})),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

AtomicWriter::~AtomicWriter() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

Status AtomicWriter::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return SystemError("write the file", path_);
    if (count > 0) bytes.remove_prefix(count);
  }
  return OkStatus();
}

Status AtomicWriter::Commit() {
  if (IsDeviceOrPipe(descriptor_)) return OkStatus();
  if (fsync(descriptor_) != 0) return SystemError("write the file", path_);
  // No call puts an unnamed file in the place of another, so it has a name for a moment.
  while (temporary_path_.empty()) {
    std::string temporary = TemporaryPathBeside(path_);
    if (GiveName(descriptor_, temporary)) {
      temporary_path_ = std::move(temporary);
    } else if (errno != EEXIST) {
      return SystemError("create the file", path_);
    }
  }
  if (close(std::exchange(descriptor_, -1)) != 0) return SystemError("write the file", path_);
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    return SystemError("replace the file", path_);
  }
  temporary_path_.clear();
  return OkStatus();
}

}  // namespace openatc
