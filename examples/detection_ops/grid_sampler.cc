// GridSampler: finds the pixels and weights of each point once, and applies them to every channel.
#include <algorithm>
#include <cmath>
#include <vector>

#include "callbacks.h"

namespace detection {
namespace {

enum Interpolation : uint8_t { kLinear, kNearest, kCubic };
enum Padding : uint8_t { kZeros, kBorder, kReflection };

struct Tap {
  int64_t index;
  float weight;
};

// The cubic convolution kernel, with PyTorch's constant.
double CubicWeight(double distance) {
  constexpr double kA = -0.75;
  const double square = distance * distance;
  if (distance <= 1) return ((((kA + 2) * distance) - (kA + 3)) * square) + 1;
  return kA * (((distance - 5) * square) + (8 * distance) - 4);
}

class Sampler {
 public:
  explicit Sampler(const gert::RuntimeAttrs& attrs)
      : interpolation_(*attrs.GetInt("interpolation_mode")),
        padding_(*attrs.GetInt("padding_mode")),
        aligns_corners_(*attrs.GetInt("align_corners") != 0) {}

  bool IsValid() const {
    return interpolation_ >= kLinear && interpolation_ <= kCubic && padding_ >= kZeros &&
           padding_ <= kReflection;
  }

  // Writes to `taps` each of `outer` combined with each tap along one more axis.
  void AddAxis(const std::vector<Tap>& outer, float coordinate, int64_t pixels,
               std::vector<Tap>& taps) const {
    taps.clear();
    const auto size = static_cast<float>(pixels);
    const auto add = [&](double position, double weight) {
      if (!(position >= 0 && position < static_cast<double>(pixels))) return;
      for (const Tap& tap : outer) {
        taps.push_back({(tap.index * pixels) + static_cast<int64_t>(position),
                        tap.weight * static_cast<float>(weight)});
      }
    };
    const double point =
        aligns_corners_ ? (coordinate + 1) / 2 * (size - 1) : (((coordinate + 1) * size) - 1) / 2;
    if (interpolation_ == kCubic) {
      for (int step = -1; step <= 2; ++step) {
        const double position = std::floor(point) + step;
        add(Padded(position, size), CubicWeight(std::abs(position - point)));
      }
      return;
    }
    const double inside = Padded(point, size);
    if (interpolation_ == kNearest) return add(std::nearbyint(inside), 1);
    const double low = std::floor(inside);
    add(low, 1 - (inside - low));
    add(low + 1, inside - low);
  }

 private:
  double Padded(double position, double size) const {
    if (padding_ == kZeros) return position;
    if (padding_ == kReflection) {
      const double low = aligns_corners_ ? 0 : -0.5;
      const double span = aligns_corners_ ? size - 1 : size;
      position = span > 0 ? low + std::abs(std::remainder(position - low, 2 * span)) : 0;
    }
    return std::min(std::max(position, 0.0), size - 1);
  }

  int64_t interpolation_;
  int64_t padding_;
  bool aligns_corners_;
};

gert::Shape OutputShape(const gert::Shape& x, const gert::Shape& grid) {
  gert::Shape y{x[0], x[1]};
  for (size_t axis = 1; axis + 1 < grid.GetDimNum(); ++axis) y.AppendDim(grid[axis]);
  return y;
}

// Points are counted through all images.
void SamplePoints(const Sampler& sampler, const gert::Tensor& x, const gert::Tensor& grid,
                  int64_t begin, int64_t end, float* y) {
  const gert::Shape& shape = x.GetStorageShape();
  const auto axes = static_cast<int64_t>(shape.GetDimNum()) - 2;
  const int64_t points = grid.GetShapeSize() / shape[0] / axes;
  const int64_t area = x.GetShapeSize() / shape[0] / shape[1];
  std::vector<Tap> taps;
  std::vector<Tap> outer;
  for (int64_t point = begin; point < end; ++point) {
    taps = {{0, 1}};
    // The grid names the last axis first.
    const float* coordinates = grid.GetData<float>() + (point * axes);
    for (int64_t axis = 0; axis < axes; ++axis) {
      outer.swap(taps);
      sampler.AddAxis(outer, coordinates[axes - 1 - axis], shape[axis + 2], taps);
    }
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const int64_t plane = (point / points * shape[1]) + channel;
      float sum = 0;
      for (const Tap& tap : taps)
        sum += tap.weight * x.GetData<float>()[(plane * area) + tap.index];
      y[(plane * points) + (point % points)] = sum;
    }
  }
}

class GridSampler : public ge::EagerExecuteOp, public ge::ShapeInferOp {
 public:
  ge::graphStatus InferDataType(gert::InferDataTypeContext* context) override {
    return context->SetOutputDataType(0, ge::DT_FLOAT);
  }

  ge::graphStatus InferShape(gert::InferShapeContext* context) override {
    if (!Sampler(*context->GetAttrs()).IsValid()) {
      return Refuse(context, "interpolation_mode and padding_mode must each be 0, 1 or 2");
    }
    const gert::Shape& x = *context->GetInputShape(0);
    const gert::Shape& grid = *context->GetInputShape(1);
    const bool is_image = x.GetDimNum() == 4 && MayEqual(grid, {x[0], kFree, kFree, 2});
    const bool is_volume = x.GetDimNum() == 5 && MayEqual(grid, {x[0], kFree, kFree, kFree, 3});
    if (!is_image && !is_volume) {
      return Refuse(context, "the grid must be [N,H,W,2] for images, or [N,D,H,W,3] for volumes");
    }
    *context->GetOutputShape(0) = OutputShape(x, grid);
    return ge::GRAPH_SUCCESS;
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* context) override {
    const Sampler sampler(*context->GetAttrs());
    const gert::Tensor& x = *context->GetInputTensor(0);
    const gert::Tensor& grid = *context->GetInputTensor(1);
    const gert::Shape shape = OutputShape(x.GetStorageShape(), grid.GetStorageShape());
    auto* y = AllocateOutput<float>(context, 0, shape, ge::DT_FLOAT);
    if (y == nullptr) return ge::GRAPH_FAILED;
    if (shape.GetShapeSize() == 0) return ge::GRAPH_SUCCESS;
    return context->ParallelFor(
        shape.GetShapeSize() / shape[1], 8 * shape[1],
        [&](int64_t begin, int64_t end) { SamplePoints(sampler, x, grid, begin, end, y); });
  }
};

REG_AUTO_MAPPING_OP(GridSampler);

}  // namespace
}  // namespace detection
