// Loads compiled kernels from memory, and launches them.
#include <dlfcn.h>
#include <link.h>

#include "acl/acl_rtc.h"
#include "compat/acl/context.h"
#include "compat/acl/handles.h"
#include "compat/acl/rtc/binary.h"
#include "openatc/fork_safe.h"
#include "openatc/launch_c.h"

namespace openatc::acl {
namespace {

using KernelFunction = void (*)(const void* args, uint32_t block, uint32_t blocks);

struct Binary {
  static constexpr char kKind[] = "binary";
  std::shared_ptr<void> library;
};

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

}  // namespace

extern "C" {

aclError aclrtBinaryLoadFromData(const void* data, size_t length,
                                 const aclrtBinaryLoadOptions* /*options*/,
                                 aclrtBinHandle* binary) {
  return Call(__func__, [&] {
    RequirePointer(data, "data");
    RequirePointer(binary, "binary");
    const std::string_view code = UnpackKernelBinary({static_cast<const char*>(data), length});
    char reason[1024] = {};
    void* library = openatc_open_code(code.data(), code.size(), reason, sizeof(reason));
    if (library == nullptr) {
      throw Refusal(ACL_ERROR_INVALID_PARAM, {reason}, "compile the model on this machine");
    }
    *binary = NewHandle(std::make_shared<Binary>(Binary{{library, Close}}));
  });
}

aclError aclrtBinaryGetFunction(aclrtBinHandle binary, const char* name,
                                aclrtFuncHandle* function) {
  return Call(__func__, [&] {
    Required(function, "function") =
        OwnSymbol(Find<Binary>(binary)->library.get(), &Required(name, "name"));
    if (*function != nullptr) return;
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {"the binary has no extern \"C\" function \"", name, "\""},
                  "declare the kernel as acl/acl_rtc.h shows");
  });
}

aclError aclrtBinaryUnLoad(aclrtBinHandle binary) {
  return Call(__func__, [&] { Release<Binary>(binary); });
}

aclError aclrtLaunchKernel(aclrtFuncHandle function, uint32_t blocks, const void* args,
                           size_t args_size, aclrtStream stream) {
  return Call(__func__, [&] {
    RequirePointer(function, "function");
    if (args_size != 0) RequirePointer(args, "args");
    // The kernel runs here and now, so an application's stream has to catch up first.
    if (stream != nullptr && stream != aclrtGetKernelStream()) FindStream(stream)->Synchronize();
    auto launch = [&](uint32_t block) {
      reinterpret_cast<KernelFunction>(function)(args, block, blocks);
    };
    const auto job = [](void* user, uint32_t block) {
      (*static_cast<decltype(launch)*>(user))(block);
    };
    if (openatc_run_blocks(blocks, job, &launch) == 0) return;
    throw Refusal(ACL_ERROR_FAILURE, {"the kernel threw an exception"}, "correct the kernel");
  });
}

aclrtStream aclrtGetKernelStream() { return openatc_host_stream(); }

}  // extern "C"
}  // namespace openatc::acl
