// Memory in which a kernel's stray accesses show.
#pragma once

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/data/allocator.h"
#include "graph/data/dense_tensor.h"

namespace openatc::opptool {

// While it lives, each of this thread's tensors and workspaces lies between pages that fault, and
// it and the slack around it start out filled with one byte. A fault, or any other crash, ends the
// process with a report and the status 1. One at a time.
class GuardedMemory final : public ScopedAllocator {
 public:
  explicit GuardedMemory(uint8_t filler);
  ~GuardedMemory() override;

  // A read-only copy, which ends at a guard page.
  Result<Tensor> Protect(const Tensor& input, std::string label);
  // Names the next allocation of this size.
  void Announce(size_t bytes, std::string label);
  void Label(const Tensor& tensor, const std::string& label);

  // Fails if the slack around any allocation has been written to.
  Status CheckSlack() const;

  Result<std::shared_ptr<void>> Allocate(size_t bytes) override;

 private:
  struct Block;
  struct Announcement {
    size_t bytes;
    std::string label;
  };

  Result<std::shared_ptr<Block>> Map(size_t bytes, size_t alignment);
  static void ReportCrash(int signal, siginfo_t* info, void* context);

  std::array<struct sigaction, NSIG> earlier_actions_{};
  uint8_t filler_;
  std::vector<std::shared_ptr<Block>> blocks_;
  std::vector<Announcement> announced_;
};

}  // namespace openatc::opptool
