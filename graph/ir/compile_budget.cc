#include "graph/ir/compile_budget.h"

#include <utility>

namespace openatc {
namespace {

constexpr uint64_t kSpareBytes = uint64_t{512} << 20;
// Four-bit weights grow eightfold as floats, and packing may copy and pad those.
constexpr uint64_t kSpareBytesPerSourceByte = 32;
// A few seconds of the slowest kernels.
constexpr double kFoldingSteps = 1U << 31;
constexpr double kFoldingStepsPerSourceByte = 256;

thread_local CompileBudget* current = nullptr;

}  // namespace

CompileBudget::CompileBudget() {
  if (current == nullptr) current = this;
}

CompileBudget::~CompileBudget() {
  if (current == this) current = nullptr;
}

CompileBudget::Pause::Pause() : paused_(std::exchange(current, nullptr)) {}

CompileBudget::Pause::~Pause() { current = paused_; }

bool CompileBudget::IsActive() { return current != nullptr; }

uint64_t CompileBudget::SpareBytes() const {
  return kSpareBytes + kSpareBytesPerSourceByte * source_bytes_;
}

void CompileBudget::AddSource(uint64_t bytes) {
  if (current != nullptr) current->source_bytes_ += bytes;
}

Status CompileBudget::Keep(uint64_t bytes) {
  if (current == nullptr) return OkStatus();
  const uint64_t limit = 2 * current->SpareBytes();
  if (bytes > limit || *current->held_ > limit - bytes) {
    return Error(Code::kOutOfMemory,
                 "the model would grow past the limit on compile-time memory, which is {} MiB for "
                 "files of {} bytes",
                 limit >> 20, current->source_bytes_)
        .Fix("store its weights dense and in full, and write its repetition as a Loop");
  }
  *current->held_ += bytes;
  return OkStatus();
}

Result<std::shared_ptr<void>> CompileBudget::Hold(uint64_t bytes) {
  if (current == nullptr) return nullptr;
  RETURN_IF_ERROR(Keep(bytes));
  return std::shared_ptr<void>(nullptr, [held = current->held_, bytes](void*) { *held -= bytes; });
}

bool CompileBudget::HasRoomToSpare(uint64_t bytes) {
  if (current == nullptr) return true;
  return bytes <= current->SpareBytes() && *current->held_ <= current->SpareBytes() - bytes;
}

bool CompileBudget::TakeFoldingSteps(double steps) {
  if (current == nullptr) return true;
  const double limit =
      kFoldingSteps + kFoldingStepsPerSourceByte * static_cast<double>(current->source_bytes_);
  if (current->steps_taken_ + steps > limit) return false;
  current->steps_taken_ += steps;
  return true;
}

}  // namespace openatc
