// The objects that a program holds by opaque pointer. Such a pointer is a number that is never used
// again, so one that is stale, made up or of another kind is refused instead of followed.
#pragma once

#include <memory>
#include <utility>

namespace openatc::acl {
namespace handles {

// The address of a class's kKind, which is its name in messages, tells the kinds apart.
void* Add(std::shared_ptr<void> object, const char* kind);
std::shared_ptr<void> Find(const void* handle, const char* kind, bool remove);
void Replace(const void* handle, std::shared_ptr<void> object);
[[noreturn]] void Refuse(const void* handle, const char* kind);

}  // namespace handles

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
  if (!object) handles::Refuse(handle, T::kKind);
  return object;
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
