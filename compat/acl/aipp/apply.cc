// Crop, channel swaps, colour conversion, mean and scale, and padding, as static AIPP has them.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include "acl/acl_mdl_aipp.h"
#include "compat/acl/aipp/settings.h"
#include "compat/acl/call.h"

namespace openatc::acl {
namespace {

using Pixel = std::array<float, 4>;

constexpr int kMaxSide = 1 << 16;

// Of the model's input.
struct Layout {
  explicit Layout(const TensorDesc& desc)
      : is_channels_last(desc.format == ACL_FORMAT_NHWC),
        channels(desc.dims[is_channels_last ? 3 : 1]),
        height(desc.dims[is_channels_last ? 1 : 2]),
        width(desc.dims[is_channels_last ? 2 : 3]) {}

  int64_t Index(int64_t y, int64_t x, int64_t channel) const {
    const int64_t pixel = (y * width) + x;
    return is_channels_last ? (pixel * channels) + channel : (channel * height * width) + pixel;
  }

  bool is_channels_last;
  int64_t channels;
  int64_t height;
  int64_t width;
};

Failure Misfit(std::initializer_list<Word> cause, std::string_view fix) {
  return Refusal(ACL_ERROR_INVALID_PARAM, cause, fix);
}

AippSettings ReadSettings(const Argument& buffer, int64_t batch) {
  AippSettings settings;
  const auto* bytes = static_cast<const char*>(buffer.data.get());
  if (buffer.room >= sizeof settings.common)
    std::memcpy(&settings.common, bytes, sizeof settings.common);
  if (settings.common.num_images == 0) {
    throw Misfit({"the dataset has no settings for dynamic AIPP"}, "call aclmdlSetInputAIPP first");
  }
  if (settings.common.num_images < batch || buffer.room < AippSettings::BufferSize(batch)) {
    throw Misfit({"the AIPP settings do not cover the batch of ", batch},
                 "pass the model's batch size to aclmdlCreateAIPP");
  }
  settings.images.resize(batch);
  std::copy_n(bytes + sizeof settings.common, batch * sizeof(AippSettings::Image),
              reinterpret_cast<char*>(settings.images.data()));
  return settings;
}

class Source {
 public:
  explicit Source(const AippSettings::Common& settings) : settings_(settings) {
    if (settings.format < ACL_YUV420SP_U8 || settings.format > ACL_YUV400_U8) {
      throw Misfit({"the AIPP settings have no format"}, "call aclmdlSetAIPPInputFormat");
    }
    const auto [least, most] = std::minmax(settings.width, settings.height);
    if (least < 1 || most > kMaxSide || (is_yuv() && (least % 2 != 0 || most % 2 != 0))) {
      throw Misfit({"the image is ", settings.width, "x", settings.height},
                   "call aclmdlSetAIPPSrcImageSize, with even sizes for ACL_YUV420SP_U8");
    }
    if (settings.format == ACL_YUV400_U8 && settings.converts_colors != 0) {
      throw Misfit({"ACL_YUV400_U8 has no colours to convert"}, "switch the conversion off");
    }
    if (settings.moves_first_channel_last != 0 && stored_channels() == 4) order_ = {1, 2, 3, 0};
    if (settings.swaps_channels != 0 && stored_channels() > 1)
      std::swap(order_[is_yuv() ? 1 : 0], order_[2]);
  }

  int channels() const { return settings_.converts_colors != 0 ? 3 : stored_channels(); }
  size_t bytes() const { return is_yuv() ? area() * 3 / 2 : area() * stored_channels(); }

  Pixel At(const uint8_t* image, int64_t y, int64_t x) const {
    const int64_t place = (y * settings_.width) + x;
    std::array<uint8_t, 4> stored = {};
    if (is_yuv()) {
      const uint8_t* pair = image + area() + (y / 2 * settings_.width) + (x / 2 * 2);
      stored = {image[place], pair[0], pair[1]};
    } else {
      for (int c = 0; c < stored_channels(); ++c)
        stored[c] = image[(place * stored_channels()) + c];
    }
    Pixel pixel = {};
    for (int c = 0; c < channels(); ++c) {
      pixel[c] = settings_.converts_colors != 0 ? Converted(stored, c)
                                                : static_cast<float>(stored[order_[c]]);
    }
    return pixel;
  }

