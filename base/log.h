// Messages for the user that do not stop the work.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace openatc {

enum class Severity : uint8_t { kNote, kWarning };

// Writes "note: TEXT" or "warning: TEXT" to standard error, or to this thread's MessageCapture.
void Note(std::string_view text);
void Warn(std::string_view text);

// While it lives, receives this thread's notes and warnings.
class MessageCapture {
 public:
  using Sink = std::function<void(Severity, std::string_view)>;
  explicit MessageCapture(Sink sink);
  ~MessageCapture();
  MessageCapture(const MessageCapture&) = delete;
  MessageCapture& operator=(const MessageCapture&) = delete;

 private:
  Sink sink_;
  const Sink* outer_;
};

}  // namespace openatc
