// Set-up, the device, and the lives of contexts and streams.
#include "compat/acl/context.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "acl/acl.h"
#include "acl/acl_rtc.h"
#include "compat/acl/handles.h"
#include "compat/acl/model.h"
#include "compat/acl/single_op.h"
#include "openatc/fork_safe.h"

namespace openatc::acl {
namespace {

struct Context {
  static constexpr char kKind[] = "context";
  std::vector<aclrtStream> streams;  // the first is the default
};

enum class Phase : uint8_t { kNew, kRunning, kFinalized };

struct Process {
  ForkSafe<std::mutex> mutex;
  Phase phase = Phase::kNew;
  int device_users = 0;
  aclrtContext default_context = nullptr;
  std::map<aclrtContext, std::shared_ptr<Context>> contexts;  // the oldest first
};

thread_local aclrtContext chosen_context = nullptr;

// The process's state, locked. Streams are closed after the unlock, since their work may need it.
class State {
 public:
  State() : process_(TheProcess()), lock_(process_.mutex) {}
  ~State() {
    lock_.unlock();
    for (const auto& stream : ended_) stream->Close();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  Process* operator->() { return &process_; }

  void RequireRunning() const {
    if (process_.phase == Phase::kRunning) return;
    throw Refusal(ACL_ERROR_UNINITIALIZE, {"ACL is not initialised"}, "call aclInit first");
  }

  aclrtContext CurrentHandle() const {
    RequireRunning();
    if (process_.contexts.contains(chosen_context)) return chosen_context;
    if (!process_.contexts.empty()) return process_.contexts.begin()->first;
    throw Refusal(ACL_ERROR_RT_CONTEXT_NULL, {"there is no context"},
                  "call aclrtSetDevice or aclrtCreateContext first");
  }
  Context& Current() const { return *process_.contexts.at(CurrentHandle()); }

  aclrtContext NewContext() {
    auto context = std::make_shared<Context>();
    context->streams.push_back(NewHandle(std::make_shared<Stream>()));
    aclrtContext handle = NewHandle(context);
    process_.contexts.emplace(handle, std::move(context));
    return handle;
  }

  void EndContext(aclrtContext handle) {
    const auto context = Release<Context>(handle);
    process_.contexts.erase(handle);
    for (aclrtStream stream : context->streams) ended_.push_back(Release<Stream>(stream));
  }

  void EndStream(aclrtStream handle) {
    ended_.push_back(Release<Stream>(handle));
    for (const auto& entry : process_.contexts) std::erase(entry.second->streams, handle);
  }

 private:
  static Process& TheProcess() {
    static auto* const process = new Process;
    return *process;
  }

  Process& process_;
  std::unique_lock<ForkSafe<std::mutex>> lock_;
  std::vector<std::shared_ptr<Stream>> ended_;
};

void RequireDevice(int32_t device) {
  if (device == 0) return;
  throw Refusal(ACL_ERROR_INVALID_DEVICE, {"there is no device ", device},
                "use device 0, which is the host CPU");
}

void RequireConfigFile(const char* path) {
  if (path == nullptr || *path == '\0' || IsFile(path)) return;
  throw Refusal(ACL_ERROR_INVALID_FILE, {"there is no configuration file \"", path, "\""},
                "correct the path, or pass null");
}

void EndAllContexts() {
  State state;
  if (state->phase == Phase::kFinalized) {
    throw Refusal(ACL_ERROR_REPEAT_FINALIZE, {"ACL is already finalised"}, "call it once");
  }
  state.RequireRunning();
  state->phase = Phase::kFinalized;
  state->device_users = 0;
  while (!state->contexts.empty()) state.EndContext(state->contexts.begin()->first);
}

std::vector<std::shared_ptr<Stream>> AllStreams() {
  State state;
  state.CurrentHandle();
  std::vector<std::shared_ptr<Stream>> streams;
  for (const auto& entry : state->contexts) {
    for (aclrtStream stream : entry.second->streams) streams.push_back(Find<Stream>(stream));
  }
  return streams;
}

}  // namespace

void RequireInit() { State().RequireRunning(); }
void RequireContext() { State().CurrentHandle(); }

std::shared_ptr<Stream> FindStream(aclrtStream handle) {
  static const auto* const kernel_stream =
      new std::shared_ptr(std::make_shared<Stream>(/*is_immediate=*/true));
  if (handle == aclrtGetKernelStream()) return *kernel_stream;
  return Find<Stream>(handle != nullptr ? handle : State().Current().streams.front());
}

extern "C" {

aclError aclInit(const char* config_path) {
  return Call(__func__, [&] {
    State state;
    if (state->phase == Phase::kRunning) {
      throw Refusal(ACL_ERROR_REPEAT_INITIALIZE, {"ACL is already initialised"}, "call it once");
    }
    RequireConfigFile(config_path);
    state->phase = Phase::kRunning;
  });
}

aclError aclFinalize() {
  return Call(__func__, [] {
    EndAllContexts();
    UnloadModels();
    UnloadSingleOps();
    ForgetCompiledOps();
  });
}

aclError aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch) {
  return Call(__func__, [&] {
    Required(major, "major") = ACL_MAJOR_VERSION;
    Required(minor, "minor") = ACL_MINOR_VERSION;
    Required(patch, "patch") = ACL_PATCH_VERSION;
  });
}

const char* aclrtGetSocName() { return "OpenATC"; }

aclError aclrtSetDevice(int32_t device) {
  return Call(__func__, [&] {
    State state;
    state.RequireRunning();
    RequireDevice(device);
    if (state->device_users == 0) state->default_context = state.NewContext();
    ++state->device_users;
    chosen_context = state->default_context;
  });
}

aclError aclrtResetDevice(int32_t device) {
  return Call(__func__, [&] {
    State state;
    state.RequireRunning();
    RequireDevice(device);
    // Programs that only created a context reset the device too.
    if (state->device_users > 0 && --state->device_users == 0) {
      state.EndContext(std::exchange(state->default_context, nullptr));
    }
  });
}

aclError aclrtGetDevice(int32_t* device) {
  return Call(__func__, [&] {
    RequireContext();
    Required(device, "device") = 0;
  });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return Call(__func__, [&] { Required(count, "count") = 1; });
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
  return Call(__func__, [&] { Required(mode, "mode") = ACL_HOST; });
}

aclError aclrtSynchronizeDevice() {
  return Call(__func__, [] {
    for (const auto& stream : AllStreams()) stream->Synchronize();
  });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  return Call(__func__, [&] {
    RequirePointer(context, "context");
    State state;
    state.RequireRunning();
    RequireDevice(device);
    *context = chosen_context = state.NewContext();
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return Call(__func__, [&] {
    State state;
    if (context != nullptr && context == state->default_context) {
      throw Refusal(ACL_ERROR_INVALID_PARAM, {"this is the device's default context"},
                    "end it with aclrtResetDevice");
    }
    state.EndContext(context);
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return Call(__func__, [&] {
    Find<Context>(context);
    chosen_context = context;
  });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return Call(__func__, [&] { Required(context, "context") = State().CurrentHandle(); });
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return Call(__func__, [&] {
    RequirePointer(stream, "stream");
    State state;
    Context& context = state.Current();
    *stream = context.streams.emplace_back(NewHandle(std::make_shared<Stream>()));
  });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return Call(__func__, [&] { State().EndStream(stream); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return Call(__func__, [&] { FindStream(stream)->Synchronize(); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
  return Call(__func__, [&] { FindStream(stream)->Synchronize(milliseconds); });
}

}  // extern "C"
}  // namespace openatc::acl
