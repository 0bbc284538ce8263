// The objects that programs hold by opaque pointer. Such a pointer is a number that is never used
// again, so one that is stale, made up or of another kind finds nothing. Safe from any thread.
#pragma once

#include <memory>

namespace openatc::handles {

// `kind` is any address that tells this kind of object from the others.
void* Add(std::shared_ptr<void> object, const void* kind);
// Null if the handle is not live.
std::shared_ptr<void> Find(const void* handle, const void* kind, bool remove);
// Does nothing if the handle is not live.
void Replace(const void* handle, std::shared_ptr<void> object);

}  // namespace openatc::handles