 private:
  bool is_yuv() const { return settings_.format == ACL_YUV420SP_U8; }
  size_t area() const { return static_cast<size_t>(settings_.width) * settings_.height; }
  int stored_channels() const {
    if (settings_.format == ACL_YUV400_U8) return 1;
    return settings_.format == ACL_XRGB8888_U8 ? 4 : 3;
  }

  float Converted(const std::array<uint8_t, 4>& stored, int row) const {
    int sum = 256 * settings_.output_bias[row];
    for (int c = 0; c < 3; ++c) {
      sum += settings_.matrix[row][c] * (stored[order_[c]] - settings_.input_bias[c]);
    }
    return std::rint(static_cast<float>(std::clamp(sum, 0, 255 * 256)) / 256);
  }

  const AippSettings::Common& settings_;
  std::array<int, 4> order_ = {0, 1, 2, 3};
};

// Without a crop, the whole of the side is taken.
AippSettings::Axis CheckAxis(AippSettings::Axis axis, bool crops, const char* side, int32_t source,
                             int64_t model) {
  if (!crops) axis = {0, source, axis.pad_before, axis.pad_after};
  const int64_t end = int64_t{axis.crop_start} + axis.crop_size;
  if (axis.crop_start < 0 || axis.crop_size < 1 || end > source) {
    throw Misfit(
        {"the crop goes from ", axis.crop_start, " to ", end, ", in a ", side, " of ", source},
        "keep it within the image");
  }
  const int64_t result = int64_t{axis.pad_before} + axis.crop_size + axis.pad_after;
  if (axis.pad_before < 0 || axis.pad_after < 0 || result != model) {
    throw Misfit({"AIPP's result has a ", side, " of ", result, ", but the model takes ", model},
                 "crop or pad to the model's size");
  }
  return axis;
}

}  // namespace

Argument ApplyAipp(const Argument& image, const Argument& settings) {
  const TensorDesc& desc = image.desc;
  const Layout layout(desc);
  const auto [common, images] = ReadSettings(settings, desc.dims[0]);
  const Source source(common);
  if (layout.channels > source.channels()) {
    throw Misfit({"\"", desc.name, "\" has ", layout.channels, " channels, but the image gives ",
                  source.channels()},
                 "correct the format or, if the model is channels-last, compile it with "
                 "--input_format=NHWC");
  }
  if (image.room < source.bytes() * images.size()) {
    throw Refusal(ACL_ERROR_MODEL_INPUT_NOT_MATCH,
                  {"the images take ", source.bytes() * images.size(),
                   " bytes, but the buffer of \"", desc.name, "\" has ", image.room},
                  "give it a larger buffer, or correct the AIPP settings");
  }
  const auto floats = std::make_shared<std::vector<float>>(desc.ElementCount());
  for (size_t n = 0; n < images.size(); ++n) {
    const AippSettings::Image& own = images[n];
    const auto across = CheckAxis(own.across, own.crops != 0, "width", common.width, layout.width);
    const auto down = CheckAxis(own.down, own.crops != 0, "height", common.height, layout.height);
    const uint8_t* from = static_cast<const uint8_t*>(image.data.get()) + (n * source.bytes());
    float* to = floats->data() + (n * (floats->size() / images.size()));
    for (int y = 0; y < down.crop_size; ++y) {
      for (int x = 0; x < across.crop_size; ++x) {
        const Pixel pixel = source.At(from, down.crop_start + y, across.crop_start + x);
        for (int c = 0; c < layout.channels; ++c) {
          to[layout.Index(down.pad_before + y, across.pad_before + x, c)] =
              (pixel[c] - (own.mean[c] + own.min[c])) * own.scale[c];
        }
      }
    }
  }
  if (desc.type == ACL_FLOAT) return {desc, {floats, floats->data()}, desc.ByteSize()};
  const auto halves = std::make_shared<std::vector<aclFloat16>>(floats->size());
  std::ranges::transform(*floats, halves->begin(), aclFloatToFloat16);
  return {desc, {halves, halves->data()}, desc.ByteSize()};
}

}  // namespace openatc::acl
