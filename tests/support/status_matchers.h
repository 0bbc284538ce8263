// Status and Result in tests.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/status.h"

// On failure these show the whole error.
#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__).ToString(), "ok")
#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__).ToString(), "ok")

namespace openatc {

// googletest reports the exception as the test's failure.
inline void OrThrow(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T OrThrow(Result<T> result) {
  OrThrow(result.status());
  return *std::move(result);
}

}  // namespace openatc
