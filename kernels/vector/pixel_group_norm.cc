#include "kernels/vector/pixel_group_norm.h"

#include <algorithm>
#include <cmath>

#include "kernels/simd/parallel.h"
#include "kernels/simd/simd.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/pixel_group_norm.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace openatc::HWY_NAMESPACE {
namespace {

// The compiler vectorises the loop over the channels.
template <int kPixels>
HWY_INLINE void AddPixels(const float* x, const float* origin, int64_t channels,
                          double* HWY_RESTRICT sums, double* HWY_RESTRICT squares) {
  for (int64_t i = 0; i < channels; ++i) {
    double sum = 0;
    double square = 0;
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const double difference = static_cast<double>(x[(pixel * channels) + i]) - origin[i];
      sum += difference;
      square += difference * difference;
    }
    sums[i] += sum;
    squares[i] += square;
  }
}

// Writes each channel's sum of differences from `origin`, and then each one's sum of their squares.
void SumPixels(const float* x, const float* origin, int64_t pixels, int64_t channels,
               double* sums) {
  std::fill_n(sums, 2 * channels, 0.0);
  for (; pixels >= 4; pixels -= 4, x += 4 * channels) {
    AddPixels<4>(x, origin, channels, sums, sums + channels);
  }
  for (; pixels > 0; --pixels, x += channels) {
    AddPixels<1>(x, origin, channels, sums, sums + channels);
  }
}

// `terms` has each channel's centre, then each one's factor, then each one's bias.
void ScalePixels(const float* x, const float* terms, int64_t pixels, int64_t channels, float* y) {
  for (; pixels > 0; --pixels, x += channels, y += channels) {
    ForVectors(channels, [=](int64_t i, auto lanes) HWY_ATTR {
      lanes.Store(
          hn::MulAdd(lanes.Load(x + i) - lanes.Load(terms + i), lanes.Load(terms + channels + i),
                     lanes.Load(terms + (2 * channels) + i)),
          y + i);
    });
  }
}

}  // namespace
}  // namespace openatc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace openatc {
namespace {

// Threads share out parts of each image. The cuts follow from the sizes alone, so that the thread
// count does not change the result.
struct Layout {
  explicit Layout(const GroupNormArgs& args)
      : channels(args.groups * args.channels_per_group),
        area(args.area),
        parts(std::clamp<int64_t>(area / 256, 1, 16)) {}

  int64_t Start(int64_t part) const { return area * part / parts; }
  // Two sums for each part, and room for three floats, for each channel.
  int64_t ImageScratch() const { return 2 * (parts + 1) * channels; }
  double* Sums(double* scratch, int64_t image, int64_t part) const {
    return scratch + (image * ImageScratch()) + (2 * part * channels);
  }
  float* Terms(double* scratch, int64_t image) const {
    return reinterpret_cast<float*>(Sums(scratch, image, parts));
  }

  int64_t channels;
  int64_t area;
  int64_t parts;
};

void FindTerms(const GroupNormArgs& args, const Layout& layout, int64_t image, double* scratch) {
  const int64_t channels = layout.channels;
  double* const sums = layout.Sums(scratch, image, 0);
  for (int64_t part = 1; part < layout.parts; ++part) {
    for (int64_t i = 0; i < 2 * channels; ++i) sums[i] += sums[(2 * part * channels) + i];
  }
  const float* const origin = args.x + (image * args.area * channels);
  float* const terms = layout.Terms(scratch, image);
  const auto area = static_cast<double>(args.area);
  const double count = area * static_cast<double>(args.channels_per_group);
  for (int64_t first = 0; first < channels; first += args.channels_per_group) {
    const int64_t end = first + args.channels_per_group;
    double sum = 0;
    double square = 0;
    for (int64_t i = first; i < end; ++i) {
      const double shift = static_cast<double>(origin[i]) - origin[first];
      sum += sums[i] + (area * shift);
      square += sums[channels + i] + (shift * ((2 * sums[i]) + (area * shift)));
    }
    const double offset = sum / count;
    const double variance = std::max((square / count) - (offset * offset), 0.0);
    const double deviation = std::sqrt(variance + args.epsilon);
    const auto center = static_cast<float>(origin[first] + offset);
    const double rest = (static_cast<double>(origin[first]) - center) + offset;
    for (int64_t i = first; i < end; ++i) {
      const double factor = args.scale[i] / deviation;
      terms[i] = center;
      terms[channels + i] = static_cast<float>(factor);
      terms[(2 * channels) + i] = static_cast<float>(args.bias[i] - (rest * factor));
    }
  }
}

}  // namespace

int64_t PixelGroupNormScratchSize(const GroupNormArgs& args) {
  return args.batch * Layout(args).ImageScratch();
}

void PixelGroupNorm(const GroupNormArgs& args, const Activation& activation, double* scratch,
                    ThreadPool* pool) {
  const Layout layout(args);
  const int64_t channels = layout.channels;
  if (args.area == 0 || channels == 0) return;
  const auto for_parts = [&](auto visit) {
    const int64_t cost = args.area / layout.parts * channels;
    ForRanges(pool, args.batch * layout.parts, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t image = task / layout.parts;
        const int64_t part = task % layout.parts;
        visit(image, part, ((image * args.area) + layout.Start(part)) * channels,
              layout.Start(part + 1) - layout.Start(part));
      }
    });
  };
  for_parts([&](int64_t image, int64_t part, int64_t offset, int64_t pixels) {
    SIMD_DISPATCH(SumPixels)(args.x + offset, args.x + (image * args.area * channels), pixels,
                             channels, layout.Sums(scratch, image, part));
  });
  for (int64_t image = 0; image < args.batch; ++image) FindTerms(args, layout, image, scratch);
  for_parts([&](int64_t image, int64_t /*part*/, int64_t offset, int64_t pixels) {
    // A strip is still in the cache for its activation.
    const int64_t strip = 1 + (2048 / channels);
    for (; pixels > 0; pixels -= strip, offset += strip * channels) {
      const int64_t count = std::min(pixels, strip);
      float* const y = args.y + offset;
      SIMD_DISPATCH(ScalePixels)(args.x + offset, layout.Terms(scratch, image), count, channels, y);
      if (activation.kind != Activation::Kind::kNone) Activate(activation, y, y, count * channels);
    }
  });
}

}  // namespace openatc
#endif
