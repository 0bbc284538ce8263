// Machine code that a plugin compiled and stored in a model. It runs only if the caller trusts the
// model, or if this user compiled it. Safe to use from any thread and any number of processes.
#pragma once

#include <string_view>

#include "base/status.h"

namespace openatc {

// While it lives, this thread loads or runs a model. It is per thread because a plugin loads its
// code through ACL, whose calls have no context.
class ModelTrustScope {
 public:
  explicit ModelTrustScope(bool is_trusted);
  ~ModelTrustScope();
  ModelTrustScope(const ModelTrustScope&) = delete;
  ModelTrustScope& operator=(const ModelTrustScope&) = delete;

  bool is_trusted() const { return is_trusted_; }

 private:
  bool is_trusted_;
  const ModelTrustScope* outer_;
};

// Keeps the SHA-256 of a shared library that has just been built: in the user's state folder or,
// if a running model built it for itself, in this process.
void RecordOwnCode(std::string_view library);

// A handle for dlsym and dlclose. Outside a model, OPENATC_TRUST_EMBEDDED_CODE=1 gives the trust.
Result<void*> OpenStoredCode(std::string_view library);

}  // namespace openatc
