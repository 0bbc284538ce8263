// Keeps the memory and the work of compiling in proportion to the size of the model's files.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/status.h"

namespace openatc {

// While it lives, this thread's tensors and folds count against it. It counts no time and asks
// nothing of the machine, so equal inputs still give equal files.
class CompileBudget {
 public:
  // Inside another budget it has no effect, and the outer one goes on.
  CompileBudget();
  ~CompileBudget();
  CompileBudget(const CompileBudget&) = delete;
  CompileBudget& operator=(const CompileBudget&) = delete;

  // Lifts the budget while it lives, for work that the user has sized, such as calibration.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    CompileBudget* paused_;
  };

  static bool IsActive();

  // Each of the following does nothing, and allows everything, where no budget is active.

  // Widens the budget for a file of the model.
  static void AddSource(uint64_t bytes);
  // Counts memory that stays for the rest of the compilation.
  static Status Keep(uint64_t bytes);
  // Counts memory until the last copy of the result is gone.
  static Result<std::shared_ptr<void>> Hold(uint64_t bytes);

  // Folding and packing can be left to the run, so they stop at half of the memory.
  static bool HasRoomToSpare(uint64_t bytes);
  // Takes the steps, if so many are left. One is a byte read or written, or four multiply-adds.
  static bool TakeFoldingSteps(double steps);

 private:
  uint64_t SpareBytes() const;

  uint64_t source_bytes_ = 0;
  double steps_taken_ = 0;
  // Tensors outlive the budget, and may be freed on any thread.
  std::shared_ptr<std::atomic<uint64_t>> held_ = std::make_shared<std::atomic<uint64_t>>(0);
};

}  // namespace openatc
