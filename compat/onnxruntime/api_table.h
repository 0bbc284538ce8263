// OrtApi, the table of functions through which a library calls its host.
#pragma once

#include <array>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "compat/onnxruntime/objects.h"

namespace openatc::onnxruntime {

// Of OrtErrorCode.
enum ErrorCode : uint8_t { kFail = 1, kInvalidArgument = 2, kNotImplemented = 9 };

OrtStatus* MakeStatus(int code, const char* message) noexcept;

// A parameter that is a reference here is a pointer to the library, and may not be null.
template <typename T>
struct Passed {
  using Type = T;
  static T Get(T value) { return value; }
};
template <typename T>
struct Passed<T&> {
  using Type = T*;
  static T& Get(T* pointer) {
    if (pointer == nullptr) throw std::invalid_argument("an argument is null");
    return *pointer;
  }
};

// Each slot begins as a trap, which fails by the slot's name.
class ApiTable {
 public:
  static constexpr size_t kNumSlots = 512;  // with room for later versions

  ApiTable();

  // For a call that returns a status. `body` captures nothing, and fails by throwing.
  template <typename Body>
  void Add(const char* name, Body /*body*/) {
    AddChecked(name, &Body::operator());
  }
  // For any other call.
  template <typename Body>
  void AddPlain(const char* name, Body body) {
    Set(name, reinterpret_cast<void*>(+body));
  }
  template <typename T>
  void AddRelease(const char* name) {
    AddPlain(name, [](T* object) { delete object; });
  }

  const OrtApi* get() const { return reinterpret_cast<const OrtApi*>(slots_.data()); }

 private:
  template <typename Body, typename... Args>
  void AddChecked(const char* name, void (Body::* /*call*/)(Args...) const) {
    static const char* const own_name = name;
    AddPlain(name, [](typename Passed<Args>::Type... args) -> OrtStatus* {
      try {
        Body()(Passed<Args>::Get(args)...);
        return nullptr;
      } catch (const std::exception& exception) {
        return StatusOf(own_name, exception);
      }
    });
  }
  static OrtStatus* StatusOf(const char* name, const std::exception& exception) noexcept;
  void Set(std::string_view name, void* function);

  std::array<void*, kNumSlots> slots_;
};

void AddRegistrationCalls(ApiTable& table);
void AddValueCalls(ApiTable& table);
void AddNodeCalls(ApiTable& table);

const OrtApi* TheApi();

// Runs the library's code, and throws for the status that it returns. It also throws if the code
// met a trap: a library that overlooks the trap's status would go on without a result.
void CallLibrary(const std::function<OrtStatus*()>& call);

}  // namespace openatc::onnxruntime
