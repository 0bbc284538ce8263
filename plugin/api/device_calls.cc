// The functions of openatc/kernel_c.h for devices and the verbose log.
#include <cstring>
#include <exception>

#include "base/log.h"
#include "plugin/api/context.h"

namespace openatc {
namespace {

// Returns the status for a C function to return.
int Attempt(openatc_context& context, FunctionRef<Status()> body) noexcept {
  try {
    const Status status = body();
    if (status.ok()) return 0;
    context.Fail(status.cause());
  } catch (const std::exception& exception) {
    context.Fail(exception.what());
  }
  return 1;
}

Status CheckHasStream(const openatc_context& context) {
  if (context.stream != nullptr || context.node.device.empty()) return OkStatus();
  return Invalid("there is no stream while the model is compiled, or in a rule");
}

}  // namespace
}  // namespace openatc

using openatc::Status;

const openatc_device* openatc_open_device(const char* name) {
  static const openatc_device cpu = {"cpu", "the host's processor"};
  if (name == nullptr || name == openatc::kCpu) return &cpu;
  try {
    const openatc::Result<openatc::Device*> device = openatc::OpenDevice(name);
    if (device.ok()) return &(*device)->info();
    const std::string reason =
        fmt::format("{}\n         {}", device.status().cause(), device.status().fix());
    if (!openatc::ExplainToCaller(reason)) openatc::Warn(reason);
    return nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

const char* openatc_context_device(const openatc_context* context) {
  const std::string& device = context->node.device;
  return device.empty() || context->rule != nullptr ? "cpu" : device.c_str();
}

void* openatc_context_stream(const openatc_context* context) {
  return context->stream == nullptr ? nullptr : context->stream->queue();
}

void* openatc_context_device_scratch(openatc_context* context, size_t bytes) {
  if (context->stream == nullptr || context->run == nullptr) {
    return openatc_context_scratch(context, bytes);
  }
  void* memory = nullptr;
  openatc::Attempt(*context, [&]() -> Status {
    ASSIGN_OR_RETURN(memory, context->DeviceScratch(bytes));
    return {};
  });
  return memory;
}

int openatc_context_copy(openatc_context* context, openatc_copy_kind kind, void* to,
                         size_t to_offset, const void* from, size_t from_offset, size_t bytes) {
  return openatc::Attempt(*context, [&]() -> Status {
    RETURN_IF_ERROR(openatc::CheckHasStream(*context));
    if (bytes == 0) return {};
    if (to == nullptr || from == nullptr || kind > OPENATC_DEVICE_TO_DEVICE) {
      return openatc::Invalid("a copy needs a kind and two addresses");
    }
    if (context->stream == nullptr) {
      std::memmove(static_cast<std::byte*>(to) + to_offset,
                   static_cast<const std::byte*>(from) + from_offset, bytes);
      return {};
    }
    const std::lock_guard lock(context->stream_mutex);
    return context->stream->Copy(kind, {to, to_offset}, {const_cast<void*>(from), from_offset},
                                 bytes);
  });
}

int openatc_context_synchronize(openatc_context* context) {
  return openatc::Attempt(*context, [&] {
    if (context->stream == nullptr) return openatc::CheckHasStream(*context);
    const std::lock_guard lock(context->stream_mutex);
    return context->stream->Wait();
  });
}

int openatc_context_store(openatc_context* context, const void* data, size_t bytes) {
  return openatc::Attempt(*context, [&]() -> Status {
    if (!context->is_compiling) return openatc::Invalid("only `compile` can store bytes");
    if (data == nullptr && bytes > 0) return openatc::Invalid("the bytes to store are null");
    const auto size = static_cast<int64_t>(bytes);
    RETURN_IF_ERROR(ByteSize(openatc::DType::kU8, size).status());
    context->stored = openatc::Tensor::Copy(openatc::DType::kU8, size, data);
    return {};
  });
}

const void* openatc_context_stored(const openatc_context* context, size_t* bytes) {
  const openatc::Tensor& stored = context->stored;
  if (bytes != nullptr) *bytes = stored.defined() ? stored.bytes() : 0;
  return stored.defined() ? stored.raw() : nullptr;
}

int openatc_verbosity(void) { return openatc::Verbosity(); }

void openatc_set_verbosity(int level) { openatc::SetVerbosity(level); }

void openatc_log(int level, const char* text) {
  try {
    if (text != nullptr && level <= openatc::Verbosity()) openatc::LogLine(text);
  } catch (const std::exception&) {
    return;  // without memory, the line is lost
  }
}

void openatc_warn(const char* text) {
  try {
    if (text != nullptr) openatc::Warn(text);
  } catch (const std::exception&) {
    return;  // without memory, the warning is lost
  }
}
