// Between images and columns, which hold the pixels under each position of a sliding block.
#include <algorithm>
#include <cstring>

#include "graph/scalar.h"
#include "opp/image/stencils.h"
#include "opp/shape/rules.h"
#include "register/reg_op.h"

namespace openatc {
namespace {

Result<Dims> SizesAttribute(const Attributes& attrs, std::string_view name, size_t count,
                            int64_t least) {
  Dims values = OptionalInts(attrs, name).value_or(Dims(count, least));
  const auto is_bad = [&](int64_t value) { return value < least || value > INT32_MAX; };
  if (values.size() != count || std::any_of(values.begin(), values.end(), is_bad)) {
    return Invalid("{} {} must be {} sizes of at least {}", name, ToString(values), count, least);
  }
  return values;
}

struct Sliding {
  static Result<Sliding> Of(const Attributes& attrs, size_t rank) {
    Sliding sliding;
    ASSIGN_OR_RETURN(sliding.strides, SizesAttribute(attrs, "strides", rank, 1));
    ASSIGN_OR_RETURN(sliding.dilations, SizesAttribute(attrs, "dilations", rank, 1));
    ASSIGN_OR_RETURN(sliding.pads, SizesAttribute(attrs, "pads", 2 * rank, 0));
    return sliding;
  }

  // How many positions the block has along each axis.
  Result<Shape> Positions(const Shape& image, const Shape& block) const {
    Shape positions;
    for (int i = 0; i < image.rank(); ++i) {
      const Dim room =
          image[i] + pads[i] + pads[i + image.rank()] - (block[i] - 1) * dilations[i] - 1;
      if (ProvablyAtLeast(0, block[i]) || ProvablyAtLeast(-1, room) ||
          (room.is_unknown() && image.is_static() && block.is_static())) {
        return Invalid("the block {} does not fit into the padded image {}", block, image);
      }
      positions.push_back(FloorDiv(room, strides[i]) + 1);
    }
    return positions;
  }

  // The pixel under element number `element` of the block at position number `position`.
  void Locate(DimsRef block, int64_t element, DimsRef positions, int64_t position,
              MutableArrayRef<int64_t> pixel) const {
    for (size_t i = block.size(); i-- > 0; element /= block[i], position /= positions[i]) {
      pixel[i] =
          (position % positions[i] * strides[i]) + (element % block[i] * dilations[i]) - pads[i];
    }
  }

