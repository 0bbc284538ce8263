#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <utility>

#include "itex/core/utils/logging.h"
#include "tensorflow/c/tf_status.h"

namespace itex {

class Status {
 public:
  Status() = default;
  Status(TF_Code code, std::string message) : code_(code), message_(std::move(message)) {}
  static Status OK() { return {}; }

  bool ok() const { return code_ == TF_OK; }
  TF_Code code() const { return code_; }
  const std::string& error_message() const { return message_; }
  const std::string& message() const { return message_; }
  std::string ToString() const { return ok() ? "OK" : message_; }
  // Keeps the first failure.
  void Update(const Status& other) {
    if (ok()) *this = other;
  }
  void IgnoreError() const {}

  friend bool operator==(const Status& a, const Status& b) {
    return a.code_ == b.code_ && a.message_ == b.message_;
  }
  friend bool operator!=(const Status& a, const Status& b) { return !(a == b); }
  friend std::ostream& operator<<(std::ostream& out, const Status& status) {
    return out << status.ToString();
  }

 private:
  TF_Code code_ = TF_OK;
  std::string message_;
};

inline Status OkStatus() { return {}; }

struct StatusDeleter {
  void operator()(TF_Status* status) const { TF_DeleteStatus(status); }
};
using StatusUniquePtr = std::unique_ptr<TF_Status, StatusDeleter>;

}  // namespace itex

#define ITEX_CHECK_OK(status) ITEX_CHECK_EQ(::itex::Status::OK(), status)
