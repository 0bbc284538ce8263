#include "base/exceptions.h"

#include <cstdio>
#include <exception>
#include <new>

namespace openatc {

Status CatchingExceptions(FunctionRef<Status()> body, size_t stack_bytes) {
  try {
    return WithStackRoom(stack_bytes, body);
  } catch (const std::bad_alloc&) {
    return Error(Code::kOutOfMemory, "the work needs more memory than there is")
        .Fix("give the process more memory, or use a smaller model or smaller inputs");
  } catch (const std::exception& exception) {
    return Error(Code::kInternal, "unexpected exception: {}", exception.what())
        .Fix("check the limits on the process, and where its output goes");
  }
}

void PrintError(const Status& status) {
  (void)std::fprintf(stderr, "%s\n", status.ToString().c_str());
}

void PrintOutOfMemory() {
  (void)std::fputs(
      "error: [OUT_OF_MEMORY]\n  cause: no memory is left\n  fix:   give the process more\n",
      stderr);
}

}  // namespace openatc
