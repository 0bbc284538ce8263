// A large graph does not fit the cache, and a walk over it would wait for one pointer after
// another.
#pragma once

#include <cstddef>

#include "graph/ir/ir.h"

namespace openatc {

template <typename T>
void PrefetchObject(const T* object) {
  constexpr size_t kCacheLine = 64;
  for (size_t at = 0; object != nullptr && at < sizeof(T); at += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const char*>(object) + at);
  }
}

// Call it at each node of a walk, in either direction. It fetches the values of the next node, the
// lists of the one after, and the third itself, each through what the last call has fetched.
template <typename Iterator>
void FetchAhead(Iterator at, Iterator end) {
  if (++at == end) return;
  for (const Value* input : at->inputs()) PrefetchObject(input);
  for (const Value* output : at->outputs()) PrefetchObject(output);
  if (++at == end) return;
  __builtin_prefetch(at->inputs().data());
  __builtin_prefetch(at->outputs().data());
  if (++at != end) PrefetchObject(&*at);
}

}  // namespace openatc
