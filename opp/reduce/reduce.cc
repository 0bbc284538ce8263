// Sums, means, norms, products and extremes over any axes. The importer builds ONNX's other
// reductions from these.
#include "kernels/vector/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/shapes/dim_range.h"
#include "kernels/vector/elementwise.h"
#include "opp/elementwise/map_elements.h"
#include "opp/norm/lines.h"
#include "opp/reduce/axis.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum class Fold : uint8_t { kSum, kMean, kProduct, kMax, kMin, kSumOfSquares };

using AxisMask = SmallVector<bool, 6>;

Result<AxisMask> ReducedAxes(DimsRef axes, int rank, const Attributes& attrs) {
  AxisMask reduced(rank, axes.empty() && !attrs.Bool("noop_with_empty_axes"));
  for (const int64_t axis : axes) {
    ASSIGN_OR_RETURN(const int index, NormalizeAxis(axis, rank));
    reduced[index] = true;
  }
  return reduced;
}

Shape ShapeForUnknownAxes(const InferContext& c) {
  if (!c.attrs().Bool("keepdims")) return Shape::Unranked();
  Shape shape;
  for (const Dim dim : c.shape(0)) shape.push_back(dim == 1 ? dim : Dim::Unknown());
  return shape;
}

Status InferReduce(InferContext& c) {
  const Shape& x = c.shape(0);
  std::optional<Dims> axes = Dims();
  if (c.has_input(1)) {
    if (c.shape(1).rank() > 1) {
      return Invalid("axes has shape {}, but must be a list", c.shape(1)).Fix("give it rank 1");
    }
    if (c.shape(1).NumElements() != 0) axes = c.constant_ints(1);
  }
  if (!axes) return c.SetShape(0, ShapeForUnknownAxes(c));
  ASSIGN_OR_RETURN(const AxisMask reduced, ReducedAxes(*axes, x.rank(), c.attrs()));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[axis] || c.attrs().Bool("keepdims")) shape.push_back(reduced[axis] ? 1 : x[axis]);
  }
  return c.SetShape(0, shape);
}

// Exporters count a tensor's elements as the product of its shape.
Status InferProduct(InferContext& c) {
  RETURN_IF_ERROR(InferReduce(c));
  const std::optional<std::vector<Dim>> factors = c.elements(0);
  if (factors && c.dtype(0) == DType::kI64 && c.output(0).shape.NumElements() == 1) {
    c.SetElements(0, {std::accumulate(factors->begin(), factors->end(), Dim(1),
                                      [](Dim a, Dim b) { return UnlessItWraps(a * b); })});
  }
  return OkStatus();
}

template <Fold kFold, typename T>
T Identity() {
  if constexpr (kFold == Fold::kMax) return kLeast<T>;
  if constexpr (kFold == Fold::kMin) return kGreatest<T>;
  return kFold == Fold::kProduct;
}

template <Fold kFold, typename T>
T Combine(T a, T b) {
  if constexpr (kFold == Fold::kMax) {
    return Larger(a, b);
  } else if constexpr (kFold == Fold::kMin) {
    return Smaller(a, b);
  } else if constexpr (kFold == Fold::kProduct) {
    return Wrapping(a) * Wrapping(b);
  } else if constexpr (kFold == Fold::kSumOfSquares) {
    return a + (b * b);
  } else {
    return Wrapping(a) + Wrapping(b);
  }
}

template <Fold kFold, typename T>
void ReduceAxis(const T* x, T* y, const AxisSplit& split, ThreadPool& pool) {
  if constexpr (std::is_same_v<T, float> && kFold == Fold::kSumOfSquares) {
    Reduce(ReduceOp::kSumOfSquares, x, y, split, &pool);
  } else if constexpr (std::is_same_v<T, float> && kFold != Fold::kProduct) {
    using enum ReduceOp;
    constexpr ReduceOp kExtreme = kFold == Fold::kMax ? kMax : kMin;
    constexpr ReduceOp kOp = kFold == Fold::kSum ? kSum : (kFold == Fold::kMean ? kMean : kExtreme);
    Reduce(kOp, x, y, split, &pool);
  } else {
    ForEachLanes(split, pool, [&](Lanes lanes) {
      T results[kMaxLanes];
      std::fill_n(results, lanes.count, Identity<kFold, T>());
      for (int64_t i = 0; i < split.count; ++i) {
        const T* row = x + lanes.input + i * split.inner;
        for (int64_t j = 0; j < lanes.count; ++j) results[j] = Combine<kFold>(results[j], row[j]);
      }
      std::copy_n(results, lanes.count, y + lanes.output);
    });
  }
}

