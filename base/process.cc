#include "base/process.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

namespace openatc {

Redirections::Redirections() { posix_spawn_file_actions_init(&actions_); }

Redirections::~Redirections() { posix_spawn_file_actions_destroy(&actions_); }

Redirections& Redirections::Copy(int from, int to) {
  posix_spawn_file_actions_adddup2(&actions_, from, to);
  return *this;
}

Redirections& Redirections::Open(const std::string& path, int flags, int to) {
  posix_spawn_file_actions_addopen(&actions_, to, path.c_str(), flags, S_IRUSR | S_IWUSR);
  return *this;
}

int Spawn(std::vector<std::string> arguments, const Redirections& redirections, pid_t& child) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  return posix_spawnp(&child, argv[0], redirections.actions(), nullptr, argv.data(), environ);
}

bool AwaitSuccess(pid_t child) {
  int outcome = 0;
  while (waitpid(child, &outcome, 0) < 0 && errno == EINTR) continue;
  return outcome == 0;
}

}  // namespace openatc
