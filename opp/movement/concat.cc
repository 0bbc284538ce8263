// Joining tensors along an axis, and taking them apart.
#include <algorithm>
#include <array>

#include "kernels/vector/transpose.h"
#include "opp/movement/copy_kernel.h"
#include "opp/shape/row_inputs.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The whole tensor is a matrix, and each piece some of its columns. Short rows go in blocks, in
// which all pieces take their turn, so that the whole passes through the cache once.
template <bool kJoins>
class PiecesKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const int axis, AxisOf(c));
    rows_ = Product(DimsRef(c.dims(0)).take_front(axis));
    row_bytes_ = 0;
    widths_.resize(kJoins ? c.num_inputs() : c.num_outputs());
    for (int i = 0; i < std::ssize(widths_); ++i) {
      const Dims dims = kJoins ? c.dims(i) : c.output_dims(i);
      widths_[i] = Product(DimsRef(dims).drop_front(axis)) * SizeOf(c.dtype(0));
      row_bytes_ += widths_[i];
    }
    return OkStatus();
  }

  bool Unprepare() override { return true; }

  Status Run(RunContext& c) override {
    if (row_bytes_ == 0) return OkStatus();
    if (row_bytes_ >= kLongPiece * std::ssize(widths_)) {
      ForEachPiece(c, 0, [&](const Copy& copy) {
        CopyStrided(copy.from, copy.to, 1, std::array{rows_, copy.bytes},
                    std::array<int64_t, 2>{copy.from_stride, 1},
                    std::array<int64_t, 2>{copy.to_stride, 1}, &c.pool());
      });
      return OkStatus();
    }
    const int64_t block = std::max(kLeastRows, kBlockBytes / row_bytes_);
    c.ParallelFor(rows_, 1 + (row_bytes_ / 4), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += block) {
        ForEachPiece(c, row, [&](const Copy& copy) {
          CopyRows(copy.from, std::min(block, end - row), copy.bytes, copy.from_stride, copy.to,
                   copy.to_stride);
        });
      }
    });
    return OkStatus();
  }

 private:
  static constexpr int64_t kBlockBytes = 8192;
  static constexpr int64_t kLeastRows = 8;
  static constexpr int64_t kLongPiece = 2048;  // in bytes, on average

  struct Copy {
    const std::byte* from;
    int64_t from_stride;
    std::byte* to;
    int64_t to_stride;
    int64_t bytes;
  };

  void ForEachPiece(RunContext& c, int64_t row, FunctionRef<void(const Copy&)> visit) const {
    int64_t at = row * row_bytes_;
    for (int i = 0; i < std::ssize(widths_); at += widths_[i++]) {
      const int64_t width = widths_[i];
      if (width == 0) continue;
      if constexpr (kJoins) {
        visit({c.input(i).raw() + (row * width), width, c.output(0).raw() + at, row_bytes_, width});
      } else {
        visit({c.input(0).raw() + at, row_bytes_, c.output(i).raw() + (row * width), width, width});
      }
    }
  }

  int64_t rows_ = 0;
  int64_t row_bytes_ = 0;
  SmallVector<int64_t, 4> widths_;  // in bytes
};

void JoinElements(InferContext& c, int axis) {
  const Shape& y = c.output(0).shape;
  if (!TracksElements(c.dtype(0), y)) return;
  SmallVector<Dim, kMaxTrackedElements> joined(y.NumElements().value(), Dim::Unknown());
  Window window = Window::Dense(y.ToDims());
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (const auto elements = c.elements(i)) {
      const Dims dims = c.shape(i).ToDims();
      for (int64_t k = 0; k < Product(dims); ++k) joined[window.Locate(dims, k)] = (*elements)[k];
    }
    if (!c.shape(i)[axis].is_constant()) return;
    window = window.Shifted(axis, c.shape(i)[axis].value());
  }
  c.SetElements(0, joined);
}

