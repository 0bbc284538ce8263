#include "base/log.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/printable.h"
#include "base/progress.h"
#include "base/status.h"

namespace openatc {
namespace {

thread_local const MessageCapture::Sink* current_sink = nullptr;
thread_local bool is_verbose_thread = false;

LogWriter log_writer = [](Severity, std::string_view line) {
  std::fprintf(stderr, "%.*s\n", static_cast<int>(line.size()), line.data());
};

void Write(Severity severity, std::string_view label, std::string_view text) {
  ProgressBar::Erase();
  log_writer(severity, fmt::format("{}: {}", label, PrintableLines(text)));
}

void Report(Severity severity, std::string_view label, std::string_view text) {
  current_sink != nullptr ? (*current_sink)(severity, text) : Write(severity, label, text);
}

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

void Note(std::string_view text) { Report(Severity::kNote, "note", text); }
void Warn(std::string_view text) { Report(Severity::kWarning, "warning", text); }
void LogLine(std::string_view text) { Write(Severity::kVerbose, "openatc", text); }

void CheckFailed(const char* condition, const char* file, int line) {
  Write(Severity::kBug, "bug in OpenATC", fmt::format("{}:{}: expected {}", file, line, condition));
  std::abort();
}

int Verbosity() {
  return std::max(Level().load(std::memory_order_relaxed), is_verbose_thread ? 1 : 0);
}

void SetVerbosity(int level) { Level() = level; }

void SetLogWriter(LogWriter writer) { log_writer = writer; }

MessageCapture::MessageCapture(Sink sink)
    : sink_(std::move(sink)), outer_(std::exchange(current_sink, &sink_)) {}

MessageCapture::~MessageCapture() { current_sink = outer_; }

VerboseScope::VerboseScope(bool is_on) : was_on_(is_verbose_thread) { is_verbose_thread |= is_on; }
VerboseScope::~VerboseScope() { is_verbose_thread = was_on_; }

}  // namespace openatc
