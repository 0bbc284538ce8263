// What Horizon's functions share: failure, and handles that are checked before use.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "compat/handle_table.h"
#include "dnn/hb_dnn_status.h"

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
    return openatc::handles::Add(std::move(object), &kKind);
  }
  static bool Has(const void* handle) {
    return openatc::handles::Find(handle, &kKind, /*remove=*/false) != nullptr;
  }
  static std::shared_ptr<T> Find(const void* handle, bool remove = false) {
    auto object = std::static_pointer_cast<T>(openatc::handles::Find(handle, &kKind, remove));
    Require(object != nullptr, "the handle was never made, or has been released", kUnknownHandle);
    return object;
  }
  static std::shared_ptr<T> Remove(const void* handle) { return Find(handle, /*remove=*/true); }

 private:
  static constexpr char kKind = 0;
};

}  // namespace horizon
