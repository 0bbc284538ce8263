// Where the errors that a kernel logs wait until it is known whether it fails.
#pragma once

#include <mutex>
#include <string>
#include <vector>

// The rest of this namespace is exported.
#pragma GCC visibility push(hidden)
namespace aicpu {

class ErrorLog {
 public:
  // While it lives, this thread's errors go to the log.
  class Scope {
   public:
    explicit Scope(ErrorLog& log);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    ErrorLog* outer_;
  };

  // From any thread. Only the first few are kept.
  void Add(std::string line);
  std::vector<std::string> Take();
  // Writes them to standard error instead.
  void Print();

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
};

}  // namespace aicpu
#pragma GCC visibility pop
