#include "compat/acl/dvpp/image.h"

#include <libyuv/planar_functions.h>
#include <libyuv/rotate.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace openatc::acl::dvpp {
namespace {

// Two weighted sums of bytes, one after the other, still fit in 32 bits.
constexpr int kWeightBits = 11;
constexpr int kWhole = 1 << kWeightBits;

// The two source pixels of one result, along one axis.
struct Tap {
  int first;
  int second;
  int weight;  // of the second
};

std::vector<Tap> TapsOf(int from, int to, Interpolation interpolation) {
  const bool is_nearest = interpolation == Interpolation::kNearest ||
                          interpolation == Interpolation::kTensorFlowNearest;
  const double center = interpolation <= Interpolation::kLinear ? 0.5 : 0;
  // Rounded as in OpenCV, which decides the nearest pixel where a place is on a border.
  const double ratio = 1 / (static_cast<double>(to) / from);
  std::vector<Tap> taps(to);
  for (int i = 0; i < to; ++i) {
    const double place = std::max(0.0, ((i + center) * ratio) - center);
    const int first = static_cast<int>(place);
    const int weight = is_nearest ? 0 : static_cast<int>(std::lround((place - first) * kWhole));
    taps[i] = {first, std::min(first + 1, from - 1), weight};
  }
  return taps;
}

// Each row is a result: three factors and a constant.
using ColorMatrix = std::array<std::array<float, 4>, 3>;
constexpr ColorMatrix kToYuv = {{{0.299F, 0.587F, 0.114F, 0},
                                 {-0.168736F, -0.331264F, 0.5F, 128},
                                 {0.5F, -0.418688F, -0.081312F, 128}}};
constexpr ColorMatrix kToRgb = {{{1, 0, 1.402F, -1.402F * 128},
                                 {1, -0.344136F, -0.714136F, (0.344136F + 0.714136F) * 128},
                                 {1, 1.772F, 0, -1.772F * 128}}};

}  // namespace

// Not libyuv's scaler, which enlarges from corner to corner and has other filters for some ratios.
// The hardware is specified to agree with OpenCV or TensorFlow.
Plane Scale(Plane plane, Size size, Interpolation interpolation) {
  if (plane.size == size) return plane;
  const std::vector<Tap> columns = TapsOf(plane.size.width, size.width, interpolation);
  const std::vector<Tap> rows = TapsOf(plane.size.height, size.height, interpolation);
  Plane result(size);
  std::vector<int> blended(plane.size.width);
  for (int y = 0; y < size.height; ++y) {
    const uint8_t* upper = plane.row(rows[y].first);
    const uint8_t* lower = plane.row(rows[y].second);
    const auto weight = static_cast<int16_t>(rows[y].weight);
    const auto rest = static_cast<int16_t>(kWhole - weight);
    for (size_t x = 0; x < blended.size(); ++x)
      blended[x] = (upper[x] * rest) + (lower[x] * weight);
    const int* line = blended.data();
    std::ranges::transform(columns, result.row(y), [line](const Tap& tap) {
      const int sum = (line[tap.first] * (kWhole - tap.weight)) + (line[tap.second] * tap.weight);
      return static_cast<uint8_t>((sum + (kWhole * kWhole / 2)) >> (2 * kWeightBits));
    });
  }
  return result;
}

Plane Reframe(Plane plane, Size size) {
  if (plane.size == size) return plane;
  Plane result(size);
  const int kept = std::min(plane.size.width, size.width);
  for (int y = 0; y < size.height; ++y) {
    const uint8_t* from = plane.row(std::min(y, plane.size.height - 1));
    std::fill_n(std::copy_n(from, kept, result.row(y)), size.width - kept, from[kept - 1]);
  }
  return result;
}

// Not libyuv's conversions, whose factors have only 6 to 8 bits.
Image ConvertColors(const Image& image) {
  Image result = {.is_rgb = !image.is_rgb};
  const uint8_t* first = image.planes[0].row(0);
  const uint8_t* second = image.planes[1].row(0);
  const uint8_t* third = image.planes[2].row(0);
  const size_t count = image.planes[0].pixels.size();
  for (const auto [a, b, c, constant] : image.is_rgb ? kToYuv : kToRgb) {
    uint8_t* out = result.planes.emplace_back(image.size()).row(0);
    for (size_t i = 0; i < count; ++i) {
      const float value = (a * static_cast<float>(first[i])) + (b * static_cast<float>(second[i])) +
                          (c * static_cast<float>(third[i])) + (constant + 0.5F);
      out[i] = static_cast<uint8_t>(std::clamp(static_cast<int>(value), 0, 255));
    }
  }
  return result;
}

Plane TurnUpright(Plane plane, int orientation) {
  const auto [width, height] = plane.size;
  if (orientation == 2 || orientation == 4 || orientation == 5 || orientation == 7) {
    Plane mirrored(plane.size);
    libyuv::MirrorPlane(plane.row(0), width, mirrored.row(0), width, width, height);
    plane = std::move(mirrored);
  }
  if (orientation < 3 || orientation > 8) return plane;
  libyuv::RotationMode clockwise = libyuv::kRotate180;
  if (orientation == 6 || orientation == 7) clockwise = libyuv::kRotate90;
  if (orientation == 5 || orientation == 8) clockwise = libyuv::kRotate270;
  Plane turned(SwapsSides(orientation) ? Size{height, width} : plane.size);
  libyuv::RotatePlane(plane.row(0), width, turned.row(0), turned.size.width, width, height,
                      clockwise);
  return turned;
}

}  // namespace openatc::acl::dvpp
