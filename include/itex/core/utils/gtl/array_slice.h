#pragma once

#include <cstddef>
#include <vector>

namespace itex {
namespace gtl {

// A read-only view of elements that lie back to back.
template <typename T>
class ArraySlice {
 public:
  ArraySlice(const T* data, size_t size) : data_(data), size_(size) {}
  ArraySlice(const std::vector<T>& values) : ArraySlice(values.data(), values.size()) {}

  const T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T& operator[](size_t index) const { return data_[index]; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }

 private:
  const T* data_;
  size_t size_;
};

}  // namespace gtl
}  // namespace itex
