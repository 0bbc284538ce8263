// Under AddressSanitizer a step may touch, of the whole arena, only its own inputs and outputs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/red_zones.h"
#include "runtime/plan.h"

namespace openatc {

class ArenaAccess {
 public:
  ArenaAccess(const void* arena, const Step& step) : arena_(arena), step_(step) { Mark(true); }
  ~ArenaAccess() { Mark(false); }
  ArenaAccess(const ArenaAccess&) = delete;
  ArenaAccess& operator=(const ArenaAccess&) = delete;

 private:
  void Mark(bool is_usable) const {
    const size_t size = MarkableBytes(arena_);
    if (size == 0) return;
    const auto mark = [&](const Datum* value) {
      if (value == nullptr || !value->is_tensor()) return;
      const void* data = value->tensor().raw();
      if (reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(arena_) >= size) return;
      MarkUsable(data, value->tensor().bytes(), is_usable);
    };
    llvm::for_each(step_.inputs, mark);
    llvm::for_each(step_.outputs, mark);
  }

  const void* arena_;
  const Step& step_;
};

}  // namespace openatc
