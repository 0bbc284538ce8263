// Between images and columns, which hold the pixels under each position of a sliding block.
#include <algorithm>
#include <cstring>

#include "graph/data/scalar.h"
#include "opp/conv/window.h"
#include "opp/image/stencils.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Result<Shape> BlockPositions(const Attributes& attrs, const Shape& image, const Shape& block) {
  ASSIGN_OR_RETURN(const WindowSpec spec, WindowSpec::Read(attrs, block));
  return spec.OutputSizes(image);
}

Result<SlidingWindow> PlaceBlock(const Attributes& attrs, const Shape& images, const Shape& block) {
  ASSIGN_OR_RETURN(const WindowSpec spec, WindowSpec::Read(attrs, block));
  return spec.Place({images[0], images[1], images.DropFront(2)});
}

Status InferCol2Im(InferContext& c) {
  RETURN_IF_ERROR(ExpectRank(c, 0, 3, "the input"));
  const auto image_sizes = c.ints(1);
  const auto block_sizes = c.ints(2);
  if (!image_sizes || !block_sizes) return OkStatus();
  RETURN_IF_ERROR(ExpectNotNegative(*image_sizes, "image_shape"));
  RETURN_IF_ERROR(ExpectNotNegative(*block_sizes, "block_shape"));
  const Shape image(*image_sizes);
  const Shape block(*block_sizes);
  if (image.rank() != block.rank() || image.rank() == 0) {
    return Invalid("image_shape {} and block_shape {} must list the same axes", image, block);
  }
  ASSIGN_OR_RETURN(const Shape positions, BlockPositions(c.attrs(), image, block));
  const Shape& x = c.shape(0);
  const Dim channels = FloorDiv(x[1], block.NumElements());
  const Shape needed{x[0], channels * block.NumElements(), positions.NumElements()};
  const bool is_settled = x.is_static() && image.is_static() && block.is_static();
  if (is_settled ? x != needed : ProvablyDiffer(x[2], needed[2])) {
    return Invalid("the input {} does not hold blocks of {} at {} positions", x, block, positions);
  }
  return c.SetShape(0, Shape{x[0], channels}.Append(image));
}

class Col2ImKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const SlidingWindow window,
                     PlaceBlock(c.attrs(), c.output(0).shape, Shape(c.constant(2)->ToInts())));
    const int64_t count = window.output_pixels();
    targets_.assign(window.taps() * count, kInPadding);
    for (int64_t i = 0; i < count; ++i) {
      ForEachTap(window, i,
                 [&](int64_t pixel, int64_t tap) { targets_[(tap * count) + i] = pixel; });
    }
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    const Tensor& x = c.input(0);
    Tensor& y = c.output(0);
    std::memset(y.raw(), 0, y.bytes());
    const DType dtype = y.dtype();
    if (dtype == DType::kF32) {
      ForEachPair(c, [in = x.raw<float>(), out = y.raw<float>()](int64_t from, int64_t to) {
        out[to] += in[from];
      });
    } else if (dtype == DType::kF64) {
      ForEachPair(c,
                  [&](int64_t from, int64_t to) { y.raw<double>()[to] += x.raw<double>()[from]; });
    } else {
      ForEachPair(c, [&](int64_t from, int64_t to) {
        const uint64_t sum = static_cast<uint64_t>(y.IntAt(to)) + x.IntAt(from);
        WriteInt(dtype, y.raw(), to, static_cast<int64_t>(sum));
      });
    }
    return OkStatus();
  }

 private:
  static constexpr int64_t kInPadding = -1;

  template <typename Add>
  void ForEachPair(RunContext& c, const Add& add) const {
    const Tensor& y = c.output(0);
    const int64_t planes = y.dim(0) * y.dim(1);
    const int64_t area = y.size() / planes;
    c.ParallelFor(planes, std::ssize(targets_), [&](int64_t begin, int64_t end) {
      int64_t from = begin * std::ssize(targets_);
      for (int64_t plane = begin; plane < end; ++plane) {
        for (const int64_t target : targets_) {
          if (target != kInPadding) add(from, (plane * area) + target);
          ++from;
        }
      }
    });
  }

  // For each column element of one channel, its pixel.
  std::vector<int64_t> targets_;
};

REG_OP(Col2Im)
    .Doc("Sums columns of sliding blocks back into an image.")
    .INPUT(input, "T")
    .INPUT(image_shape, "i64")
    .INPUT(block_shape, "i64")
    .OUTPUT(output, "T")
    .With(WindowAttributes)
    .DATATYPE(T, TypeSet{kNumberTypes, DType::kBool})
    .ViaFloat()
    .Infer(InferCol2Im)
    .UnboundedWork()
    .Continuous()
    .Kernel<Col2ImKernel>();

