// Where exceptions end. Our own code throws only when memory or threads run out.
#pragma once

#include "base/status.h"
#include "base/thread_pool.h"

namespace openatc {

// Turns an exception of `body` into an error. Throws std::bad_alloc if even that does not fit.
Status CatchingExceptions(FunctionRef<Status()> body);

// To standard error. Neither throws if that is full, and the second takes no memory.
void PrintError(const Status& status);
void PrintOutOfMemory();

}  // namespace openatc
