// Says which plugin crashed. Only the programs call this: the library leaves the signals of its
// host process alone.
#pragma once

#include <fmt/core.h>

#include <csignal>
#include <string_view>

namespace openatc {

inline constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};

// From now on a crash prints an error, and then ends the process as it would have. Call it on the
// one thread that calls plugins: a crash on any other is put down to what that one is doing.
void ReportCrashes();

// The rest is for handlers of such signals. It keeps off the heap, which may be damaged.

// Writes the place and cause of the error. A second thread that crashes never returns from it.
void BeginCrashReport(const siginfo_t& info, const void* context);

void WriteToStandardError(std::string_view text);
void WriteFormatted(fmt::string_view format, fmt::format_args args);

template <typename... Args>
void WriteCrashText(fmt::format_string<const Args&...> format, const Args&... args) {
  WriteFormatted(format, fmt::make_format_args(args...));
}

}  // namespace openatc
