// Making a grid of normalised coordinates, and sampling images at one.
#include <algorithm>

#include "opp/image/stencils.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Result<Sampling> SamplingOf(const Attributes& attrs) {
  Sampling sampling{.align_corners = attrs.Bool("align_corners")};
  ASSIGN_OR_RETURN(sampling.interpolation,
                   Choice<Interpolation>(attrs, "mode", {"nearest", "linear", "cubic"}));
  ASSIGN_OR_RETURN(sampling.border,
                   Choice<Border>(attrs, "padding_mode", {"zeros", "border", "reflection"}));
  return sampling;
}

Status InferGridSample(InferContext& c) {
  RETURN_IF_ERROR(SamplingOf(c.attrs()).status());
  const Shape& x = c.shape(0);
  const Shape& grid = c.shape(1);
  if (x.rank() < 3 || grid.rank() != x.rank() || ProvablyDiffer(x[0], grid[0]) ||
      ProvablyDiffer(grid[-1], x.rank() - 2)) {
    return Invalid("the grid {} does not fit the images {}", grid, x)
        .Fix("images [N,C,D1..Dk] take a grid [N,E1..Ek,k]");
  }
  if (x.rank() - 2 > Stencils::kMaxAxes) return Unsupported("the images {} have too many axes", x);
  return c.SetShape(0, Shape{Merge(x[0], grid[0]), x[1]}.Append(grid.Slice(1, grid.rank() - 1)));
}

template <typename T>
void SampleGrid(RunContext& c, Sampling sampling) {
  const Tensor& x = c.input(0);
  const DimsRef image = x.dims().drop_front(2);
  const int64_t rank = x.rank() - 2;
  const int64_t channels = x.dim(1);
  const int64_t points = Product(c.output(0).dims().drop_front(2));
  c.ParallelFor(x.dim(0) * points, (channels + 16) << rank, [&](int64_t begin, int64_t end) {
    Stencils stencils(image, sampling);
    SmallVector<double, 3> coordinates(rank);
    while (begin < end) {
      const int64_t batch = begin / points;
      const int64_t first = begin % points;
      const int64_t stop = std::min({end, begin + Stencils::kPointsPerBatch, (batch + 1) * points});
      for (stencils.Clear(); begin < stop; ++begin) {
        for (int64_t axis = 0; axis < rank; ++axis) {
          // The grid lists the innermost axis first.
          const T unit = c.input<T>(1)[((begin + 1) * rank) - 1 - axis] + 1;
          const auto size = static_cast<T>(image[axis]);
          coordinates[axis] =
              sampling.align_corners ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
        }
        stencils.AddPoint(coordinates);
      }
      for (int64_t plane = batch * channels; plane < (batch + 1) * channels; ++plane) {
        stencils.Apply(x.data<T>() + (plane * Product(image)),
                       c.output<T>(0) + (plane * points) + first);
      }
    }
  });
}

Status RunGridSample(RunContext& c) {
  ASSIGN_OR_RETURN(const Sampling sampling, SamplingOf(c.attrs()));
  return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) { SampleGrid<T>(c, sampling); });
}

// The importer converts the images and the grid to one float type.
REG_OP(GridSample)
    .Doc("Interpolates the input at the normalised coordinates of a grid.")
    .INPUT(X, "T")
    .INPUT(grid, "T")
    .OUTPUT(Y, "T")
    .ATTR(align_corners, Int, 0)
    .ATTR(mode, String, "linear")
    .ATTR(padding_mode, String, "zeros")
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .Infer(InferGridSample)
    .UnboundedWork()
    .Kernel(RunGridSample);

Status InferAffineGrid(InferContext& c) {
  const auto size = c.ints(1);
  if (!size) return OkStatus();
  RETURN_IF_ERROR(ExpectNotNegative(*size, "the size"));
  const Shape images(*size);
  const Shape& theta = c.shape(0);
  const int rank = images.rank() - 2;
  if (rank < 1 || ProvablyDiffer(theta, Shape{images[0], rank, rank + 1})) {
    return Invalid("theta {} does not fit the size {}", theta, images)
        .Fix("a size [N,C,D1..Dk] takes a theta [N,k,k+1]");
  }
  return c.SetShape(0,
                    Shape{Merge(theta[0], images[0])}.Append(images.DropFront(2)).Append({rank}));
}

// From -1 to 1. A single pixel is in the middle.
double UnitCoordinate(int64_t index, int64_t size, bool align_corners) {
  const int64_t span = align_corners && size > 1 ? size - 1 : size;
  return static_cast<double>((2 * index) + 1 - size) / static_cast<double>(span);
}

template <typename T>
void MakeAffineGrid(RunContext& c) {
  Tensor& grid = c.output(0);
  const int64_t rank = grid.dim(-1);
  const bool align_corners = c.attrs().Bool("align_corners");
  c.ParallelFor(grid.size() / rank, 16 * rank, [&](int64_t begin, int64_t end) {
    SmallVector<double, 4> source(rank + 1, 1);
    for (int64_t point = begin; point < end; ++point) {
      int64_t rest = point;
      for (int64_t k = 0; k < rank; ++k) {
        const int64_t size = grid.dim(rank - k);
        source[k] = UnitCoordinate(rest % size, size, align_corners);
        rest /= size;
      }
      const T* theta = c.input<T>(0) + (rest * rank * (rank + 1));
      for (int64_t k = 0; k < rank; ++k) {
        double sum = 0;
        for (const double coordinate : source) sum += coordinate * *theta++;
        grid.data<T>()[(point * rank) + k] = static_cast<T>(sum);
      }
    }
  });
}

Status RunAffineGrid(RunContext& c) {
  return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) { MakeAffineGrid<T>(c); });
}

REG_OP(AffineGrid)
    .Doc("The sampling grid of a batch of affine transforms.")
    .INPUT(theta, "T")
    .INPUT(size, "i64")
    .OUTPUT(grid, "T")
    .ATTR(align_corners, Int, 0)
    .DATATYPE(T, kFloatTypes)
    .ViaFloat()
    .Infer(InferAffineGrid)
    .Continuous()
    .Kernel(RunAffineGrid);

}  // namespace
}  // namespace openatc