  Dims strides;
  Dims dilations;
  Dims pads;
};

Status InferCol2Im(InferContext& c) {
  RETURN_IF_ERROR(ExpectRank(c, 0, 3, "the input"));
  const auto image_sizes = c.ints(1);
  const auto block_sizes = c.ints(2);
  if (!image_sizes || !block_sizes) return OkStatus();
  RETURN_IF_ERROR(ExpectNotNegative(*image_sizes, "image_shape"));
  const Shape image(*image_sizes);
  const Shape block(*block_sizes);
  if (image.rank() != block.rank()) {
    return Invalid("image_shape {} and block_shape {} differ in length", image, block);
  }
  ASSIGN_OR_RETURN(const Sliding sliding, Sliding::Of(c.attrs(), image.rank()));
  ASSIGN_OR_RETURN(const Shape positions, sliding.Positions(image, block));
  const Shape& x = c.shape(0);
  const Dim channels = FloorDiv(x[1], block.NumElements());
  const Shape needed{x[0], channels * block.NumElements(), positions.NumElements()};
  const bool is_settled = x.is_static() && positions.is_static();
  if (is_settled ? x != needed : ProvablyDiffer(x[2], needed[2])) {
    return Invalid("the input {} does not hold blocks of {} at {} positions", x, block, positions);
  }
  return c.SetShape(0, Shape{x[0], channels}.Append(image));
}

class Col2ImKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims image = c.constant(1)->ToInts();
    const Dims block = c.constant(2)->ToInts();
    ASSIGN_OR_RETURN(const Sliding sliding, Sliding::Of(c.attrs(), image.size()));
    ASSIGN_OR_RETURN(const Shape shape, sliding.Positions(Shape(image), Shape(block)));
    const Dims positions = shape.ToDims();
    const int64_t count = Product(positions);
    Dims pixel(image.size());
    targets_.resize(Product(block) * count);
    for (int64_t i = 0; i < std::ssize(targets_); ++i) {
      sliding.Locate(block, i / count, positions, i % count, pixel);
      for (size_t k = 0; k < image.size() && targets_[i] != kInPadding; ++k) {
        const bool is_inside = pixel[k] >= 0 && pixel[k] < image[k];
        targets_[i] = is_inside ? (targets_[i] * image[k]) + pixel[k] : kInPadding;
      }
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
    .INPUT(input, "T")
    .INPUT(image_shape, "i64")
    .INPUT(block_shape, "i64")
    .OUTPUT(output, "T")
    .OPTIONAL_ATTR(dilations, ListInt)
    .OPTIONAL_ATTR(pads, ListInt)
    .OPTIONAL_ATTR(strides, ListInt)
    .DATATYPE(T, TypeSet{kNumberTypes, DType::kBool})
    .ViaFloat()
    .Infer(InferCol2Im)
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
  if (c.attrs().Has("kernel_shape") &&
      ProvablyDiffer(Shape(c.attrs().Ints("kernel_shape")), block)) {
    return Invalid("kernel_shape {} is not that of the weights {}",
                   ToString(c.attrs().Ints("kernel_shape")), c.shape(1));
  }
  ASSIGN_OR_RETURN(const Sliding sliding, Sliding::Of(c.attrs(), block.rank()));
  ASSIGN_OR_RETURN(const Shape positions, sliding.Positions(x.DropFront(2), block));
  RETURN_IF_ERROR(CheckDeformation(c, block, positions));
  return c.SetShape(0, Shape{x[0], x[1] * block.NumElements()}.Append(positions));
}

// A task is one element of the block, for the channels of one image that share their offsets.
template <typename T>
void SampleColumns(RunContext& c, const Sliding& sliding, int64_t task) {
  const Tensor& x = c.input(0);
  const DimsRef image = x.dims().drop_front(2);
  const DimsRef block = c.input(1).dims().drop_front(2);
  const DimsRef positions = c.output(0).dims().drop_front(2);
  const int64_t elements = Product(block);
  const int64_t count = Product(positions);
  const int64_t channels = x.dim(1) / c.attrs().Int("offset_group");
  const T* offsets = c.input<T>(2) + (task * image.size() * count);
  const T* mask = c.input<T>(3);
  Stencils stencils(image, Sampling());
  Dims pixel(image.size());
  SmallVector<double, 3> point(image.size());
  for (int64_t first = 0; first < count; first += Stencils::kPointsPerBatch) {
    stencils.Clear();
    for (int64_t i = first; i < std::min(count, first + Stencils::kPointsPerBatch); ++i) {
      sliding.Locate(block, task % elements, positions, i, pixel);
      for (size_t k = 0; k < image.size(); ++k) {
        point[k] = static_cast<double>(pixel[k]) + offsets[(k * count) + i];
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
  ASSIGN_OR_RETURN(const Sliding sliding, Sliding::Of(c.attrs(), rank));
  const int64_t tasks = offset.dim(0) * offset.dim(1) / rank;
  const auto sample = offset.dtype() == DType::kF32 ? SampleColumns<float> : SampleColumns<double>;
  c.ParallelFor(tasks, 8 * c.output(0).size() / tasks, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) sample(c, sliding, task);
  });
  return OkStatus();
}

// The sampling half of DeformConv, which a pointwise Conv completes. For each input channel, Y has
// a channel for each element of the kernel. Only the shape of W is read.
REG_OP(DeformColumns)
    .INPUT(X, "T")
    .INPUT(W, "T")
    .INPUT(offset, "T")
    .OPTIONAL_INPUT(mask, "T")
    .OUTPUT(Y, "T")
    .OPTIONAL_ATTR(dilations, ListInt)
    .OPTIONAL_ATTR(kernel_shape, ListInt)
    .ATTR(offset_group, Int, 1)
    .OPTIONAL_ATTR(pads, ListInt)
    .OPTIONAL_ATTR(strides, ListInt)
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .Infer(InferDeformColumns)
    .Kernel(RunDeformColumns);

}  // namespace
}  // namespace openatc
