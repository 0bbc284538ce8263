// ModulatedDeformConv: samples the taps of a few pixels at a time, then multiplies by the weights.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "callbacks.h"
#include "detection_ops.h"

namespace detection {
namespace {

enum Input : uint8_t { kX, kOffset, kMask, kWeight, kBias };

// Far beyond any real attribute, and small enough that sizes cannot overflow.
constexpr int64_t kMaxAttribute = 1 << 16;

using Pair = std::array<int64_t, 2>;

struct Geometry {
  // False if an attribute is out of range.
  bool Read(const gert::RuntimeAttrs& attrs) {
    groups = *attrs.GetInt("groups");
    deform_groups = *attrs.GetInt("deform_groups");
    return ReadPair(attrs, "stride", 1, stride) && ReadPair(attrs, "padding", 0, padding) &&
           ReadPair(attrs, "dilation", 1, dilation) && std::min(groups, deform_groups) >= 1 &&
           std::max(groups, deform_groups) <= kMaxAttribute;
  }

  static bool ReadPair(const gert::RuntimeAttrs& attrs, const char* name, int64_t least,
                       Pair& pair) {
    const auto& list = *attrs.GetListInt(name);
    if (list.GetSize() != 1 && list.GetSize() != 2) return false;
    pair = {list.GetData()[0], list.GetData()[list.GetSize() - 1]};
    return std::min(pair[0], pair[1]) >= least && std::max(pair[0], pair[1]) <= kMaxAttribute;
  }

  gert::Shape OutputShape(const gert::Shape& x, const gert::Shape& weight) const {
    gert::Shape y{x[0], weight[0], kFree, kFree};
    for (size_t axis = 0; axis < 2; ++axis) {
      if (x[axis + 2] == kFree || weight[axis + 2] == kFree) continue;
      const int64_t span = (dilation[axis] * (weight[axis + 2] - 1)) + 1;
      const int64_t slack = x[axis + 2] + (2 * padding[axis]) - span;
      y[axis + 2] = slack < 0 ? 0 : (slack / stride[axis]) + 1;
    }
    return y;
  }

  Pair stride{};
  Pair padding{};
  Pair dilation{};
  int64_t groups = 1;
  int64_t deform_groups = 1;
};

// The four pixels around a point. One that lies outside the image has no weight.
struct Corners {
  Corners(float y, float x, int64_t height, int64_t width, float scale) {
    if (!(y > -1 && x > -1 && y < static_cast<float>(height) && x < static_cast<float>(width))) {
      return;
    }
    const float top = std::floor(y);
    const float left = std::floor(x);
    for (int corner = 0; corner < 4; ++corner) {
      const int64_t row = static_cast<int64_t>(top) + (corner / 2);
      const int64_t column = static_cast<int64_t>(left) + (corner % 2);
      if (row < 0 || column < 0 || row >= height || column >= width) continue;
      indices[count] = (row * width) + column;
      weights[count++] = scale * (corner / 2 == 1 ? y - top : 1 - (y - top)) *
                         (corner % 2 == 1 ? x - left : 1 - (x - left));
    }
  }

  float Sample(const float* plane) const {
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += weights[i] * plane[indices[i]];
    return sum;
  }

  std::array<int64_t, 4> indices{};
  std::array<float, 4> weights{};
  int count = 0;
};

class Convolution {
 public:
  static constexpr int64_t kTilePixels = 32;
  using Tile = std::array<float, kTilePixels>;

  Convolution(const gert::EagerOpExecutionContext& context, const Geometry& geometry)
      : context_(context),
        geometry_(geometry),
        x_(context.GetRequiredInputTensor(kX)->GetStorageShape()),
        weight_(context.GetRequiredInputTensor(kWeight)->GetStorageShape()),
        y_(geometry.OutputShape(x_, weight_)),
        taps_(weight_[2] * weight_[3]),
        pixels_(y_[2] * y_[3]) {}

  const gert::Shape& output_shape() const { return y_; }
  int64_t tiles_per_image() const { return (pixels_ + kTilePixels - 1) / kTilePixels; }

  // Tiles are counted through all images.
  void Run(int64_t begin, int64_t end, float* y) const {
    std::vector<Tile> samples(x_[1] * taps_);
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t image = tile / tiles_per_image();
      const int64_t first = tile % tiles_per_image() * kTilePixels;
      const int64_t count = std::min(kTilePixels, pixels_ - first);
      for (int64_t i = 0; i < count; ++i) SamplePixel(image, first + i, i, samples);
      for (int64_t filter = 0; filter < y_[1]; ++filter) {
        const Tile sums = Filter(filter, samples);
        std::copy_n(sums.begin(), count, y + (((image * y_[1]) + filter) * pixels_) + first);
      }
    }
  }

 private:
  const float* Data(Input input) const {
    const gert::Tensor* tensor = context_.GetOptionalInputTensor(input);
    return tensor != nullptr ? tensor->GetData<float>() : nullptr;
  }

