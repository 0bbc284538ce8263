// The pipes between a test and its program: each field is a 64-bit number, or a length and bytes.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace openatc::wire {

// The program ends with its input.
inline void ReadBytes(void* to, size_t bytes) {
  if (bytes > 0 && std::fread(to, 1, bytes, stdin) != bytes) std::_Exit(0);
}

inline int64_t ReadNumber() {
  int64_t number = 0;
  ReadBytes(&number, sizeof(number));
  return number;
}

template <typename T>
std::vector<T> Read() {
  std::vector<T> items(ReadNumber() / sizeof(T));
  ReadBytes(items.data(), items.size() * sizeof(T));
  return items;
}

inline void WriteBytes(const void* from, size_t bytes) {
  if (bytes > 0 && std::fwrite(from, 1, bytes, stdout) != bytes) std::abort();
}

inline void WriteNumber(int64_t number) { WriteBytes(&number, sizeof(number)); }

inline void Write(const void* from, size_t bytes) {
  WriteNumber(static_cast<int64_t>(bytes));
  WriteBytes(from, bytes);
}

template <typename Items>
void Write(const Items& items) {
  Write(items.data(), items.size() * sizeof(*items.data()));
}

inline void EndAnswer() {
  if (std::fflush(stdout) != 0) std::abort();
}

}  // namespace openatc::wire
