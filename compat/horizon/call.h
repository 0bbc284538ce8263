// What Horizon's functions share: failure, and handles that are checked before use.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

#include "dnn/hb_dnn_status.h"
#include "openatc/fork_safe.h"

namespace horizon {

struct Failure : std::runtime_error {
  Failure(int32_t status, const std::string& cause) : runtime_error(cause), status(status) {}
  int32_t status;
};

inline void Require(bool condition, const char* cause, int32_t status = HB_DNN_INVALID_ARGUMENT) {
  if (!condition) throw Failure(status, cause);
}

// The body of a C function. An exception is reported, and becomes the result: `fallback`, unless it
// has a status of its own.
int32_t CallErased(const char* function, const std::function<void()>& body,
                   int32_t fallback) noexcept;
template <typename Body>
int32_t Call(const char* function, const Body& body, int32_t fallback = HB_DNN_API_USE_ERROR) {
  // A copy of the body would take memory outside the guard.
  return CallErased(function, std::cref(body), fallback);
}

// The objects that the application holds handles to.
template <typename T, int32_t kUnknownHandle>
class Handles {
 public:
  static void* Add(std::shared_ptr<T> object) {
    const std::lock_guard lock(Table().mutex);
    void* handle = object.get();
    Table().objects[handle] = std::move(object);
    return handle;
  }
  static bool Has(void* handle) {
    const std::lock_guard lock(Table().mutex);
    return Table().objects.contains(handle);
  }
  static std::shared_ptr<T> Find(void* handle) {
    const std::lock_guard lock(Table().mutex);
    return Entry(handle)->second;
  }
  static std::shared_ptr<T> Remove(void* handle) {
    const std::lock_guard lock(Table().mutex);
    return Table().objects.extract(Entry(handle)).mapped();
  }

 private:
  struct Live {
    openatc::ForkSafe<std::mutex> mutex;
    std::map<void*, std::shared_ptr<T>> objects;
  };
  // Never destroyed: an application may release its handles while the process ends.
  static Live& Table() {
    static auto* const live = new Live;
    return *live;
  }
  static auto Entry(void* handle) {
    const auto found = Table().objects.find(handle);
    Require(found != Table().objects.end(), "the handle was never made, or has been released",
            kUnknownHandle);
    return found;
  }
};

}  // namespace horizon
