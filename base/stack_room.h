// Lets a caller's thread have a small stack, such as 64 KB.
#pragma once

#include <cstddef>

#include "base/status.h"
#include "base/thread_pool.h"

namespace openatc {

// For a run of built-in kernels. They keep large blocks in scratch memory, not in their frames.
inline constexpr size_t kStackForKernels = size_t{40} << 10;
// For work that recurses over subgraphs, or that calls plugins, drivers and decoders.
inline constexpr size_t kStackForAnything = size_t{768} << 10;

// Runs `work` on this thread, with so many bytes of stack. If the thread has fewer left, it moves
// to a spare stack for the call, which it keeps for later ones.
Status WithStackRoom(size_t bytes, FunctionRef<Status()> work);

}  // namespace openatc
