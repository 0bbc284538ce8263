// Rows of 16-bit floats, given by their bits, to and from float. Narrowing rounds to nearest even,
// overflows to infinity and keeps NaN.
#pragma once

#include <cstdint>

namespace openatc {

void F16ToF32(const uint16_t* x, float* y, int64_t count);
void F32ToF16(const float* x, uint16_t* y, int64_t count);
void Bf16ToF32(const uint16_t* x, float* y, int64_t count);
void F32ToBf16(const float* x, uint16_t* y, int64_t count);

}  // namespace openatc
