// Where exceptions end. Our own code throws only when memory or threads run out.
#pragma once

#include "base/stack_room.h"
#include "base/status.h"
#include "base/thread_pool.h"

namespace openatc {

// Turns an exception of `body` into an error. Throws std::bad_alloc if even that does not fit.
// Each call from outside comes through here, so this also gives `body` its room on the stack.
Status CatchingExceptions(FunctionRef<Status()> body, size_t stack_bytes = kStackForAnything);

// To standard error. Neither throws if that is full, and the second takes no memory.
void PrintError(const Status& status);
void PrintOutOfMemory();

}  // namespace openatc