// One pass for each run of neighbouring reduced axes, from the last to the first. At least one.
SmallVector<AxisSplit, 2> PlanPasses(DimsRef dims, const AxisMask& reduced, int64_t outputs) {
  int64_t remaining = Product(dims);
  if (remaining == 0) return {{outputs, 0, 1}};
  SmallVector<AxisSplit, 2> passes;
  int64_t inner = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    remaining /= dims[axis];
    if (!reduced[axis] || dims[axis] == 1) {
      inner *= dims[axis];
      continue;
    }
    if (passes.empty() || passes.back().inner != inner) passes.push_back({1, 1, inner});
    passes.back().outer = remaining;
    passes.back().count *= dims[axis];
  }
  if (passes.empty()) passes.push_back({1, 1, inner});
  return passes;
}

class ReduceKernelBase : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Tensor* axes = c.constant(1);
    ASSIGN_OR_RETURN(const AxisMask reduced, ReducedAxes(axes != nullptr ? axes->ToInts() : Dims(),
                                                         c.shape(0).rank(), c.attrs()));
    passes_ = PlanPasses(c.dims(0), reduced, Product(c.output_dims(0)));
    reduced_ = reduced;
    int64_t between = 0;
    for (size_t i = 0; i + 1 < passes_.size(); ++i) between += passes_[i].outer * passes_[i].inner;
    c.RequestScratch(between * SizeOf(c.dtype(0)));
    return OkStatus();
  }

  bool Unprepare() override { return true; }

 protected:
  bool is_one_pass() const { return passes_.size() == 1; }

  template <Fold kFold, typename T>
  void RunPasses(RunContext& c) const {
    // Only the first pass squares.
    constexpr Fold kLater = kFold == Fold::kSumOfSquares ? Fold::kSum : kFold;
    const T* x = c.input<T>(0);
    T* spare = c.scratch<T>();
    for (const AxisSplit& pass : passes_) {
      T* to = &pass == &passes_.back() ? c.output<T>(0) : spare;
      (&pass == &passes_.front() ? ReduceAxis<kFold, T> : ReduceAxis<kLater, T>)(x, to, pass,
                                                                                 c.pool());
      x = to;
      if (to == spare) spare += pass.outer * pass.inner;
    }
  }

  // Computes finish(sum of term(x)) again for each output that `is_suspect`, in a wider type.
  template <typename T>
  void MendOutputs(RunContext& c, auto is_suspect, auto term, auto finish) const {
    const Tensor& x = c.input(0);
    T* y = c.output<T>(0);
    if (x.size() == 0 || std::none_of(y, y + c.output(0).size(), is_suspect)) return;
    const Dims strides = RowMajorStrides(x.dims());
    const auto offset_of = [&](int64_t index, bool along_reduced) {
      int64_t offset = 0;
      for (int axis = x.rank(); axis-- > 0 && index > 0;) {
        if (reduced_[axis] != along_reduced) continue;
        offset += index % x.dim(axis) * strides[axis];
        index /= x.dim(axis);
      }
      return offset;
    };
    const int64_t count = x.size() / c.output(0).size();
    const int64_t run = passes_.front().count;
    const int64_t stride = passes_.front().inner;
    c.ParallelFor(c.output(0).size(), count, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if (!is_suspect(y[i])) continue;
        Wider<T> sum = 0;
        for (int64_t first = 0; first < count; first += run) {
          const T* line = x.data<T>() + offset_of(i, false) + offset_of(first, true);
          for (int64_t k = 0; k < run; ++k) sum += term(Wider<T>{line[k * stride]});
        }
        y[i] = static_cast<T>(finish(sum));
      }
    });
  }

 private:
  AxisMask reduced_;
  SmallVector<AxisSplit, 2> passes_;
};

// The tuned kernel divides by itself.
template <typename T>
Status DivideSums(RunContext& c) {
  Tensor& y = c.output(0);
  const int64_t count = c.input(0).size() / y.size();
  if (std::is_integral_v<T> && count == 0) {
    return Invalid("the mean of no integers is undefined").Fix("cast the input to a float type");
  }
  using Divisor = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  for (T& sum : MutableArrayRef<T>(y.data<T>(), y.size())) sum /= static_cast<Divisor>(count);
  return OkStatus();
}

