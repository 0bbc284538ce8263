#include "plugin/crash_report.h"

#include <dlfcn.h>
#include <link.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "base/signal_stack.h"
#include "plugin/plugin_activity.h"

namespace openatc {
namespace {

const std::atomic<const PluginActivity*>* watched = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

const PluginActivity* Activity() { return watched == nullptr ? nullptr : watched->load(); }
const PluginCallback* Callback() { return Activity() ? Activity()->callback() : nullptr; }

bool IsFault(const siginfo_t& info) { return info.si_code > 0; }

// A name from a model must not steer the terminal, with either range of control codes.
void WriteName(std::string_view before, std::string_view name, std::string_view after = "") {
  WriteToStandardError(before);
  size_t begin = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    const auto byte = static_cast<uint8_t>(name[i]);
    const bool is_high = byte == 0xC2 && i + 1 < name.size() && (name[i + 1] & 0xE0) == 0x80;
    if (byte >= 0x20 && byte != 0x7F && !is_high) continue;
    WriteToStandardError(name.substr(begin, i - begin));
    WriteToStandardError("?");
    i += is_high ? 1 : 0;
    begin = i + 1;
  }
  WriteToStandardError(name.substr(begin));
  WriteToStandardError(after);
}

// As Node::Describe has it.
void WritePlace(const PluginActivity::Place& node) {
  if (node.origin.empty()) return;
  if (!node.name.empty()) {
    WriteName("node \"", node.name, "\"");
  } else if (!node.first_output.empty()) {
    WriteName("the node that makes \"", node.first_output, "\"");
  } else {
    WriteToStandardError("a node");
  }
  WriteName(" (", node.origin, ") ");
}

// The file that holds the instruction, if it is a library and can be told.
std::string_view LibraryAt([[maybe_unused]] const ucontext_t& context) {
#if defined(DLFO_STRUCT_HAS_EH_DBASE) && (defined(__x86_64__) || defined(__aarch64__))
#if defined(__x86_64__)
  const auto instruction = context.uc_mcontext.gregs[REG_RIP];
#else
  const auto instruction = context.uc_mcontext.pc;
#endif
  dl_find_object found = {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a register holds it
  if (_dl_find_object(reinterpret_cast<void*>(instruction), &found) == 0) {
    return found.dlfo_link_map->l_name;
  }
#endif
  return "";
}

std::string_view Remedy(int signal) {
  if (Callback() != nullptr)
    return "correct the plugin; run this command in a debugger to see where";
  if (signal == SIGBUS) {
    return "if a library was overwritten while in use, replace it by a rename instead";
  }
  return "a plugin may have damaged memory, which `opptool test` checks; otherwise this is a bug "
         "in OpenATC";
}

void OnCrash(int signal, siginfo_t* info, void* context) {
  BeginCrashReport(*info, context);
  WriteCrashText("  fix:   {}\n", Remedy(signal));
  // So that the exit status, a core dump or a sanitizer's report is what it would have been.
  sigaction(signal, &earlier_actions[signal], nullptr);
  const bool recurs = IsFault(*info) && signal != SIGTRAP;
  if (!recurs) (void)std::raise(signal);
}

}  // namespace

void ReportCrashes() {
  watched = &PluginActivity::OfThisThread();
  SignalStack::Enable();
  [[maybe_unused]] static const auto* const stack = new SignalStack;  // also serves during exit
  struct sigaction action{};
  action.sa_sigaction = OnCrash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : kCrashSignals) sigaddset(&action.sa_mask, signal);
  for (const int signal : kCrashSignals) sigaction(signal, &action, &earlier_actions[signal]);
}

void BeginCrashReport(const siginfo_t& info, const void* context) {
  // The jobs of a loop tend to crash together.
  static std::atomic<bool> has_begun = false;
  while (has_begun.exchange(true)) pause();

  const PluginCallback* callback = Callback();
  WriteToStandardError("error: ");
  if (Activity() != nullptr) WritePlace(Activity()->node());
  WriteCrashText("[{}]\n  cause: ", CodeName(callback ? Code::kPlugin : Code::kInternal));
  if (callback == nullptr) {
    WriteToStandardError("outside any plugin's callback, the program ");
  } else {
    WriteToStandardError(callback->name);
    if (!callback->type.empty()) WriteName(" of ", callback->type);
    WriteName(", in ", callback->library.empty() ? "the application" : callback->library, ", ");
  }
  WriteCrashText("crashed with signal {} ({})", info.si_signo, sigdescr_np(info.si_signo));
  if (IsFault(info)) {
    WriteCrashText(", at the address {}", info.si_addr);
    const std::string_view library = LibraryAt(*static_cast<const ucontext_t*>(context));
    const bool is_named = callback != nullptr && library == callback->library;
    if (!library.empty() && !is_named) WriteName(", in the code of ", library);
  }
  WriteToStandardError("\n");
}

void WriteFormatted(fmt::string_view format, fmt::format_args args) {
  std::array<char, 1024> text{};
  const char* end = fmt::vformat_to_n(text.data(), text.size(), format, args).out;
  WriteToStandardError({text.data(), end});
}

void WriteToStandardError(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace openatc
