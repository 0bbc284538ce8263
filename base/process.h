// Starting other programs. No shell is involved, so each argument stays one word.
#pragma once

#include <spawn.h>
#include <sys/types.h>

#include <string>
#include <vector>

namespace openatc {

// What a child's descriptors become, in the order of the calls. It inherits the rest.
class Redirections {
 public:
  Redirections();
  Redirections(const Redirections&) = delete;
  Redirections& operator=(const Redirections&) = delete;
  ~Redirections();

  Redirections& Copy(int from, int to);
  Redirections& Open(const std::string& path, int flags, int to);

  const posix_spawn_file_actions_t* actions() const { return &actions_; }

 private:
  posix_spawn_file_actions_t actions_{};
};

// The first argument is the program, which is looked for on PATH. Returns 0, or the errno that says
// why it did not start.
int Spawn(std::vector<std::string> arguments, const Redirections& redirections, pid_t& child);

// Waits for the child. False if it is known to have failed: an application that reaps its children
// itself leaves no outcome to see.
bool AwaitSuccess(pid_t child);

}  // namespace openatc