template <Fold kFold, typename... OtherTypes>
class ReduceKernel final : public ReduceKernelBase {
 public:
  Status Run(RunContext& c) override {
    const auto run = [&]<typename T>(T) {
      if constexpr (kFold == Fold::kMean) {
        // A mean of means would round where the plain mean is exact.
        if (!std::is_same_v<T, float> || !is_one_pass()) {
          RunPasses<Fold::kSum, T>(c);
          RETURN_IF_ERROR(DivideSums<T>(c));
        } else {
          RunPasses<kFold, float>(c);
        }
        if constexpr (std::is_floating_point_v<T>) {
          // A sum may overflow where the mean does not.
          const int64_t count = c.input(0).size() / c.output(0).size();
          MendOutputs<T>(
              c, [](T mean) { return !std::isfinite(mean); }, [](auto x) { return x; },
              [count](auto sum) { return sum / count; });
        }
      } else {
        RunPasses<kFold, T>(c);
      }
      return OkStatus();
    };
    return Dispatch<float, double, int32_t, int64_t, uint32_t, uint64_t, OtherTypes...>(
        c.input(0).dtype(), run);
  }
};

class NormKernel final : public ReduceKernelBase {
 public:
  Status Run(RunContext& c) override {
    return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) {
      RunPasses<Fold::kSumOfSquares, T>(c);
      const MutableArrayRef<T> y(c.output<T>(0), c.output(0).size());
      if constexpr (std::is_same_v<T, float>) {
        Unary(UnaryOp::kSqrt, y.data(), y.data(), std::ssize(y));
      } else {
        for (T& sum : y) sum = std::sqrt(sum);
      }
      // Squares may overflow or vanish where the norm does not.
      const auto is_suspect = [](T norm) {
        using Limits = std::numeric_limits<T>;
        return std::isinf(norm) || norm * norm < Limits::min() / Limits::epsilon();
      };
      MendOutputs<T>(
          c, is_suspect, [](auto x) { return x * x; }, [](auto sum) { return std::sqrt(sum); });
    });
  }
};

constexpr TypeSet kOrderedTypes{kAccumulatedTypes, DType::kI8, DType::kU8, DType::kBool};

void Reduction(OpDeclaration& op) {
  op.INPUT(data, "T").OPTIONAL_INPUT(axes, "i64").OUTPUT(reduced, "T");
  op.ATTR(keepdims, Int, 1).ATTR(noop_with_empty_axes, Int, 0).Infer(InferReduce).ViaFloat();
}

REG_OP(ReduceSum)
    .Doc("The sum over the given axes; by default, over all.")
    .With(Reduction)
    .DATATYPE(T, kAccumulatedTypes)
    .Continuous()
    .Kernel<ReduceKernel<Fold::kSum>>();

REG_OP(ReduceMean)
    .Doc("The mean over the given axes; by default, over all.")
    .With(Reduction)
    .DATATYPE(T, kAccumulatedTypes)
    .Continuous()
    .Kernel<ReduceKernel<Fold::kMean>>();

REG_OP(ReduceL2)
    .Doc("The Euclidean norm over the given axes; by default, over all.")
    .With(Reduction)
    .DATATYPE(T, kFloatTypes)
    .Continuous()
    .Kernel<NormKernel>();

REG_OP(ReduceProd)
    .Doc("The product over the given axes; by default, over all.")
    .With(Reduction)
    .DATATYPE(T, kAccumulatedTypes)
    .Infer(InferProduct)
    .Continuous()
    .Kernel<ReduceKernel<Fold::kProduct>>();

REG_OP(ReduceMax)
    .Doc("The maximum over the given axes; by default, over all.")
    .With(Reduction)
    .DATATYPE(T, kOrderedTypes)
    .Kernel<ReduceKernel<Fold::kMax, int8_t, uint8_t, bool>>();

REG_OP(ReduceMin)
    .Doc("The minimum over the given axes; by default, over all.")
    .With(Reduction)
    .DATATYPE(T, kOrderedTypes)
    .Kernel<ReduceKernel<Fold::kMin, int8_t, uint8_t, bool>>();

}  // namespace
}  // namespace openatc
