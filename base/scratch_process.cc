#include "base/scratch_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/log.h"

namespace openatc {
namespace {

constexpr int kChannel = STDERR_FILENO + 1;
constexpr rlim_t kMaxNewBytes = rlim_t{1} << 30;

bool is_scratch_process = false;

// A crash must not reach the application's handlers or leave a core, nor exit() its clean-up.
void DieQuietly() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);
  for (int signal = 1; signal < NSIG; ++signal) (void)std::signal(signal, SIG_DFL);
  (void)std::atexit([] { _exit(1); });
}

// The parent shares the offsets of its files, and what it has buffered must not be written twice.
void KeepOnly(int channel) {
  dup2(channel, kChannel);
  closefrom(kChannel + 1);
  for (int standard = 0; standard < kChannel; ++standard) {
    close(standard);
    open("/dev/null", O_RDWR);  // gets the lowest free number
  }
}

void LimitMemory() {
  std::array<char, 32> pages{};
  const int file = open("/proc/self/statm", O_RDONLY);
  rlimit limit{};
  if (read(file, pages.data(), pages.size() - 1) > 0 && getrlimit(RLIMIT_AS, &limit) == 0) {
    const rlim_t in_use = std::strtoull(pages.data(), nullptr, 10) * getpagesize();
    limit.rlim_cur = std::min(limit.rlim_cur, in_use + kMaxNewBytes);
    setrlimit(RLIMIT_AS, &limit);
  }
  close(file);
}

void Send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(kChannel, bytes.data(), bytes.size());
    if (written < 0) _exit(1);
    bytes.remove_prefix(written);
  }
}

// No exception may carry the copy back into the caller's code.
[[noreturn]] void BecomeScratch(int channel, llvm::function_ref<void(SendToParent)> work) noexcept {
  is_scratch_process = true;
  KeepOnly(channel);
  LimitMemory();
  DieQuietly();
  const MessageCapture silence([](Severity, std::string_view) {});
  work([](std::string_view bytes) { Send(bytes); });
  _exit(0);
}

std::optional<std::string> ReadToEnd(int channel, std::chrono::milliseconds limit) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + limit;
  std::string bytes;
  std::array<char, 4096> buffer{};
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd wanted{.fd = channel, .events = POLLIN};
    const int ready = poll(&wanted, 1, static_cast<int>(std::max<int64_t>(left.count(), 0)));
    if (ready == 0) return std::nullopt;
    const ssize_t count = ready < 0 ? -1 : read(channel, buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) bytes.append(buffer.data(), count);
  }
}

// The application may have reaped it, and the number may then be another process's.
void Discard(pid_t child) {
  if (waitpid(child, nullptr, WNOHANG) != 0) return;
  kill(child, SIGKILL);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
}

}  // namespace

std::optional<std::string> RunInScratchProcess(llvm::function_ref<void(SendToParent)> work,
                                               std::chrono::milliseconds limit) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  // fork() would run every library's handlers in the parent, with no time limit. Ours wait for
  // other threads, and that of OpenBLAS stops its workers even while they serve another thread.
  const pid_t child = _Fork();
  if (child == 0) BecomeScratch(ends[1], work);
  close(ends[1]);
  std::optional<std::string> sent;
  if (child > 0) {
    sent = ReadToEnd(ends[0], limit);
    Discard(child);
  }
  close(ends[0]);
  return sent;
}

bool IsScratchProcess() { return is_scratch_process; }

}  // namespace openatc
