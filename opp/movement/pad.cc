// Operators that add or remove elements at the ends of axes.
#include <algorithm>

#include "opp/movement/copy_kernel.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

Result<PadMode> ModeOf(const Attributes& attrs) {
  return Choice<PadMode>(attrs, "mode", {"constant", "reflect", "edge", "wrap"});
}

// Copies what is left of the input after cropping, and then grows it one axis at a time.
class PaddingKernel : public CopyKernel {
 protected:
  // `before` is what each axis gains at its start, or loses if negative.
  Status Plan(const PrepareContext& c, DimsRef before, PadMode mode, int value_source) {
    const Dims x = c.dims(0);
    const Dims y = c.output_dims(0);
    Window from = Window::Dense(x);
    filled_ = Window::Dense(y);
    dims_.clear();
    Dims starts;
    for (size_t i = 0; i < x.size(); ++i) {
      const int64_t dropped = -std::clamp<int64_t>(before[i], -x[i], 0);
      starts.push_back(std::clamp<int64_t>(before[i], 0, y[i]));
      dims_.push_back(std::min(x[i] - dropped, y[i] - starts[i]));
      from = from.Shifted(i, dropped);
      filled_ = filled_.Shifted(i, starts[i]);
    }
    if (mode != PadMode::kConstant && Product(dims_) == 0) {
      return Invalid("nothing of the input {} is left to repeat", c.shape(0))
          .Fix("use the mode constant");
    }
    AddCopy(dims_, from, filled_);
    for (axis_ = x.size(); axis_-- > 0;) {
      const int64_t size = dims_[axis_];
      const int64_t start = starts[axis_];
      if (mode == PadMode::kConstant) {
        AddFill(-start, start, value_source);
        AddFill(size, y[axis_] - start - size, value_source);
      } else {
        AddBorder(mode, 0, -1, start);
        AddBorder(mode, size - 1, 1, y[axis_] - start - size);
      }
      filled_ = filled_.Shifted(axis_, -start);
      dims_[axis_] = y[axis_];
    }
    return OkStatus();
  }

 private:
  Dims SlabDims(int64_t count) const {
    Dims dims = dims_;
    dims[axis_] = count;
    return dims;
  }

  Window Walk(int64_t start, int64_t step) const {
    Window window = filled_.Shifted(axis_, start);
    window.strides[axis_] *= step;
    return window;
  }

  void AddFill(int64_t start, int64_t count, int source) {
    AddCopy(SlabDims(count), Window::Repeated(dims_.size()), Walk(start, 1), source);
  }

  // Writes `count` elements beyond the one at `edge`, in the direction `outward`.
  void AddBorder(PadMode mode, int64_t edge, int64_t outward, int64_t count) {
    const int64_t size = dims_[axis_];
    int64_t done = 0;
    const auto extend = [&](int64_t length, const Window& from) {
      AddCopy(SlabDims(length), from, Walk(edge + ((done + 1) * outward), outward), kOutput);
      done += length;
    };
    if (mode == PadMode::kEdge || size == 1) return extend(count, Walk(edge, 0));
    if (mode == PadMode::kReflect)
      extend(std::min(count, size - 1), Walk(edge - outward, -outward));
    // From here on the border is periodic.
    const int64_t period = mode == PadMode::kWrap ? size : 2 * (size - 1);
    while (done < count) {
      const int64_t shift = (size + done) / period * period;
      extend(std::min(count - done, shift), Walk(edge + ((done + 1 - shift) * outward), outward));
    }
  }

  // The part of the output that the copies so far have written, and the axis that grows next.
  Window filled_;
  Dims dims_;
  size_t axis_ = 0;
};

