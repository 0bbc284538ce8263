// Has LLVM's containers throw as the standard ones do, where they would abort. Each library and
// program has its own hidden copy of LLVM, so each links this file.
#include <llvm/Support/ErrorHandling.h>

#include <new>

namespace {

[[gnu::constructor]] void InstallHandler() {
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
}

}  // namespace
