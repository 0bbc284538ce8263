// Objects behind the opaque handles of a C interface.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "openatc/fork_safe.h"

namespace openatc {

// A handle is a number that is never used again, so a stale one finds nothing.
template <typename T>
class LiveHandles {
 public:
  void* Add(std::shared_ptr<T> object) {
    const std::lock_guard lock(mutex_);
    void* handle = reinterpret_cast<void*>(++last_);
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  std::shared_ptr<T> Find(void* handle) {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second;
  }

  // Returns the object, so that it is destroyed outside the lock.
  std::shared_ptr<T> Remove(void* handle) {
    const std::lock_guard lock(mutex_);
    const auto entry = objects_.extract(handle);
    return entry ? entry.mapped() : nullptr;
  }

 private:
  ForkSafe<std::mutex> mutex_;
  uintptr_t last_ = 0;
  std::map<void*, std::shared_ptr<T>> objects_;
};

}  // namespace openatc
