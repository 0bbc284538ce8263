#include "tools/opptool/guarded_memory.h"

#include <llvm/ADT/STLExtras.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "plugin/crash_report.h"

namespace openatc::opptool {
namespace {

constexpr size_t kGuardBytes = size_t{1} << 20;
constexpr std::string_view kBoundsRemedy =
    "check the kernel's loop bounds, strides and element type";

const GuardedMemory* active = nullptr;

size_t RoundUp(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

}  // namespace

// A guard, slack, the data, slack of less than the alignment, and a guard.
struct GuardedMemory::Block {
  Block() = default;
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { munmap(begin - kGuardBytes, end - begin + 2 * kGuardBytes); }

  uint8_t* begin = nullptr;
  uint8_t* data = nullptr;
  uint8_t* end = nullptr;
  size_t bytes = 0;
  std::string label = "a workspace, or an output that the kernel sizes";
};

GuardedMemory::GuardedMemory(uint8_t filler) : filler_(filler) {
  std::fflush(stdout);
  active = this;
  struct sigaction action{};
  action.sa_sigaction = ReportCrash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : kCrashSignals) sigaddset(&action.sa_mask, signal);
  for (const int signal : kCrashSignals) sigaction(signal, &action, &earlier_actions_[signal]);
}

GuardedMemory::~GuardedMemory() {
  for (const int signal : kCrashSignals) sigaction(signal, &earlier_actions_[signal], nullptr);
  active = nullptr;
}

void GuardedMemory::ReportCrash(int signal, siginfo_t* info, void* context) {
  BeginCrashReport(*info, context);
  const auto* address = static_cast<const uint8_t*>(info->si_addr);
  for (const std::shared_ptr<Block>& block : active->blocks_) {
    if (signal != SIGSEGV || address < block->begin - kGuardBytes ||
        address >= block->end + kGuardBytes)
      continue;
    const ptrdiff_t offset = address - block->data;
    if (offset >= 0 && offset < block->bytes) {
      WriteCrashText(
          "         the kernel wrote to byte {} of {}\n  fix:   inputs are read-only; use a "
          "workspace\n",
          offset, block->label);
    } else {
      WriteCrashText(
          "         the kernel read or wrote byte {} of {}, which has {} bytes\n  fix:   {}\n",
          offset, block->label, block->bytes, kBoundsRemedy);
    }
    _exit(1);
  }
  WriteToStandardError(
      "  fix:   run this command in a debugger; note that an output whose shape contradicts the "
      "rule is null\n");
  _exit(1);
}

Result<std::shared_ptr<GuardedMemory::Block>> GuardedMemory::Map(size_t bytes, size_t alignment) {
  const size_t inner = RoundUp(bytes + 1, getpagesize());
  void* mapping = bytes > SIZE_MAX / 2 ? MAP_FAILED
                                       : mmap(nullptr, inner + 2 * kGuardBytes, PROT_NONE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Status no_memory =
      Error(Code::kOutOfMemory, "cannot allocate {} bytes", bytes).Fix("use smaller inputs");
  if (mapping == MAP_FAILED) return no_memory;
  auto block = std::make_shared<Block>();
  block->begin = static_cast<uint8_t*>(mapping) + kGuardBytes;
  block->end = block->begin + inner;
  block->data = block->end - RoundUp(bytes, alignment);
  block->bytes = bytes;
  if (mprotect(block->begin, inner, PROT_READ | PROT_WRITE) != 0) return no_memory;
  std::memset(block->begin, filler_, inner);
  return blocks_.emplace_back(std::move(block));
}

Result<std::shared_ptr<void>> GuardedMemory::Allocate(size_t bytes) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Block> block, Map(bytes, kTensorAlignment));
  const auto announced =
      llvm::find_if(announced_, [&](const auto& one) { return one.bytes == bytes; });
  if (announced != announced_.end()) {
    block->label = announced->label;
    announced_.erase(announced);
  }
  return std::shared_ptr<void>(block, block->data);
}

Result<Tensor> GuardedMemory::Protect(const Tensor& input, std::string label) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Block> block, Map(input.bytes(), SizeOf(input.dtype())));
  block->label = std::move(label);
  std::copy_n(input.raw<uint8_t>(), input.bytes(), block->data);
  mprotect(block->begin, block->end - block->begin, PROT_READ);
  return Tensor::View(input.dtype(), input.dims(), block->data, block);
}

void GuardedMemory::Announce(size_t bytes, std::string label) {
  announced_.push_back({bytes, std::move(label)});
}

void GuardedMemory::Label(const Tensor& tensor, const std::string& label) {
  for (const std::shared_ptr<Block>& block : blocks_) {
    if (block->data == tensor.raw<uint8_t>()) block->label = label;
  }
}

Status GuardedMemory::CheckSlack() const {
  const auto is_changed = [&](uint8_t byte) { return byte != filler_; };
  for (const std::shared_ptr<Block>& block : blocks_) {
    const uint8_t* changed = std::find_if(block->begin, block->data, is_changed);
    if (changed == block->data)
      changed = std::find_if(block->data + block->bytes, block->end, is_changed);
    if (changed == block->end) continue;
    return Error(Code::kPlugin, "the kernel wrote byte {} of {}, which has {} bytes",
                 changed - block->data, block->label, block->bytes)
        .Fix(kBoundsRemedy);
  }
  return OkStatus();
}

}  // namespace openatc::opptool
