// Writing at positions that a tensor gives. Updates apply in order, so the last of several to one
// position wins.
#include <algorithm>
#include <complex>
#include <cstring>
#include <numeric>
#include <utility>

#include "graph/data/scalar.h"
#include "opp/index/lookup.h"
#include "opp/movement/strided_copy.h"
#include "opp/shape/rules.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin, kMean };

Result<Reduction> ReductionOf(const Attributes& attrs, DType dtype) {
  ASSIGN_OR_RETURN(
      const Reduction reduction,
      Choice<Reduction>(attrs, "reduction", {"none", "add", "mul", "max", "min", "mean"}));
  const bool is_arithmetic = reduction == Reduction::kAdd || reduction == Reduction::kMul;
  const TypeSet reals = reduction == Reduction::kMean ? kNumberTypes : kRealTypes;
  if (reduction == Reduction::kNone || reals.Has(dtype) ||
      (is_arithmetic && kComplexTypes.Has(dtype))) {
    return reduction;
  }
  return Invalid("the reduction {} has no meaning for {}", attrs.String("reduction"), dtype);
}

// Integers wrap, and NaN spreads.
template <typename T>
T Reduce(Reduction reduction, T a, T b) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if constexpr (std::is_arithmetic_v<T>) {
    if (reduction == Reduction::kMax) return a >= b || std::isnan(a) ? a : b;
    if (reduction == Reduction::kMin) return a <= b || std::isnan(a) ? a : b;
  }
  const auto left = static_cast<Wide>(a);
  const auto right = static_cast<Wide>(b);
  return static_cast<T>(reduction == Reduction::kAdd ? left + right : left * right);
}

// The mean of element `to` of `y` and of the elements `from + offset` of `updates`. No sum
// overflows, and integers round down.
void StoreMean(const Tensor& updates, DimsRef from, int64_t offset, Tensor& y, int64_t to) {
  const int64_t count = std::ssize(from) + 1;
  if (kFloatTypes.Has(y.dtype())) {
    long double sum = y.DoubleAt(to);
    for (const int64_t first : from) sum += updates.DoubleAt(first + offset);
    return WriteDouble(y.dtype(), y.raw(), to, static_cast<double>(sum / count));
  }
  const auto widen = [&](int64_t bits) -> __int128 {
    if (y.dtype() == DType::kU64) return static_cast<uint64_t>(bits);
    return bits;
  };
  __int128 sum = widen(y.IntAt(to));
  for (const int64_t first : from) sum += widen(updates.IntAt(first + offset));
  WriteInt(y.dtype(), y.raw(), to, static_cast<int64_t>((sum / count) - (sum % count < 0 ? 1 : 0)));
}

// `order` has room for an entry for each position.
void ScatterMeans(const Tensor& updates, DimsRef positions, int64_t* order, Tensor& y) {
  const int64_t count = std::ssize(positions);
  const int64_t block = updates.size() / count;
  std::iota(order, order + count, 0);
  std::sort(order, order + count, [&](int64_t a, int64_t b) {
    return std::pair(positions[a], a) < std::pair(positions[b], b);
  });
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    const int64_t position = positions[order[begin]];
    while (end < count && positions[order[end]] == position) order[end++] *= block;
    for (int64_t k = 0; k < block; ++k) {
      StoreMean(updates, {order + begin, order + end}, k, y, (position * block) + k);
    }
  }
}

