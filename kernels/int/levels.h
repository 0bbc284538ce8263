// Elementwise work on quantised bytes. Unless it says otherwise a level is unsigned: a signed one
// is kept plus 128. Every instruction set gives the same bits, and `y` may be an input of its type.
#pragma once

#include <cstdint>

namespace openatc {

inline constexpr int32_t kHighestLevel = 255;
inline constexpr int32_t kSignBit = 128;

// real = (level - zero_point) * scale. Quantising divides, rounds halves to even, and clamps to
// [low, high]. NaN gives `low`. The three integers are levels, and low <= high.
struct Quantization {
  bool operator==(const Quantization&) const = default;

  float scale = 1;
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = kHighestLevel;
};

// With `is_signed` the bytes are signed, while `q` still counts them plus 128.
void QuantizeBytes(const float* x, const Quantization& q, bool is_signed, uint8_t* y,
                   int64_t count);
void DequantizeBytes(const uint8_t* x, const Quantization& q, bool is_signed, float* y,
                     int64_t count);

// y[pixel][channel] is the level of x[channel * plane_stride + pixel].
void QuantizePlanes(const float* x, int64_t channels, int64_t plane_stride, const Quantization& q,
                    uint8_t* y, int64_t pixels);

// y[i] = table[x[i]].
void MapBytes(const uint8_t* x, const uint8_t* table, uint8_t* y, int64_t count);

struct BinaryQuantization {
  Quantization a;
  Quantization b;
  Quantization y;
};

// Each rounds exactly as dequantising, one operation in float32 and quantising would.
void AddLevels(const uint8_t* a, const uint8_t* b, const BinaryQuantization& q, uint8_t* y,
               int64_t count);
void MultiplyLevels(const uint8_t* a, const uint8_t* b, const BinaryQuantization& q, uint8_t* y,
                    int64_t count);

}  // namespace openatc
