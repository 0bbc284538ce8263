// Constants that are kept as half floats where that loses nothing, and widened as they are read.
#pragma once

#include <cstdint>

namespace openatc {

enum class FloatFormat : uint8_t { kF32, kF16, kBf16 };

struct StoredFloats {
  StoredFloats() = default;
  StoredFloats(const float* floats) : data(floats) {}
  // Values in float16 must be finite.
  StoredFloats(const void* values, FloatFormat stored_as) : data(values), format(stored_as) {}

  int64_t ElementBytes() const { return format == FloatFormat::kF32 ? 4 : 2; }
  uintptr_t AddressOf(int64_t index) const {
    return reinterpret_cast<uintptr_t>(data) + (index * ElementBytes());
  }

  const void* data = nullptr;
  FloatFormat format = FloatFormat::kF32;
};

}  // namespace openatc