// Combines block i of `updates` with block positions[i] of `y`.
Status ScatterBlocks(const Tensor& updates, DimsRef positions, Reduction reduction, Tensor& y) {
  const int64_t block = updates.size() / static_cast<int64_t>(positions.size());
  const DType dtype = y.dtype();
  if (reduction == Reduction::kNone) {
    const size_t bytes = block * SizeOf(dtype);
    for (size_t i = 0; i < positions.size(); ++i) {
      std::memcpy(y.raw() + (positions[i] * bytes), updates.raw() + (i * bytes), bytes);
    }
    return OkStatus();
  }
  const auto for_each_pair = [&](const auto& combine) {
    int64_t from = 0;
    for (const int64_t position : positions) {
      for (int64_t k = 0; k < block; ++k) combine((position * block) + k, from++);
    }
    return OkStatus();
  };
  const auto reduce_as = [&]<typename T>(T) {
    return for_each_pair([&, out = y.raw<T>(), in = updates.raw<T>()](int64_t to, int64_t from) {
      out[to] = Reduce(reduction, out[to], in[from]);
    });
  };
  if (dtype == DType::kC64) return reduce_as(std::complex<float>());
  if (dtype == DType::kC128) return reduce_as(std::complex<double>());
  if (TypeSet{DType::kF32, kIndexTypes, DType::kU64}.Has(dtype)) {
    return Dispatch<float, int32_t, int64_t, uint64_t>(dtype, reduce_as);
  }
  if (kIntegerTypes.Has(dtype)) {
    return for_each_pair([&](int64_t to, int64_t from) {
      WriteInt(dtype, y.raw(), to, Reduce(reduction, y.IntAt(to), updates.IntAt(from)));
    });
  }
  return for_each_pair([&](int64_t to, int64_t from) {
    WriteDouble(dtype, y.raw(), to, Reduce(reduction, y.DoubleAt(to), updates.DoubleAt(from)));
  });
}

template <bool kByTuples>
class ScatterKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(reduction_, ReductionOf(c.attrs(), c.dtype(0)));
    if (!kByTuples) {
      ASSIGN_OR_RETURN(axis_, AxisOf(c));
    }
    count_ = c.shape(1).DropBack(kByTuples ? 1 : 0).NumElements().value();
    c.RequestScratch((reduction_ == Reduction::kMean ? 2 : 1) * count_ * sizeof(int64_t));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    CopyTensor(c.input(0), c.output(0), c.pool());
    if (count_ == 0) return OkStatus();
    auto* positions = c.scratch<int64_t>();
    const auto resolve = kByTuples ? ResolveTuples : ResolveElements;
    RETURN_IF_ERROR(resolve(c.input(1), c.input(0).dims(), axis_, positions));
    if (reduction_ == Reduction::kMean) {
      ScatterMeans(c.input(2), {positions, count_}, positions + count_, c.output(0));
      return OkStatus();
    }
    return ScatterBlocks(c.input(2), {positions, count_}, reduction_, c.output(0));
  }

 private:
  Reduction reduction_ = Reduction::kNone;
  int axis_ = 0;
  size_t count_ = 0;
};

void ScatterPorts(OpDeclaration& op) {
  op.INPUT(data, "T")
      .INPUT(indices, "Tind")
      .INPUT(updates, "T")
      .OUTPUT(output, "T")
      .ATTR(reduction, String, "none")
      .InPlace({0})
      .DATATYPE(T, kAllTypes)
      .DATATYPE(Tind, kIndexTypes);
}

Status InferScatter(InferContext& c, const Result<Shape>& selected) {
  RETURN_IF_ERROR(selected.status());
  RETURN_IF_ERROR(ReductionOf(c.attrs(), c.dtype(0)).status());
  if (ProvablyDiffer(*selected, c.shape(2))) {
    return Invalid("indices {} into {} need updates of shape {}, not {}", c.shape(1), c.shape(0),
                   *selected, c.shape(2));
  }
  return SameShape(c);
}

REG_OP(ScatterElements)
    .Doc("A copy with single elements replaced or combined, by indices along an axis.")
    .With(ScatterPorts)
    .ATTR(axis, Int, 0)
    .Infer([](InferContext& c) { return InferScatter(c, SelectedElements(c)); })
    .Kernel<ScatterKernel<false>>();

REG_OP(ScatterND)
    .Doc("A copy with slices replaced or combined, by tuples of indices.")
    .With(ScatterPorts)
    .Infer([](InferContext& c) { return InferScatter(c, SelectedBlocks(c, 0)); })
    .Kernel<ScatterKernel<true>>();

Status InferTensorScatter(InferContext& c) {
  RETURN_IF_ERROR(ChoiceIndex(c.attrs(), "mode", {"linear", "circular"}).status());
  const Shape& cache = c.shape(0);
  const Shape& update = c.shape(1);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c));
  if (axis == 0) return Invalid("the sequence axis cannot be the batch axis");
  if (ProvablyDiffer(update, ReplaceAxis(cache, axis, {update[axis]})) ||
      ProvablyAtLeast(update[axis], cache[axis] + 1)) {
    return Invalid("the update {} does not fit into the cache {} along axis {}", update, cache,
                   axis);
  }
  if (c.has_input(2) && ProvablyDiffer(c.shape(2), Shape{cache[0]})) {
    return Invalid("write_indices {} must have an entry for each of {} batches", c.shape(2),
                   cache[0]);
  }
  return SameShape(c);
}

