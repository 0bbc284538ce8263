#include "base/verbose.h"

#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/progress.h"

namespace openatc {
namespace {

thread_local bool is_on_for_thread = false;

int LevelFromEnvironment() {
  for (const char* name : {"OPENATC_VERBOSE", "ITEX_VERBOSE"}) {
    const char* text = std::getenv(name);
    if (text == nullptr || *text == '\0') continue;
    for (const char* word : {"true", "on", "yes"}) {
      if (strcasecmp(text, word) == 0) return 1;
    }
    return static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, 100L));
  }
  return 0;
}

std::atomic<int>& Level() {
  static std::atomic<int> level = LevelFromEnvironment();
  return level;
}

}  // namespace

int Verbosity() {
  return std::max(Level().load(std::memory_order_relaxed), is_on_for_thread ? 1 : 0);
}

void SetVerbosity(int level) { Level() = level; }

void LogLine(std::string_view text) {
  ProgressBar::Erase();
  std::fprintf(stderr, "openatc: %.*s\n", static_cast<int>(text.size()), text.data());
}

VerboseScope::VerboseScope(bool is_on) : was_on_(is_on_for_thread) { is_on_for_thread |= is_on; }
VerboseScope::~VerboseScope() { is_on_for_thread = was_on_; }

}  // namespace openatc
