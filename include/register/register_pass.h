// Custom graph passes, which run before the compiler's own. docs/graph-api.md describes them.
#pragma once

#include <climits>
#include <cstdint>
#include <functional>

#include "graph/graph.h"

namespace ge {

using CustomPassFunc = std::function<Status(GraphPtr&)>;

class PassRegistrationData {
 public:
  explicit PassRegistrationData(NameRef name) : name_(name.c_str()) {}

  // Any result but SUCCESS fails the build.
  PassRegistrationData& CustomPassFn(const CustomPassFunc& function) {
    function_ = function;
    return *this;
  }
  // Not negative. The lowest runs first.
  PassRegistrationData& Priority(int32_t priority) {
    priority_ = priority;
    return *this;
  }

 private:
  friend class PassReceiver;
  AscendString name_;
  CustomPassFunc function_;
  int32_t priority_ = INT_MAX;
};

class OPENATC_PLUGIN_API PassReceiver {
 public:
  PassReceiver(const PassRegistrationData& pass);
};

}  // namespace ge

#define REGISTER_CUSTOM_PASS(name) \
  OPENATC_REGISTRAR(::ge::PassReceiver) = ::ge::PassRegistrationData(name)
