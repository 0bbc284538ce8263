// Loads compiled kernels from memory, and launches them.
#include <dlfcn.h>
#include <link.h>

#include "acl/acl_rt.h"
#include "acl/acl_rtc.h"
#include "compat/acl/rtc/binary.h"
#include "compat/acl/rtc/live_handles.h"
#include "openatc/fork_safe.h"
#include "plugin/ge/guard.h"
#include "plugin/stored_code.h"

namespace openatc {
namespace {

using KernelFunction = void (*)(const void* args, uint32_t block, uint32_t blocks);

LiveHandles<void>& Binaries() {
  static auto* const binaries = new LiveHandles<void>;
  return *binaries;
}

Result<void*> OpenFromMemory(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::string_view library, UnpackKernelBinary(bytes));
  return OpenStoredCode(library);
}

void Close(void* library) {
  const ForkDelay delay;
  dlclose(library);
}

// dlsym also searches the libraries that the kernel depends on.
void* OwnSymbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  link_map* own = nullptr;
  void* holder = nullptr;
  Dl_info info;
  const bool is_own = address != nullptr && dlinfo(library, RTLD_DI_LINKMAP, &own) == 0 &&
                      dladdr1(address, &info, &holder, RTLD_DL_LINKMAP) != 0 && holder == own;
  return is_own ? address : nullptr;
}

aclError Refuse(std::string_view call, std::string_view reason) {
  return RefuseRtcCall(ACL_ERROR_INVALID_PARAM, fmt::format("{}: {}", call, reason));
}

}  // namespace
}  // namespace openatc

using openatc::Binaries;
using openatc::Refuse;

aclError aclrtBinaryLoadFromData(const void* data, size_t length,
                                 const aclrtBinaryLoadOptions* /*options*/,
                                 aclrtBinHandle* binary) {
  if (data == nullptr || binary == nullptr) return Refuse(__func__, "an argument is null");
  const auto library = openatc::OpenFromMemory({static_cast<const char*>(data), length});
  if (!library.ok()) return Refuse(__func__, library.status().cause());
  *binary = Binaries().Add(std::shared_ptr<void>(*library, openatc::Close));
  return ACL_SUCCESS;
}

aclError aclrtBinaryGetFunction(aclrtBinHandle binary, const char* name,
                                aclrtFuncHandle* function) {
  const std::shared_ptr<void> library = Binaries().Find(binary);
  if (!library) return Refuse(__func__, "the binary is not loaded");
  if (name == nullptr || function == nullptr) return Refuse(__func__, "an argument is null");
  *function = openatc::OwnSymbol(library.get(), name);
  if (*function != nullptr) return ACL_SUCCESS;
  return Refuse(__func__, fmt::format("the binary has no extern \"C\" function \"{}\"", name));
}

aclError aclrtBinaryUnLoad(aclrtBinHandle binary) {
  return Binaries().Remove(binary) ? ACL_SUCCESS : Refuse(__func__, "the binary is not loaded");
}

aclError aclrtLaunchKernel(aclrtFuncHandle function, uint32_t blocks, const void* args,
                           size_t args_size, aclrtStream stream) {
  if (function == nullptr || (args == nullptr && args_size != 0)) {
    return Refuse(__func__, "an argument is null");
  }
  if (stream != nullptr && stream != aclrtGetKernelStream()) {
    // The kernel runs here and now, so an application's stream has to catch up first.
    if (const aclError error = aclrtSynchronizeStream(stream); error != ACL_SUCCESS) return error;
  }
  const auto kernel = reinterpret_cast<openatc::KernelFunction>(function);
  openatc::JobGuard guard;
  const auto run = [&](int64_t block, int /*worker*/) {
    guard.Run([&] { kernel(args, static_cast<uint32_t>(block), blocks); });
  };
  if (openatc::ThreadPool* pool = openatc::CallbackPool(); pool != nullptr && blocks > 1) {
    pool->Run(blocks, run);
  } else {
    for (uint32_t block = 0; block < blocks; ++block) run(block, 0);
  }
  return guard.Finish() ? ACL_SUCCESS : ACL_ERROR_FAILURE;
}

aclrtStream aclrtGetKernelStream() {
  static char stream;
  return &stream;
}
