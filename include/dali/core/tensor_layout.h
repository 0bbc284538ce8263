#pragma once

#include <ostream>
#include <string>
#include <utility>

#include "dali/openatc/generation.h"

namespace OPENATC_DALI_NAMESPACE {

// A letter for each axis of a sample, as in "HWC".
class TensorLayout {
 public:
  TensorLayout() = default;
  TensorLayout(const char* letters) : letters_(letters) {}
  TensorLayout(std::string letters) : letters_(std::move(letters)) {}

  int ndim() const { return static_cast<int>(letters_.size()); }
  int size() const { return ndim(); }
  bool empty() const { return letters_.empty(); }
  char operator[](int axis) const { return letters_[static_cast<size_t>(axis)]; }
  // -1 if there is no such axis.
  int find(char letter) const {
    return contains(letter) ? static_cast<int>(letters_.find(letter)) : -1;
  }
  bool contains(char letter) const { return letters_.find(letter) != std::string::npos; }
  const char* c_str() const { return letters_.c_str(); }
  std::string str() const { return letters_; }

  friend bool operator==(const TensorLayout& a, const TensorLayout& b) {
    return a.letters_ == b.letters_;
  }
  friend bool operator!=(const TensorLayout& a, const TensorLayout& b) { return !(a == b); }
  friend std::ostream& operator<<(std::ostream& out, const TensorLayout& layout) {
    return out << layout.letters_;
  }

 private:
  std::string letters_;
};

}  // namespace OPENATC_DALI_NAMESPACE
