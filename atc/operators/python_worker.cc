// python/openatc/_operator_worker.py is the other end.
#include "atc/operators/python_worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/cancellation.h"
#include "base/process.h"
#include "base/quote.h"

namespace openatc {
namespace {

// Names and texts in turn. The first is the program.
constexpr std::string_view kSources[] = {
#include "atc/python_worker_sources.inc"
};

constexpr int kWorkerDescriptor = 3;
constexpr int kLivenessCheckMs = 100;
// For the worker to run its exit handlers and flush its files.
constexpr int kMaxExitMs = 2000;
// Beyond these, the sizes in a reply cannot be meant.
constexpr uint64_t kMaxParts = uint64_t{1} << 20;
constexpr uint64_t kMaxPartBytes = uint64_t{1} << 40;

constexpr std::string_view kChoosePython = "name a Python 3.8 or later that has NumPy, in --python";

// 0, or the reason that it did not start. What it prints goes to standard error.
int SpawnWorker(const std::string& python, int socket, pid_t& process) {
  Redirections redirections;
  redirections.Copy(socket, kWorkerDescriptor)
      .Open("/dev/null", O_RDONLY, STDIN_FILENO)
      .Copy(STDERR_FILENO, STDOUT_FILENO);
  return Spawn({python, "-u", "-c", std::string(kSources[1])}, redirections, process);
}

}  // namespace

Result<std::shared_ptr<PythonWorker>> PythonWorker::Start(const std::string& python) {
  int sockets[2] = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
    return Error(Code::kIo, "cannot make a socket for Python: {}", std::strerror(errno))
        .Fix("raise the limit on open files");
  }
  pid_t process = 0;
  const int error = SpawnWorker(python, sockets[1], process);
  close(sockets[1]);
  if (error != 0) {
    close(sockets[0]);
    return Error(Code::kNotFound, "cannot run {}: {}", Quote(python), std::strerror(error))
        .Fix(kChoosePython);
  }
  const std::shared_ptr<PythonWorker> worker(new PythonWorker(process, sockets[0]));
  const auto complaints = worker->Exchange(ArrayRef(kSources).drop_front(2));
  if (complaints.ok() && complaints->empty()) return worker;
  return Invalid("{} cannot run operators: {}", Quote(python),
                 complaints.ok() ? complaints->front() : "it " + worker->ending_)
      .Fix(kChoosePython);
}

bool PythonWorker::HasEnded(bool wait) {
  if (!ending_.empty()) return true;
  int outcome = 0;
  const pid_t ended = waitpid(process_, &outcome, wait ? 0 : WNOHANG);
  if (ended == 0 || (ended < 0 && errno == EINTR)) return false;
  if (ended < 0) {
    ending_ = "ended";  // the application reaps its children itself
  } else if (WIFSIGNALED(outcome)) {
    ending_ =
        fmt::format("was ended by signal {} ({})", WTERMSIG(outcome), strsignal(WTERMSIG(outcome)));
  } else {
    ending_ = fmt::format("exited with status {}", WEXITSTATUS(outcome));
  }
  return true;
}

// A child of the worker may hold the socket open, so its closing cannot be relied on.
bool PythonWorker::AwaitSocket(short event) {
  pollfd watched = {.fd = socket_, .events = event};
  while (!HasEnded(/*wait=*/false)) {
    if (poll(&watched, 1, kLivenessCheckMs) > 0) return true;
    if (!CheckCancellation().ok()) return false;
  }
  return poll(&watched, 1, 0) > 0;
}

bool PythonWorker::Send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count > 0) {
      bytes.remove_prefix(count);
    } else if ((errno != EAGAIN && errno != EINTR) || !AwaitSocket(POLLOUT)) {
      return false;
    }
  }
  return true;
}

bool PythonWorker::Receive(void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = recv(socket_, static_cast<char*>(data) + done, size - done, MSG_DONTWAIT);
    if (count > 0) {
      done += count;
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR) || !AwaitSocket(POLLIN)) {
      return false;
    }
  }
  return true;
}

bool PythonWorker::Converse(ArrayRef<std::string_view> request, std::vector<std::string>& reply) {
  std::vector<uint64_t> sizes = {request.size()};
  for (const std::string_view part : request) sizes.push_back(part.size());
  if (!Send({reinterpret_cast<const char*>(sizes.data()), sizes.size() * sizeof(uint64_t)}) ||
      !llvm::all_of(request, [this](std::string_view part) { return Send(part); })) {
    return false;
  }
  uint64_t count = 0;
  if (!Receive(&count, sizeof(count)) || count > kMaxParts) return false;
  sizes.resize(count);
  return Receive(sizes.data(), count * sizeof(uint64_t)) && llvm::all_of(sizes, [&](uint64_t size) {
           return size <= kMaxPartBytes && Receive(reply.emplace_back(size, '\0').data(), size);
         });
}

Result<std::vector<std::string>> PythonWorker::Exchange(ArrayRef<std::string_view> request) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> reply;
  if (socket_ >= 0 && Converse(request, reply)) return reply;
  EndProcess();
  RETURN_IF_ERROR(CheckCancellation());
  return Error(Code::kPlugin, "the Python process {} while it ran the operators' code", ending_)
      .Fix("see what it printed above; an operator must return, and not end its process");
}

void PythonWorker::EndProcess() {
  if (socket_ < 0) return;
  // Unlike closing, this reaches the worker even if a fork of ours holds a copy of the socket.
  shutdown(socket_, SHUT_RDWR);
  close(std::exchange(socket_, -1));
  for (int waited = 0; waited < kMaxExitMs && !HasEnded(/*wait=*/false); ++waited) usleep(1000);
  if (ending_.empty()) kill(process_, SIGKILL);
  while (!HasEnded(/*wait=*/true)) continue;
}

void PythonWorker::Stop() {
  const std::lock_guard lock(mutex_);
  EndProcess();
}

}  // namespace openatc
