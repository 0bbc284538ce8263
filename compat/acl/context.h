// What a call needs of the process's state.
#pragma once

#include <memory>

#include "acl/acl_base.h"
#include "compat/acl/stream.h"

namespace openatc::acl {

// Fails unless aclInit has been called.
void RequireInit();
// Fails unless this thread also has a context.
void RequireContext();

// Null is the default stream of this thread's context.
std::shared_ptr<Stream> FindStream(aclrtStream handle);

}  // namespace openatc::acl
