// Runs code that may crash or hang in a copy of this process, which is then thrown away.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace openatc {

using SendToParent = llvm::function_ref<void(std::string_view)>;

// Returns what `work` has sent before it returned or died. Nothing if it ran past the limit, or if
// no process could be started.
//
// The copy has only this thread, none of the open files, no output, and 1 GiB of new memory. A lock
// that another thread held stays locked in it, so even sound code may run past the limit.
std::optional<std::string> RunInScratchProcess(llvm::function_ref<void(SendToParent)> work,
                                               std::chrono::milliseconds limit);

bool IsScratchProcess();

}  // namespace openatc