Status CheckDeformation(const InferContext& c, const Shape& block, const Shape& positions) {
  const Shape& x = c.shape(0);
  const int64_t groups = c.attrs().Int("offset_group");
  if (groups < 1 || groups > INT32_MAX || (x[1].is_constant() && x[1].value() % groups != 0)) {
    return Invalid("offset_group {} does not divide the channels of {}", groups, x);
  }
  const Shape offset = Shape{x[0], block.NumElements() * groups * block.rank()}.Append(positions);
  if (ProvablyDiffer(c.shape(2), offset)) {
    return Invalid("offset must have the shape {}, not {}", offset, c.shape(2));
  }
  const Shape mask = ReplaceAxis(offset, 1, {block.NumElements() * groups});
  if (c.has_input(3) && ProvablyDiffer(c.shape(3), mask)) {
    return Invalid("mask must have the shape {}, not {}", mask, c.shape(3));
  }
  return OkStatus();
}

Status InferDeformColumns(InferContext& c) {
  const Shape& x = c.shape(0);
  const Shape block = c.shape(1).DropFront(2);
  if (x.rank() < 3 || x.rank() - 2 > Stencils::kMaxAxes || c.shape(1).rank() != x.rank()) {
    return Invalid("the weights {} do not fit the images {}", c.shape(1), x);
  }
  ASSIGN_OR_RETURN(const Shape positions, BlockPositions(c.attrs(), x.DropFront(2), block));
  RETURN_IF_ERROR(CheckDeformation(c, block, positions));
  return c.SetShape(0, Shape{x[0], x[1] * block.NumElements()}.Append(positions));
}

// A task is one element of the block, for the channels of one image that share their offsets.
template <typename T>
void SampleColumns(RunContext& c, const SlidingWindow& window, int64_t task) {
  const Tensor& x = c.input(0);
  const DimsRef image = x.dims().drop_front(2);
  const int64_t elements = window.taps();
  const int64_t count = window.output_pixels();
  const int64_t channels = x.dim(1) / c.attrs().Int("offset_group");
  const T* offsets = c.input<T>(2) + (task * image.size() * count);
  const T* mask = c.input<T>(3);
  Stencils stencils(image, Sampling());
  SmallVector<double, 3> point(image.size());
  for (int64_t first = 0; first < count; first += Stencils::kPointsPerBatch) {
    stencils.Clear();
    for (int64_t i = first; i < std::min(count, first + Stencils::kPointsPerBatch); ++i) {
      int64_t position = i;
      int64_t tap = task;
      for (size_t k = image.size(); k-- > 0;) {
        const WindowAxis& axis = window.axes[k];
        const int64_t pixel = axis.InputAt(position % axis.output, tap % axis.kernel);
        point[k] = static_cast<double>(pixel) + offsets[(k * count) + i];
        position /= axis.output;
        tap /= axis.kernel;
      }
      stencils.AddPoint(point, mask != nullptr ? mask[(task * count) + i] : 1);
    }
    for (int64_t k = 0; k < channels; ++k) {
      const int64_t plane = (task / elements * channels) + k;
      stencils.Apply(x.data<T>() + (plane * Product(image)),
                     c.output<T>(0) + ((plane * elements + task % elements) * count) + first);
    }
  }
}

Status RunDeformColumns(RunContext& c) {
  const Tensor& offset = c.input(2);
  const int rank = offset.rank() - 2;
  ASSIGN_OR_RETURN(const SlidingWindow window, PlaceBlock(c.attrs(), Shape(c.input(0).dims()),
                                                          Shape(c.input(1).dims().drop_front(2))));
  const int64_t tasks = offset.dim(0) * offset.dim(1) / rank;
  const auto sample = offset.dtype() == DType::kF32 ? SampleColumns<float> : SampleColumns<double>;
  c.ParallelFor(tasks, 8 * c.output(0).size() / tasks, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) sample(c, window, task);
  });
  return OkStatus();
}

// The sampling half of DeformConv, which a pointwise Conv completes. For each input channel, Y has
// a channel for each element of the kernel. Only the shape of W is read.
REG_OP(DeformColumns)
    .Doc("The samples of a deformable convolution, as channels.")
    .INPUT(X, "T")
    .INPUT(W, "T")
    .INPUT(offset, "T")
    .OPTIONAL_INPUT(mask, "T")
    .OUTPUT(Y, "T")
    .With(WindowAttributes)
    .ATTR(offset_group, Int, 1)
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .Infer(InferDeformColumns)
    .UnboundedWork()
    .Kernel(RunDeformColumns);

}  // namespace
}  // namespace openatc