Status RunTensorScatter(RunContext& c) {
  Tensor& cache = c.output(0);
  const Tensor& update = c.input(1);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), cache.rank()));
  const auto [outer, capacity, bytes] = BlockLayout::Around(cache.dtype(), cache.dims(), axis);
  const int64_t length = update.dim(axis);
  const bool is_circular = c.attrs().String("mode") == "circular";
  CopyTensor(c.input(0), cache, c.pool());
  for (int64_t row = 0; row < outer; ++row) {
    int64_t start = c.has_input(2) ? c.input<int64_t>(2)[row / (outer / cache.dim(0))] : 0;
    if (is_circular) {
      start = (start % capacity + capacity) % capacity;
    } else if (start < 0 || start > capacity - length) {
      return Invalid("write index {} is out of range [0, {}] for {} steps in a cache of {}", start,
                     capacity - length, length, capacity)
          .Fix("use a longer cache, or the mode circular");
    }
    const int64_t head = std::min(length, capacity - start);
    const std::byte* from = update.raw() + (row * length * bytes);
    std::byte* to = cache.raw() + (row * capacity * bytes);
    std::memcpy(to + (start * bytes), from, head * bytes);
    std::memcpy(to, from + (head * bytes), (length - head) * bytes);
  }
  return OkStatus();
}

REG_OP(TensorScatter)
    .Doc("A copy of a cache with an update written at each sample's position.")
    .INPUT(past_cache, "T")
    .INPUT(update, "T")
    .OPTIONAL_INPUT(write_indices, "i64")
    .OUTPUT(present_cache, "T")
    .ATTR(axis, Int, -2)
    .ATTR(mode, String, "linear")
    .DATATYPE(T, kAllTypes)
    .InPlace({0})
    .Infer(InferTensorScatter)
    .MovesData()
    .Kernel(RunTensorScatter);

Status InferOneHot(InferContext& c) {
  RETURN_IF_ERROR(ExpectOneElement(c, 1, "depth"));
  if (ProvablyDiffer(c.shape(2).NumElements(), 2)) {
    return Invalid("values must be [off, on], but has shape {}", c.shape(2));
  }
  const Shape& indices = c.shape(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), indices.rank() + 1));
  const auto depth = c.ints(1);
  return c.SetShape(0, indices.Slice(0, axis)
                           .Append({depth ? depth->front() : Dim::Unknown()})
                           .Append(indices.DropFront(axis)));
}

// An index that is out of range turns nothing on.
Status RunOneHot(RunContext& c) {
  const Tensor& indices = c.input(0);
  const std::byte* off = c.input(2).raw();
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), y.rank()));
  const int64_t depth = y.dim(axis);
  const int64_t inner = Product(y.dims().drop_front(axis + 1));
  const size_t bytes = SizeOf(y.dtype());
  const int64_t lowest = kUnsignedTypes.Has(indices.dtype()) ? 0 : -depth;
  FillTensor(off, y, c.pool());
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices.IntAt(i);
    if (index < lowest || index >= depth) continue;
    const int64_t position = ((i / inner * depth + (index + depth) % depth) * inner) + (i % inner);
    std::memcpy(y.raw() + (position * bytes), off + bytes, bytes);
  }
  return OkStatus();
}

REG_OP(OneHot)
    .Doc("Adds an axis that has the on value at each index, and the off value elsewhere.")
    .INPUT(indices, "T1")
    .INPUT(depth, "T2")
    .INPUT(values, "T3")
    .OUTPUT(output, "T3")
    .ATTR(axis, Int, -1)
    .DATATYPE(T1, kNumberTypes)
    .DATATYPE(T2, kNumberTypes)
    .DATATYPE(T3, kAllTypes)
    .Infer(InferOneHot)
    .Kernel(RunOneHot);

}  // namespace
}  // namespace openatc
