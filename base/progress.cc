#include "base/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace openatc {
namespace {

constexpr int64_t kBarColumns = 25;

std::atomic<bool> is_on_screen = false;

bool CanRedraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

ProgressBar::ProgressBar(std::string label, int64_t total)
    : label_(std::move(label)), total_(total), is_shown_(total > 0 && CanRedraw()) {
  Draw();
}

ProgressBar::~ProgressBar() {
  if (is_shown_) Erase();
}

void ProgressBar::Erase() {
  if (is_on_screen.exchange(false)) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::Advance() {
  done_ = std::min(done_ + 1, total_);
  Draw();
}

void ProgressBar::Draw() {
  if (!is_shown_) return;
  const int64_t percent = 100 * done_ / total_;
  if (std::exchange(drawn_percent_, percent) == percent && is_on_screen) return;
  const std::string bar(kBarColumns * done_ / total_, '#');
  const std::string line =
      fmt::format("\r{} [{:{}}] {}/{}", label_, bar, kBarColumns, done_, total_);
  std::fputs(line.c_str(), stderr);
  is_on_screen = true;
}

}  // namespace openatc
