// An image as a plane for each channel. Every pixel format and file is converted through this form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace openatc::acl::dvpp {

// The hardware's limit.
inline constexpr int kMaxSide = 8192;

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

constexpr int DivideUp(int number, int divisor) { return (number + divisor - 1) / divisor; }
constexpr int RoundUp(int number, int step) { return DivideUp(number, step) * step; }

struct Plane {
  Plane() = default;
  explicit Plane(Size size, uint8_t fill = 0)
      : size(size), pixels(static_cast<size_t>(size.width) * size.height, fill) {}

  uint8_t* row(int y) { return pixels.data() + (static_cast<size_t>(y) * size.width); }
  const uint8_t* row(int y) const { return pixels.data() + (static_cast<size_t>(y) * size.width); }

  Size size;
  std::vector<uint8_t> pixels;
};

struct Image {
  Size size() const { return planes[0].size; }

  bool is_rgb = false;
  // Y alone; or Y, U and V, of which the last two may be smaller; or R, G, B and perhaps alpha.
  std::vector<Plane> planes;
};

// As acldvppSetResizeConfigInterpolation numbers them.
enum class Interpolation : uint8_t {
  kDefault,
  kLinear,
  kNearest,
  kTensorFlowLinear,
  kTensorFlowNearest
};

Plane Scale(Plane plane, Size size, Interpolation interpolation);

// Cuts the plane at the right and the bottom, or repeats its last column and row.
Plane Reframe(Plane plane, Size size);

// Between YUV and RGB, by BT.601 in full range, as in a JPEG file. The first three planes have one
// size. Alpha is dropped.
Image ConvertColors(const Image& image);

// `orientation` is EXIF's number for how the stored pixels are turned and mirrored.
Plane TurnUpright(Plane plane, int orientation);
constexpr bool SwapsSides(int orientation) { return orientation >= 5 && orientation <= 8; }

}  // namespace openatc::acl::dvpp
