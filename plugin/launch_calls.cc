// The functions of openatc/launch_c.h.
#include <cstdio>
#include <exception>
#include <string>

#include "openatc/launch_c.h"
#include "plugin/guard.h"
#include "plugin/stored_code.h"

int openatc_explain_to_callback(const char* reason) try {
  return reason != nullptr && openatc::ExplainToCaller(reason) ? 1 : 0;
} catch (const std::exception&) {
  return 0;
}

void openatc_record_code(const void* library, size_t size) try {
  openatc::RecordOwnCode({static_cast<const char*>(library), size});
} catch (const std::exception&) {
  return;  // without the record, the code needs trust
}

void* openatc_open_code(const void* library, size_t size, char* reason, size_t reason_size) {
  try {
    const auto handle = openatc::OpenStoredCode({static_cast<const char*>(library), size});
    if (handle.ok()) return *handle;
    const openatc::Status& failure = handle.status();
    const std::string text =
        fmt::format("{}{}{}", failure.cause(), failure.fix().empty() ? "" : "; ", failure.fix());
    (void)std::snprintf(reason, reason_size, "%s", text.c_str());
  } catch (const std::exception& exception) {
    (void)std::snprintf(reason, reason_size, "%s", exception.what());
  }
  return nullptr;
}

int openatc_run_blocks(uint32_t blocks, void (*job)(void* user, uint32_t block), void* user) try {
  openatc::JobGuard guard;
  const auto run = [&](int64_t block, int /*worker*/) {
    guard.Run([&] { job(user, static_cast<uint32_t>(block)); });
  };
  if (openatc::ThreadPool* pool = openatc::CallbackPool(); pool != nullptr && blocks > 1) {
    pool->Run(blocks, run);
  } else {
    for (uint32_t block = 0; block < blocks; ++block) run(block, 0);
  }
  return guard.Finish() ? 0 : 1;
} catch (const std::exception&) {
  return 1;
}

void* openatc_host_stream(void) {
  static char stream;
  return &stream;
}
