// Log lines and checks. Where ITEX would end the process, they throw, which fails the callback.
#pragma once

#include <cstring>
#include <sstream>
#include <stdexcept>

#include "openatc/kernel_c.h"

namespace itex {
namespace internal {

class LogLine {
 public:
  LogLine(const char* prefix, const char* file, int line) {
    const char* slash = std::strrchr(file, '/');
    text_ << prefix << (slash == nullptr ? file : slash + 1) << ":" << line << "] ";
  }
  template <typename T>
  LogLine& operator<<(const T& part) {
    text_ << part;
    return *this;
  }
  LogLine& operator<<(std::ostream& (*manipulator)(std::ostream&)) {
    text_ << manipulator;
    return *this;
  }
  std::string str() const { return text_.str(); }

 private:
  std::ostringstream text_;
};

// `&` binds less tightly than `<<`, so these see the finished line.
struct Write {
  void operator&(const LogLine& line) const { openatc_log(0, line.str().c_str()); }
};
struct Throw {
  [[noreturn]] void operator&(const LogLine& line) const { throw std::runtime_error(line.str()); }
};

// Holds what a comparison saw, if it did not hold.
struct Mismatch {
  template <typename A, typename B, typename Compare>
  Mismatch(const A& a, const B& b, Compare compare) {
    if (compare(a, b)) return;
    std::ostringstream text;
    text << " (" << a << " vs. " << b << ") ";
    operands = text.str();
  }
  std::string operands;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-compare"
#define OPENATC_ITEX_COMPARISON(name, op)           \
  struct name {                                     \
    template <typename A, typename B>               \
    bool operator()(const A& a, const B& b) const { \
      return a op b;                                \
    }                                               \
  }
OPENATC_ITEX_COMPARISON(Equal, ==);
OPENATC_ITEX_COMPARISON(Unequal, !=);
OPENATC_ITEX_COMPARISON(Below, <);
OPENATC_ITEX_COMPARISON(AtMost, <=);
OPENATC_ITEX_COMPARISON(Above, >);
OPENATC_ITEX_COMPARISON(AtLeast, >=);
#undef OPENATC_ITEX_COMPARISON
#pragma GCC diagnostic pop

}  // namespace internal
}  // namespace itex

#define OPENATC_ITEX_LINE(sink, prefix) \
  ::itex::internal::sink() & ::itex::internal::LogLine(prefix, __FILE__, __LINE__)
#define OPENATC_ITEX_LOG_INFO OPENATC_ITEX_LINE(Write, "I ")
#define OPENATC_ITEX_LOG_WARNING OPENATC_ITEX_LINE(Write, "W ")
#define OPENATC_ITEX_LOG_ERROR OPENATC_ITEX_LINE(Write, "E ")
#define OPENATC_ITEX_LOG_FATAL OPENATC_ITEX_LINE(Throw, "")

// INFO, WARNING, ERROR or FATAL.
#define ITEX_LOG(severity) OPENATC_ITEX_LOG_##severity
#define ITEX_VLOG_IS_ON(level) ((level) <= openatc_verbosity())
// As in ITEX, level 0 is always written.
#define ITEX_VLOG(level) !ITEX_VLOG_IS_ON(level) ? (void)0 : OPENATC_ITEX_LOG_INFO

#define ITEX_CHECK(condition) \
  (condition) ? (void)0 : OPENATC_ITEX_LOG_FATAL << "Check failed: " #condition " "

#define OPENATC_ITEX_CHECK(compare, text, a, b)                                            \
  for (const ::itex::internal::Mismatch itex_check((a), (b), ::itex::internal::compare{}); \
       !itex_check.operands.empty();)                                                      \
  OPENATC_ITEX_LOG_FATAL << "Check failed: " text << itex_check.operands
#define ITEX_CHECK_EQ(a, b) OPENATC_ITEX_CHECK(Equal, #a " == " #b, a, b)
#define ITEX_CHECK_NE(a, b) OPENATC_ITEX_CHECK(Unequal, #a " != " #b, a, b)
#define ITEX_CHECK_LT(a, b) OPENATC_ITEX_CHECK(Below, #a " < " #b, a, b)
#define ITEX_CHECK_LE(a, b) OPENATC_ITEX_CHECK(AtMost, #a " <= " #b, a, b)
#define ITEX_CHECK_GT(a, b) OPENATC_ITEX_CHECK(Above, #a " > " #b, a, b)
#define ITEX_CHECK_GE(a, b) OPENATC_ITEX_CHECK(AtLeast, #a " >= " #b, a, b)

#ifdef NDEBUG
#define OPENATC_ITEX_DEBUG while (false)
#else
#define OPENATC_ITEX_DEBUG
#endif
#define ITEX_DCHECK(condition) OPENATC_ITEX_DEBUG ITEX_CHECK(condition)
#define ITEX_DCHECK_EQ(a, b) OPENATC_ITEX_DEBUG ITEX_CHECK_EQ(a, b)
#define ITEX_DCHECK_NE(a, b) OPENATC_ITEX_DEBUG ITEX_CHECK_NE(a, b)
#define ITEX_DCHECK_LT(a, b) OPENATC_ITEX_DEBUG ITEX_CHECK_LT(a, b)
#define ITEX_DCHECK_LE(a, b) OPENATC_ITEX_DEBUG ITEX_CHECK_LE(a, b)
#define ITEX_DCHECK_GT(a, b) OPENATC_ITEX_DEBUG ITEX_CHECK_GT(a, b)
#define ITEX_DCHECK_GE(a, b) OPENATC_ITEX_DEBUG ITEX_CHECK_GE(a, b)
