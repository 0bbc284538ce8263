#pragma once

#include <mutex>

namespace itex {

using std::mutex;

// TensorFlow passes the mutex, and ITEX its address.
class mutex_lock : public std::unique_lock<std::mutex> {
 public:
  explicit mutex_lock(std::mutex& held) : unique_lock(held) {}
  explicit mutex_lock(std::mutex* held) : unique_lock(*held) {}
};

}  // namespace itex
