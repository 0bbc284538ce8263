// ACL's handles. A class names its kind for messages in kKind, whose address tells kinds apart.
#pragma once

#include <memory>
#include <utility>

#include "compat/acl/call.h"
#include "compat/handle_table.h"

namespace openatc::acl {

template <typename Handle = void, typename T>
Handle* NewHandle(std::shared_ptr<T> object) {
  return static_cast<Handle*>(handles::Add(std::move(object), T::kKind));
}

// Null if the handle is not live.
template <typename T>
std::shared_ptr<T> TryFind(const void* handle, bool remove = false) {
  return std::static_pointer_cast<T>(handles::Find(handle, T::kKind, remove));
}

template <typename T>
std::shared_ptr<T> Find(const void* handle, bool remove = false) {
  std::shared_ptr<T> object = TryFind<T>(handle, remove);
  if (object) return object;
  throw Refusal(
      ACL_ERROR_INVALID_PARAM,
      {"the ", T::kKind, handle == nullptr ? " is null" : " was destroyed, or never created"},
      Join({"pass a live ", T::kKind}));
}

template <typename T>
std::shared_ptr<T> Release(const void* handle) {
  return Find<T>(handle, /*remove=*/true);
}

// Gives a handle of this kind a new value, if it is still live. A thread that is reading the old
// value is not disturbed, so a stream may do this.
template <typename T>
void Rebind(const void* handle, T value) {
  handles::Replace(handle, std::make_shared<T>(std::move(value)));
}

}  // namespace openatc::acl