Status InferPad(InferContext& c) {
  RETURN_IF_ERROR(ModeOf(c.attrs()).status());
  // Exporters also leave the value out by giving an empty tensor.
  if (c.has_input(2) && ProvablyAtLeast(c.shape(2).NumElements(), 2)) {
    return ExpectOneElement(c, 2, "constant_value");
  }
  Shape y = c.shape(0);
  const auto pads = c.ints(1);
  const auto listed = c.has_input(3) ? c.constant_ints(3) : std::nullopt;
  if (!pads || (c.has_input(3) && !listed)) return c.SetShape(0, Shape::OfRank(y.rank()));
  ASSIGN_OR_RETURN(const Dims axes, AxesOrAll(listed, y.rank()));
  if (pads->size() != 2 * axes.size()) {
    return Invalid("pads {} does not have two entries for each of {} axes", Shape(*pads),
                   axes.size());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    y.Set(axes[i], y[axes[i]] + ((*pads)[i] + (*pads)[i + axes.size()]));
  }
  if (!ExpectNotNegative(y.dims(), "").ok()) {
    return Invalid("pads {} remove more than there is of {}", Shape(*pads), c.shape(0));
  }
  return c.SetShape(0, y);
}

class PadKernel final : public PaddingKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const PadMode mode, ModeOf(c.attrs()));
    std::optional<Dims> listed;
    if (c.has_input(3)) listed = c.constant(3)->ToInts();
    ASSIGN_OR_RETURN(const Dims axes, AxesOrAll(listed, c.shape(0).rank()));
    const Dims pads = c.constant(1)->ToInts();
    Dims before(c.shape(0).rank(), 0);
    for (size_t i = 0; i < axes.size(); ++i) before[axes[i]] = pads[i];
    return Plan(c, before, mode, c.has_input(2) && Product(c.dims(2)) == 1 ? 2 : kZero);
  }
};

// Negative pads crop first: the other modes repeat only what is left.
REG_OP(Pad)
    .Doc("Adds or removes elements at both ends of axes.")
    .INPUT(data, "T")
    .INPUT(pads, "i64")
    .OPTIONAL_INPUT(constant_value, "T")
    .OPTIONAL_INPUT(axes, "Tind")
    .OUTPUT(output, "T")
    .ATTR(mode, String, "constant")
    .DATATYPE(T, kAllTypes)
    .DATATYPE(Tind, kIndexTypes)
    .Infer(InferPad)
    .MovesData()
    .Kernel<PadKernel>();

Status InferCenterCropPad(InferContext& c) {
  Shape y = c.shape(0);
  ASSIGN_OR_RETURN(const Dims axes, AxesOrAll(OptionalInts(c.attrs(), "axes"), y.rank()));
  const DimList sizes = c.ints(1).value_or(DimList(axes.size(), Dim::Unknown()));
  if (sizes.size() != axes.size()) {
    return Invalid("the shape {} does not have an entry for each of {} axes", Shape(sizes),
                   axes.size());
  }
  RETURN_IF_ERROR(ExpectNotNegative(sizes, "the shape"));
  for (size_t i = 0; i < axes.size(); ++i) y.Set(axes[i], sizes[i]);
  return c.SetShape(0, y);
}

class CenterCropPadKernel final : public PaddingKernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims x = c.dims(0);
    Dims before = c.output_dims(0);
    // Rounding toward zero puts an odd element at the end, whether it is added or removed.
    for (size_t i = 0; i < x.size(); ++i) before[i] = (before[i] - x[i]) / 2;
    return Plan(c, before, PadMode::kConstant, kZero);
  }
};

REG_OP(CenterCropPad)
    .Doc("Crops or pads to the given sizes, about the centre.")
    .INPUT(input_data, "T")
    .INPUT(shape, "Tind")
    .OUTPUT(output_data, "T")
    .OPTIONAL_ATTR(axes, ListInt)
    .DATATYPE(T, kAllTypes)
    .DATATYPE(Tind, kIndexTypes)
    .Infer(InferCenterCropPad)
    .MovesData()
    .Kernel<CenterCropPadKernel>();

}  // namespace
}  // namespace openatc
