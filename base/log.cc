#include "base/log.h"

#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "base/printable.h"
#include "base/progress.h"

namespace openatc {
namespace {

thread_local const MessageCapture::Sink* current_sink = nullptr;

void Report(Severity severity, std::string_view text) {
  if (current_sink != nullptr) {
    (*current_sink)(severity, text);
    return;
  }
  ProgressBar::Erase();
  const char* label = severity == Severity::kNote ? "note" : "warning";
  std::fputs(fmt::format("{}: {}\n", label, PrintableLines(text)).c_str(), stderr);
}

}  // namespace

void Note(std::string_view text) { Report(Severity::kNote, text); }
void Warn(std::string_view text) { Report(Severity::kWarning, text); }

MessageCapture::MessageCapture(Sink sink)
    : sink_(std::move(sink)), outer_(std::exchange(current_sink, &sink_)) {}

MessageCapture::~MessageCapture() { current_sink = outer_; }

}  // namespace openatc
