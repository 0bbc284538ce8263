#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/command_files.h"
#include "base/steady_mapping.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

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
    case EBUSY:
      return "wait until the program that writes it has finished";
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
    CommandFiles::AddInput(path);
    return S_ISDIR(info_.st_mode) ? SystemError("open the file", path, EISDIR) : OkStatus();
  }

  int descriptor() const { return descriptor_; }
  const struct stat& info() const { return info_; }
  size_t size() const { return info_.st_size; }
  bool is_regular() const { return S_ISREG(info_.st_mode); }

 private:
  int descriptor_ = -1;
  struct stat info_ = {};
};

// In the same folder, because a rename cannot cross file systems.
std::string TemporaryPathBeside(fs::path file) {
  static std::atomic<int> count = 0;
  return file.replace_filename(fmt::format(".openatc-{}-{}.tmp", getpid(), count++));
}

std::string PathOfDescriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// A file without a name leaves nothing behind if the process is killed. -1 where the file system
// has no such files, or where there is no /proc to name one through.
int CreateUnnamedBeside(const fs::path& file, mode_t mode) {
  if (access("/proc/self/fd", X_OK) != 0) return -1;
  return open(file.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
}

// Nobody gains access: where the group cannot be kept, the new one gets what all others have.
void InheritPermissions(int descriptor, const std::string& file, const struct stat& earlier) {
  constexpr char kAcl[] = "system.posix_acl_access";
  std::string acl(std::max<ssize_t>(getxattr(file.c_str(), kAcl, nullptr, 0), 0), '\0');
  if (getxattr(file.c_str(), kAcl, acl.data(), acl.size()) > 0) {
    fsetxattr(descriptor, kAcl, acl.data(), acl.size(), 0);
  } else {
    fremovexattr(descriptor, kAcl);  // which the folder may have handed down
  }
  mode_t mode = earlier.st_mode & ACCESSPERMS;
  if (fchown(descriptor, earlier.st_uid, earlier.st_gid) != 0 &&
      fchown(descriptor, -1, earlier.st_gid) != 0) {
    mode = (mode & ~S_IRWXG) | ((mode & S_IRWXO) << 3);
  }
  fchmod(descriptor, mode);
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
  std::error_code error;
  fs::create_directories(path, error);
  return error ? SystemError("create the folder", path, error.value()) : OkStatus();
}

std::string ReplacedFile(const std::string& path) {
  std::error_code error;
  // It is of no type where the links form a loop, or the system forbids following one.
  const fs::file_type type = fs::status(path, error).type();
  if (type != fs::file_type::regular && type != fs::file_type::not_found) return "";
  // By hand, because the last link may lead to no file yet, or stand for a descriptor.
  fs::path file = fs::absolute(path, error);
  while (fs::is_symlink(file, error)) {
    struct statfs system = {};
    statfs(file.parent_path().c_str(), &system);
    if (system.f_type == PROC_SUPER_MAGIC) return "";
    file = file.parent_path() / fs::read_symlink(file, error);
  }
  const fs::path folder = fs::canonical(file.parent_path(), error);
  return error ? file : folder / file.filename();
}

Result<MappedFile> MappedFile::Open(const std::string& path, bool copy) {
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
  const char* address = MapSteadily(file.descriptor(), file.info(), copy);
  if (address == nullptr) return SystemError("read the file", path);
  mapped.bytes_ = {address, file.size()};
  return mapped;
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) UnmapSteady(bytes_);
}

Result<AtomicWriter> AtomicWriter::Create(const std::string& path) {
  RETURN_IF_ERROR(CheckPath(path));
  RETURN_IF_ERROR(CommandFiles::AddOutput(path));
  AtomicWriter writer(path);
  const std::string& file = writer.file_ = ReplacedFile(path);
  if (file.empty()) {
    // Standard output may be a file, in which this has to follow what was printed.
    std::error_code error;
    const bool is_stdout = fs::equivalent(path, PathOfDescriptor(STDOUT_FILENO), error);
    if (is_stdout) (void)std::fflush(stdout);
    writer.descriptor_ = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (writer.descriptor_ < 0) return SystemError("write the file", path);
    return writer;
  }
  const std::optional<struct stat> earlier = CommandFiles::Replaced(file);
  const mode_t mode = earlier ? S_IRUSR | S_IWUSR : DEFFILEMODE;
  writer.descriptor_ = CreateUnnamedBeside(file, mode);
  while (writer.descriptor_ < 0) {
    std::string temporary = TemporaryPathBeside(file);
    writer.descriptor_ = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (writer.descriptor_ < 0 && errno != EEXIST) return SystemError("create the file", path);
    if (writer.descriptor_ >= 0) writer.temporary_path_ = std::move(temporary);
  }
  if (earlier) InheritPermissions(writer.descriptor_, file, *earlier);
  return writer;
}

AtomicWriter::AtomicWriter(AtomicWriter&& other) noexcept
    : path_(std::move(other.path_)),
      file_(std::move(other.file_)),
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
  if (file_.empty()) return OkStatus();
  if (fsync(descriptor_) != 0) return SystemError("write the file", path_);
  // No call puts an unnamed file in the place of another, so it has a name for a moment.
  while (temporary_path_.empty()) {
    std::string temporary = TemporaryPathBeside(file_);
    if (GiveName(descriptor_, temporary)) {
      temporary_path_ = std::move(temporary);
    } else if (errno != EEXIST) {
      return SystemError("create the file", path_);
    }
  }
  if (close(std::exchange(descriptor_, -1)) != 0) return SystemError("write the file", path_);
  if (std::rename(temporary_path_.c_str(), file_.c_str()) != 0) {
    return SystemError("replace the file", path_);
  }
  temporary_path_.clear();
  return OkStatus();
}

}  // namespace openatc
