#include "opp/sequence/pieces.h"

#include <algorithm>
#include <cstddef>

namespace openatc {
namespace {

constexpr int64_t kMaxPieces = int64_t{1} << 26;

// The dims of a piece as it lies in the whole.
Dims DimsInWhole(const Tensor& piece, int axis, Join join) {
  Dims dims(piece.dims().begin(), piece.dims().end());
  if (join == Join::kAlongNewAxis) dims.insert(dims.begin() + axis, 1);
  return dims;
}

Result<Dims> JoinedDims(ArrayRef<Datum> pieces, int axis, Join join) {
  const Tensor& first = pieces[0].tensor();
  Dims joined = DimsInWhole(first, axis, join);
  for (const Datum& datum : pieces.drop_front()) {
    const Tensor& piece = datum.tensor();
    bool fits = piece.dtype() == first.dtype() && piece.rank() == first.rank();
    if (fits) {
      Dims dims = DimsInWhole(piece, axis, join);
      fits = !__builtin_add_overflow(joined[axis], dims[axis], &joined[axis]);
      dims[axis] = joined[axis];
      fits = fits && dims == joined;
    }
    if (!fits) {
      return Invalid("cannot {} {} and {} along axis {}",
                     join == Join::kAlongNewAxis ? "stack" : "concatenate", first.TypeText(),
                     piece.TypeText(), axis)
          .Fix("the items must agree in all their other dims");
    }
  }
  return joined;
}

}  // namespace

Shape WithAxis(const Shape& shape, int axis, Dim dim) {
  if (!shape.has_rank()) return shape;
  return shape.Slice(0, axis).Append({dim}).Append(shape.DropFront(axis));
}

Shape WithoutAxis(const Shape& shape, int axis) {
  if (!shape.has_rank()) return shape;
  return shape.Slice(0, axis).Append(shape.DropFront(axis + 1));
}

Result<Tensor> PieceOf(const Tensor& whole, int axis, int64_t begin, int64_t count) {
  Dims dims(whole.dims().begin(), whole.dims().end());
  dims[axis] = count;
  if (whole.size() == 0) return Tensor::Allocate(whole.dtype(), dims);
  const int64_t rows = Product(whole.dims().take_front(axis));
  const size_t step = Product(whole.dims().drop_front(axis + 1)) * SizeOf(whole.dtype());
  const std::byte* first = whole.raw() + begin * step;
  if (rows == 1 && whole.dtype() != DType::kString) {
    return Tensor::View(whole.dtype(), dims, first, whole.owner());
  }
  ASSIGN_OR_RETURN(Tensor piece, Tensor::Allocate(whole.dtype(), dims));
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(first + row * whole.dim(axis) * step, count * step,
                piece.raw() + row * count * step);
  }
  piece.OwnStrings();
  return piece;
}

Result<Tensor> StepOf(const Tensor& whole, int axis, int64_t index) {
  ASSIGN_OR_RETURN(const Tensor piece, PieceOf(whole, axis, index, 1));
  Dims dims(piece.dims().begin(), piece.dims().end());
  dims.erase(dims.begin() + axis);
  return piece.Reshaped(dims);
}

Result<Dims> PieceLengths(int64_t total, const Tensor* split) {
  Dims lengths = split != nullptr ? split->ToInts() : Dims{1};
  const auto misfit = [&] {
    return Invalid("cannot split {} positions by {}", total, ToString(lengths))
        .Fix("give one positive length, or a list of lengths that add up to the dim");
  };
  if (split != nullptr && split->rank() > 0) {
    int64_t left = total;
    for (const int64_t length : lengths) {
      if (length < 0 || length > left) return misfit();
      left -= length;
    }
    if (left != 0 || split->rank() > 1) return misfit();
    return lengths;
  }
  const int64_t length = lengths[0];
  // An empty tensor can have a dim of any size.
  if (length <= 0 || total / length > kMaxPieces) return misfit();
  lengths.assign(total / length, length);
  if (total % length != 0) lengths.push_back(total % length);
  return lengths;
}

Status JoinInto(RunContext& c, int index, ArrayRef<Datum> pieces, int64_t axis, Join join) {
  const Tensor& first = pieces[0].tensor();
  if (first.dtype() != c.output_type(index).dtype) {
    return Invalid("cannot join {} into {}", first.TypeText(), c.output_type(index));
  }
  const int rank = first.rank() + (join == Join::kAlongNewAxis ? 1 : 0);
  ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, rank));
  ASSIGN_OR_RETURN(const Dims dims, JoinedDims(pieces, along, join));
  ASSIGN_OR_RETURN(Tensor * whole, c.AllocateOutput(index, dims));
  if (whole->size() == 0) return OkStatus();

  const int64_t rows = Product(DimsRef(dims).take_front(along));
  const size_t stride = whole->bytes() / rows;
  std::byte* column = whole->raw();
  for (const Datum& datum : pieces) {
    const Tensor& piece = datum.tensor();
    const size_t width = piece.bytes() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(piece.raw() + row * width, width, column + row * stride);
    }
    column += width;
  }
  // The pieces may be gone by the time that the runtime does this.
  whole->OwnStrings();
  return OkStatus();
}

}  // namespace openatc
