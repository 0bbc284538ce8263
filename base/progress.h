// A progress bar for long work.
#pragma once

#include <cstdint>
#include <string>

namespace openatc {

// Draws on standard error if that is a terminal, and leaves nothing behind. A total of 0 hides it.
class ProgressBar {
 public:
  ProgressBar(std::string label, int64_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Advance();

  // Frees the line for a message. The bar comes back with its next step.
  static void Erase();

 private:
  void Draw();

  std::string label_;
  int64_t total_;
  int64_t done_ = 0;
  int64_t drawn_percent_ = -1;
  bool is_shown_;
};

}  // namespace openatc
