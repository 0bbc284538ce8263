// Text that crosses the library boundary. std::string cannot: its layout depends on
// _GLIBCXX_USE_CXX11_ABI, so every function that takes or returns one is inline.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/types.h"

namespace ge {

// Immutable, cheap to copy, and may hold zero bytes.
class OPENATC_PLUGIN_API AscendString {
 public:
  AscendString() = default;
  AscendString(const char* text) : AscendString(text, text == nullptr ? 0 : std::strlen(text)) {}
  AscendString(const char* text, size_t length);
  explicit AscendString(const std::string& text) : AscendString(text.data(), text.size()) {}

  const char* GetString() const { return text_ ? text_.get() : ""; }
  size_t GetLength() const { return length_; }
  std::string ToString() const { return {GetString(), length_}; }

  bool operator==(const AscendString& other) const { return Compare(other) == 0; }
  bool operator!=(const AscendString& other) const { return Compare(other) != 0; }
  bool operator<(const AscendString& other) const { return Compare(other) < 0; }
  bool operator<=(const AscendString& other) const { return Compare(other) <= 0; }
  bool operator>(const AscendString& other) const { return Compare(other) > 0; }
  bool operator>=(const AscendString& other) const { return Compare(other) >= 0; }

 private:
  int Compare(const AscendString& other) const;

  std::shared_ptr<const char> text_;
  size_t length_ = 0;
};

// A name as a parameter, in any of its three spellings. It borrows the caller's text.
class NameRef {
 public:
  NameRef(const char* name) : name_(name == nullptr ? "" : name) {}
  NameRef(const std::string& name) : name_(name.c_str()) {}
  NameRef(const AscendString& name) : name_(name.GetString()) {}

  const char* c_str() const { return name_; }

 private:
  const char* name_;
};

}  // namespace ge

namespace std {
template <>
struct hash<ge::AscendString> {
  size_t operator()(const ge::AscendString& text) const { return hash<string>()(text.ToString()); }
};
}  // namespace std
