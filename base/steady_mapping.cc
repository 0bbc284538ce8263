#include "base/steady_mapping.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "base/fork_safe_mutex.h"
#include "base/memory_limit.h"

namespace openatc {
namespace {

// Copying this much takes about as long as starting the thread that a lease needs.
constexpr size_t kMaxSmallBytes = 256 << 10;

// Linux never raises this signal, so no application waits for it. It is sent to the watcher's own
// thread, which has it blocked, so no handler is involved either.
constexpr int kLeaseSignal = SIGSTKFLT;

struct Mapping {
  char* address;
  struct stat file;  // as it was when mapped
  bool is_huge;      // so that a copy belongs on the disk
  int descriptor;

  size_t size() const { return file.st_size; }
};

struct Watcher {
  pthread_t thread;
  pid_t id;
};

// The watcher runs only while a file is leased. A lease belongs to the open file, and lasts until
// no descriptor and no mapping of any process refers to that.
struct Leases {
  std::vector<Mapping> mappings;
  std::optional<Watcher> watcher;
};

Leases& TheLeases() {
  static auto* const leases = new Leases;
  return *leases;
}

// Only where every writer passes through this kernel does a lease hold them back.
bool IsOnLocalDisk(const struct statfs& system) {
  constexpr uint32_t kZfs = 0x2fc12fc1;
  constexpr uint32_t kLocal[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, kZfs,
                                 F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC};
  return llvm::is_contained(kLocal, static_cast<uint32_t>(system.f_type));
}

// Not even by root. Neither permissions nor a read-only mount promise that: the same disk may be
// mounted writable elsewhere, as a container's volume is on its host.
bool CanNeverChange(int descriptor, const struct statfs& system) {
  constexpr uint32_t kReadOnly[] = {SQUASHFS_MAGIC, EROFS_SUPER_MAGIC_V1, ISOFS_SUPER_MAGIC};
  constexpr int kSeals = F_SEAL_WRITE | F_SEAL_SHRINK;
  struct statx info = {};
  const int seals = fcntl(descriptor, F_GET_SEALS);
  return llvm::is_contained(kReadOnly, static_cast<uint32_t>(system.f_type)) ||
         (seals >= 0 && (seals & kSeals) == kSeals) ||
         (statx(descriptor, "", AT_EMPTY_PATH, 0, &info) == 0 &&
          (info.stx_attributes & STATX_ATTR_VERITY) != 0);
}

bool WasWritten(const Mapping& mapping) {
  struct stat now = {};
  return fstat(mapping.descriptor, &now) == 0 &&
         (now.st_size != mapping.file.st_size || now.st_mtime != mapping.file.st_mtime ||
          now.st_mtim.tv_nsec != mapping.file.st_mtim.tv_nsec);
}

// A daemon closes descriptors that it did not open, and their numbers get used again.
void ForgetIfClosed(Mapping& mapping) {
  struct stat now = {};
  if (fstat(mapping.descriptor, &now) != 0 || now.st_dev != mapping.file.st_dev ||
      now.st_ino != mapping.file.st_ino) {
    mapping.descriptor = -1;
  }
}

int OpenInProc(const char* folder, int descriptor) {
  char path[64];
  (void)std::snprintf(path, sizeof(path), "/proc/self/%s/%d", folder, descriptor);
  return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

void* RoomForCopy(const Mapping& mapping) {
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  const int file = mapping.is_huge ? open("/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
  void* room = MAP_FAILED;
  if (file >= 0 && posix_fallocate(file, 0, mapping.file.st_size) == 0) {
    room = mmap(nullptr, mapping.size(), kAccess, MAP_SHARED, file, 0);
  }
  if (file >= 0) close(file);
  if (room != MAP_FAILED) return room;
  room = mmap(nullptr, mapping.size(), kAccess, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room != MAP_FAILED) madvise(room, mapping.size(), MADV_HUGEPAGE);
  return room;
}

// Through the descriptor, where a file that shrinks gives an error and no signal.
bool ReadInto(char* copy, const Mapping& mapping) {
  if (mapping.descriptor < 0) return std::memcpy(copy, mapping.address, mapping.size()) != nullptr;
  for (size_t done = 0; done < mapping.size();) {
    const ssize_t count =
        pread(mapping.descriptor, copy + done, mapping.size() - done, static_cast<off_t>(done));
    if (count == 0) errno = EBUSY;
    if (count <= 0 && errno != EINTR) return false;
    if (count > 0) done += count;
  }
  return true;
}

// Other threads may go on reading, since mremap swaps the pages in one step.
bool CopyInPlace(const Mapping& mapping) {
  const size_t size = mapping.size();
  void* copy = RoomForCopy(mapping);
  if (copy == MAP_FAILED) return false;
  if (ReadInto(static_cast<char*>(copy), mapping) && mprotect(copy, size, PROT_READ) == 0 &&
      mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapping.address) != MAP_FAILED) {
    return true;
  }
  munmap(copy, size);
  return false;
}

// The system lets a writer go on after /proc/sys/fs/lease-break-time, which a process that is
// stopped may miss. The time of a file alone does not show that, since `touch` sets it too.
bool WasWrittenDespiteLease(const Mapping& mapping) {
  const int details = WasWritten(mapping) ? OpenInProc("fdinfo", mapping.descriptor) : -1;
  if (details < 0) return false;
  char text[512] = {};
  const bool has_lease = read(details, text, sizeof(text) - 1) > 0 && std::strstr(text, "LEASE");
  close(details);
  return !has_lease;
}

// No caller is there to take an error, and to go on would give wrong results.
void CopyAndEndLease(const Mapping& mapping) {
  if (!CopyInPlace(mapping) || WasWrittenDespiteLease(mapping)) {
    (void)std::fputs(
        "error: OpenATC [IO]\n"
        "  cause: a file in use is being overwritten, and its earlier content could not be kept:\n"
        "         memory ran out, or this process was stopped for too long\n"
        "  fix:   start again, and replace such a file with mv instead of cp\n",
        stderr);
    std::abort();
  }
  close(mapping.descriptor);
}

void* Watch(void* started) {
  Leases& leases = TheLeases();
  const pid_t id = leases.watcher->id = gettid();  // NOLINT(*-unchecked-optional-access)
  sem_post(static_cast<sem_t*>(started));
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, kLeaseSignal);
  for (int signal = 0; sigwait(&wanted, &signal) == 0;) {
    const std::lock_guard lock(ForkSafeMutex<Leases>());
    if (!leases.watcher || leases.watcher->id != id) break;
    std::erase_if(leases.mappings, [](Mapping& mapping) {
      ForgetIfClosed(mapping);
      if (fcntl(mapping.descriptor, F_GETLEASE) == F_RDLCK) return false;
      CopyAndEndLease(mapping);
      return true;
    });
  }
  return nullptr;
}

// With every signal blocked, so that those of the application go to its own threads.
void StartWatcher(Leases& leases) {
  sem_t started;
  sem_init(&started, 0, 0);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_create(&leases.watcher.emplace().thread, nullptr, Watch, &started) == 0) {
    while (sem_wait(&started) != 0) continue;
  } else {
    leases.watcher.reset();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  sem_destroy(&started);
}

void StopWatcherIfIdle() {
  std::unique_lock lock(ForkSafeMutex<Leases>());
  Leases& leases = TheLeases();
  if (!leases.mappings.empty() || !leases.watcher) return;
  const pthread_t thread = leases.watcher->thread;
  leases.watcher.reset();
  pthread_kill(thread, kLeaseSignal);
  lock.unlock();
  pthread_join(thread, nullptr);
}

// Opens and maps the file anew, so that the lease is this process's alone. The system refuses one
// for a file of another user, or one that is open for writing.
bool TryLease(Leases& leases, Mapping& mapping) {
  if (!leases.watcher) StartWatcher(leases);
  if (!leases.watcher) return false;
  const f_owner_ex owner = {F_OWNER_TID, leases.watcher->id};
  const int own = OpenInProc("fd", mapping.descriptor);
  if (own < 0) return false;
  struct stat now = {};
  if (fcntl(own, F_SETSIG, kLeaseSignal) != 0 || fcntl(own, F_SETOWN_EX, &owner) != 0 ||
      fcntl(own, F_SETLEASE, F_RDLCK) != 0 || fstat(own, &now) != 0 ||
      now.st_size != mapping.file.st_size ||
      mmap(mapping.address, mapping.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, own, 0) ==
          MAP_FAILED) {
    close(own);
    return false;
  }
  mapping.descriptor = own;
  return true;
}

// Each lease takes a descriptor, and most of those are for the application.
bool AddLease(Mapping mapping) {
  const std::lock_guard lock(ForkSafeMutex<Leases>());
  Leases& leases = TheLeases();
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  if (leases.mappings.size() >= files.rlim_cur / 4) return false;
  leases.mappings.reserve(leases.mappings.size() + 1);
  if (!TryLease(leases, mapping)) return false;
  leases.mappings.push_back(mapping);
  return true;
}

// A child has the mappings, but no watcher. What it has inherited keeps the parent's lease in force
// until it has its own, so no writer slips in between.
void RenewInChild() {
  const std::lock_guard lock(ForkSafeMutex<Leases>());
  Leases& leases = TheLeases();
  leases.watcher.reset();
  std::erase_if(leases.mappings, [&](Mapping& mapping) {
    ForgetIfClosed(mapping);
    const int inherited = mapping.descriptor;
    const bool is_leased = TryLease(leases, mapping);
    is_leased ? void(close(inherited)) : CopyAndEndLease(mapping);
    return !is_leased;
  });
}

[[maybe_unused]] const int kRegistered =
    (TheLeases(), pthread_atfork(nullptr, nullptr, RenewInChild));

bool Protect(const Mapping& mapping, bool always_copy) {
  struct statfs system = {};
  if (!always_copy && mapping.size() > kMaxSmallBytes &&
      fstatfs(mapping.descriptor, &system) == 0) {
    if (CanNeverChange(mapping.descriptor, system)) return true;
    if (IsOnLocalDisk(system) && AddLease(mapping)) return true;
  }
  if (!CopyInPlace(mapping)) return false;
  errno = EBUSY;
  return !WasWritten(mapping);
}

}  // namespace

const char* MapSteadily(int descriptor, const struct stat& file, bool always_copy) {
  const size_t size = file.st_size;
  const bool is_huge = !CheckFitsMemory(4 * size).ok();
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) return nullptr;
  // What is not cached is then read in huge pages, on which runs are a little faster.
  madvise(address, size, MADV_HUGEPAGE);
  const Mapping mapping = {static_cast<char*>(address), file, is_huge, descriptor};
  auto undo = llvm::make_scope_exit([&] {
    const int error = errno;
    UnmapSteady({mapping.address, size});
    errno = error;
  });
  if (!Protect(mapping, always_copy)) return nullptr;
  undo.release();
  StopWatcherIfIdle();
  return mapping.address;
}

void UnmapSteady(std::string_view bytes) {
  {
    const std::lock_guard lock(ForkSafeMutex<Leases>());
    std::erase_if(TheLeases().mappings, [&](Mapping& mapping) {
      if (mapping.address != bytes.data()) return false;
      ForgetIfClosed(mapping);
      close(mapping.descriptor);
      return true;
    });
    munmap(const_cast<char*>(bytes.data()), bytes.size());
  }
  StopWatcherIfIdle();
}

}  // namespace openatc