Status InferConcat(InferContext& c) {
  if (c.num_inputs() == 0) return Invalid("there is nothing to join");
  Shape first = Shape::Unranked();
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.has_input(i)) return Invalid("input {} is missing", i);
    if (!first.has_rank()) first = c.shape(i);
  }
  if (!first.has_rank()) return OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), first.rank()));
  Shape y = ReplaceAxis(first, axis, {Dim(0)});
  for (int i = 0; i < c.num_inputs(); ++i) {
    const Shape& x = c.shape(i);
    const auto misfit = [&](std::string_view how) {
      return Invalid("cannot join {} and {} along axis {}: other axes differ{}", first, x, axis,
                     how)
          .Fix("all other axes must be equal; check the input shapes");
    };
    if (x.has_rank() && x.rank() != y.rank()) return misfit(" in number");
    for (int k = 0; k < y.rank(); ++k) {
      if (k != axis && ProvablyDiffer(x[k], y[k])) {
        return misfit(fmt::format(", as {} meets {} on axis {}", y[k], x[k], k));
      }
      y.Set(k, k == axis ? y[k] + x[k] : Merge(y[k], x[k]));
    }
  }
  RETURN_IF_ERROR(c.SetShape(0, y));
  JoinElements(c, axis);
  return OkStatus();
}

REG_OP(Concat)
    .Doc("Joins tensors along an axis.")
    .DYNAMIC_INPUT(inputs, "T")
    .OUTPUT(concat_result, "T")
    .REQUIRED_ATTR(axis, Int)
    .DATATYPE(T, kAllTypes)
    .AcceptsUnranked()
    .Infer(InferConcat)
    .MovesData()
    .Kernel<PiecesKernel<true>>();

Result<DimList> ListedParts(InferContext& c, Dim size) {
  const DimList parts = c.ints(1).value_or(DimList(c.num_outputs(), Dim::Unknown()));
  if (static_cast<int>(parts.size()) != c.num_outputs()) {
    return Invalid("split {} does not list a size for each of {} outputs", Shape(parts),
                   c.num_outputs());
  }
  RETURN_IF_ERROR(ExpectNotNegative(parts, "split"));
  Dim total = 0;
  for (const Dim part : parts) total = total + part;
  const bool overflows = Shape(parts).is_static() && total.is_unknown();
  if (overflows || ProvablyDiffer(total, size)) {
    return Invalid("split {} does not add up to the size of the axis, {}", Shape(parts), size);
  }
  return parts;
}

// Only num_outputs allows a smaller last part.
Result<DimList> EqualParts(const InferContext& c, Dim size) {
  const int count = c.num_outputs();
  const bool may_be_uneven = c.attrs().Has("num_outputs");
  if (may_be_uneven && c.attrs().Int("num_outputs") != count) {
    return Invalid("num_outputs is {}, but there are {}", c.attrs().Int("num_outputs"), count);
  }
  DimList parts(count, may_be_uneven ? CeilDiv(size, count) : FloorDiv(size, count));
  const Dim last = size - (parts[0] * (count - 1));
  if (last.is_constant() && (may_be_uneven ? last.value() < 0 : last != parts[0])) {
    return Invalid("cannot split an axis of size {} into {} equal parts", size, count);
  }
  if (may_be_uneven) parts.back() = last;
  return parts;
}

Status InferSplit(InferContext& c) {
  if (c.num_outputs() == 0) return Invalid("there are no outputs");
  ASSIGN_OR_RETURN(const int axis, AxisOf(c));
  const Shape& x = c.shape(0);
  ASSIGN_OR_RETURN(const DimList parts,
                   c.has_input(1) ? ListedParts(c, x[axis]) : EqualParts(c, x[axis]));
  Dim start = 0;
  for (int i = 0; i < c.num_outputs(); ++i) {
    RETURN_IF_ERROR(c.SetShape(i, ReplaceAxis(x, axis, {parts[i]})));
    if (start.is_constant() && ProvablyAtLeast(x[axis], start + parts[i])) {
      PassElements(c, i,
                   [&](DimsRef dims) { return Window::Dense(dims).Shifted(axis, start.value()); });
    }
    start = start + parts[i];
  }
  return OkStatus();
}

REG_OP(Split)
    .Doc("Cuts a tensor into pieces along an axis.")
    .INPUT(input, "T")
    .OPTIONAL_INPUT(split, "i64")
    .DYNAMIC_OUTPUT(outputs, "T")
    .ATTR(axis, Int, 0)
    .OPTIONAL_ATTR(num_outputs, Int)
    .DATATYPE(T, kAllTypes)
    .Infer(InferSplit)
    .RowInputs(RowsIfAlongLastAxis)
    .MovesData()
    .Kernel<PiecesKernel<false>>();

}  // namespace
}  // namespace openatc