  float Unmoved(size_t axis, int64_t position, int64_t tap) const {
    return static_cast<float>((position * geometry_.stride[axis]) - geometry_.padding[axis] +
                              (tap * geometry_.dilation[axis]));
  }

  void SamplePixel(int64_t image, int64_t pixel, int64_t lane, std::vector<Tile>& samples) const {
    const int64_t planes = geometry_.deform_groups * taps_;
    const int64_t channels = x_[1] / geometry_.deform_groups;
    const int64_t area = x_[2] * x_[3];
    const float* x = Data(kX) + (image * x_[1] * area);
    const float* offsets = Data(kOffset) + (image * planes * 2 * pixels_) + pixel;
    const float* masks = Data(kMask) + (image * planes * pixels_) + pixel;
    for (int64_t plane = 0; plane < planes; ++plane) {
      const int64_t tap = plane % taps_;
      const float* offset = offsets + (plane * 2 * pixels_);
      const Corners corners(Unmoved(0, pixel / y_[3], tap / weight_[3]) + offset[0],
                            Unmoved(1, pixel % y_[3], tap % weight_[3]) + offset[pixels_], x_[2],
                            x_[3], masks[plane * pixels_]);
      const int64_t first = plane / taps_ * channels;
      for (int64_t channel = first; channel < first + channels; ++channel) {
        samples[(channel * taps_) + tap][lane] = corners.Sample(x + (channel * area));
      }
    }
  }

  Tile Filter(int64_t filter, const std::vector<Tile>& samples) const {
    const int64_t depth = weight_[1] * taps_;
    const float* weights = Data(kWeight) + (filter * depth);
    const Tile* rows = samples.data() + (filter / (y_[1] / geometry_.groups) * depth);
    const float* bias = Data(kBias);
    Tile sums{};
    sums.fill(bias != nullptr ? bias[filter] : 0);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t i = 0; i < kTilePixels; ++i) sums[i] += weights[k] * rows[k][i];
    }
    return sums;
  }

  const gert::EagerOpExecutionContext& context_;
  Geometry geometry_;
  gert::Shape x_;
  gert::Shape weight_;
  gert::Shape y_;
  int64_t taps_;
  int64_t pixels_;
};

bool MayDivide(int64_t parts, int64_t size) { return size == kFree || size % parts == 0; }
int64_t Times(int64_t a, int64_t b) { return a == kFree || b == kFree ? kFree : a * b; }

class ModulatedDeformConv : public ge::EagerExecuteOp, public ge::ShapeInferOp {
 public:
  ge::graphStatus InferDataType(gert::InferDataTypeContext* context) override {
    return context->SetOutputDataType(0, ge::DT_FLOAT);
  }

  ge::graphStatus InferShape(gert::InferShapeContext* context) override {
    Geometry geometry;
    if (!geometry.Read(*context->GetAttrs())) {
      return Refuse(context, "stride, padding, dilation, groups or deform_groups is out of range");
    }
    const gert::Shape& x = *context->GetRequiredInputShape(kX);
    const gert::Shape& weight = *context->GetRequiredInputShape(kWeight);
    if (x.GetDimNum() != 4 || weight.GetDimNum() != 4 ||
        !MayEqual(x[1], Times(weight[1], geometry.groups)) ||
        !MayDivide(geometry.groups, weight[0]) || !MayDivide(geometry.deform_groups, x[1])) {
      return Refuse(context, "x and weight must have rank 4, and channels that fit the groups");
    }
    const gert::Shape y = geometry.OutputShape(x, weight);
    const int64_t planes = Times(Times(weight[2], weight[3]), geometry.deform_groups);
    if (!MayEqual(*context->GetRequiredInputShape(kOffset), {y[0], Times(planes, 2), y[2], y[3]}) ||
        !MayEqual(*context->GetRequiredInputShape(kMask), {y[0], planes, y[2], y[3]})) {
      return Refuse(context, "offset and mask must have an entry for each tap and output pixel");
    }
    const gert::Shape* bias = context->GetOptionalInputShape(kBias);
    if (bias != nullptr && !MayEqual(*bias, gert::Shape{y[1]})) {
      return Refuse(context, "bias must have one value for each output channel");
    }
    *context->GetOutputShape(0) = y;
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* context) override {
    Geometry geometry;
    if (!geometry.Read(*context->GetAttrs())) return ge::GRAPH_FAILED;
    const Convolution convolution(*context, geometry);
    auto* y = AllocateOutput<float>(context, 0, convolution.output_shape(), ge::DT_FLOAT);
    if (y == nullptr) return ge::GRAPH_FAILED;
    return context->ParallelFor(
        convolution.output_shape()[0] * convolution.tiles_per_image(),
        context->GetRequiredInputTensor(kWeight)->GetShapeSize() * Convolution::kTilePixels,
        [&](int64_t begin, int64_t end) { convolution.Run(begin, end, y); });
  }
};

REG_AUTO_MAPPING_OP(ModulatedDeformConv);

}  // namespace
}  // namespace detection
