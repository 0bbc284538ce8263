// A Python process that runs operators for the compiler.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "plugin/python/host.h"

namespace openatc {

class PythonWorker final : public PythonHost {
 public:
  // `python` is a path, or a name on PATH.
  static Result<std::shared_ptr<PythonWorker>> Start(const std::string& python);
  ~PythonWorker() override { Stop(); }

  // Once the process has ended, this fails and says how.
  Result<std::vector<std::string>> Exchange(ArrayRef<std::string_view> request) override;
  void Stop();

 private:
  PythonWorker(int process, int socket) : process_(process), socket_(socket) {}

  bool HasEnded(bool wait);
  bool AwaitSocket(short event);
  bool Send(std::string_view bytes);
  bool Receive(void* data, size_t size);
  bool Converse(ArrayRef<std::string_view> request, std::vector<std::string>& reply);
  void EndProcess();

  std::mutex mutex_;
  int process_;
  int socket_;
  std::string ending_;  // empty while the process runs
};

}  // namespace openatc
