// ArgMax, ArgMin and TopK.
#include <algorithm>
#include <bit>
#include <compare>
#include <cstring>

#include "opp/elementwise/map_elements.h"
#include "opp/reduce/axis.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr uint64_t kTopBit = uint64_t{1} << 63;
constexpr uint64_t kHighestKey = ~uint64_t{0};

// A key that sorts as the value does, so that one search serves every type. The zeros are equal,
// and NaN is above everything.
template <typename T>
uint64_t KeyOf(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (IsNaN(value)) return kHighestKey;
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);
    return bits ^ (static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63) | kTopBit);
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kTopBit : 0);
  }
}

Status InferArg(InferContext& c) {
  Shape shape = c.shape(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), shape.rank()));
  shape.Set(axis, 1);
  if (c.shape(0)[axis] == 0 && ProvablyDiffer(shape.NumElements(), 0)) {
    return Invalid("axis {} of {} has no element to choose", axis, c.shape(0))
        .Fix("give the input at least one element along that axis");
  }
  if (!c.attrs().Bool("keepdims")) shape = shape.Slice(0, axis).Append(shape.DropFront(axis + 1));
  return c.SetShape(0, shape);
}

// As in NumPy, a NaN wins both searches.
template <bool kLargest, bool kLast, typename T>
bool Displaces(T value, T best) {
  if (kLargest ? value < best : value > best) [[likely]] {
    return false;
  }
  if (IsNaN(best)) return kLast && IsNaN(value);
  return kLast || value != best;
}

template <bool kLargest, bool kLast, typename T>
void FindExtremes(const T* x, int64_t* y, const AxisSplit& split, Lanes lanes) {
  T best[kMaxLanes];
  std::copy_n(x + lanes.input, lanes.count, best);
  std::fill_n(y + lanes.output, lanes.count, 0);
  for (int64_t i = 1; i < split.count; ++i) {
    const T* row = x + lanes.input + i * split.inner;
    for (int64_t j = 0; j < lanes.count; ++j) {
      if (!Displaces<kLargest, kLast>(row[j], best[j])) continue;
      best[j] = row[j];
      y[lanes.output + j] = i;
    }
  }
}

template <bool kLargest>
Status RunArg(RunContext& c) {
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), x.rank()));
  const AxisSplit split = SplitAround(x.dims(), axis);
  const bool last = c.attrs().Bool("select_last_index");
  int64_t* y = c.output<int64_t>(0);
  return DispatchNumber(x.dtype(), [&]<typename T>(T) {
    const auto find = last ? FindExtremes<kLargest, true, T> : FindExtremes<kLargest, false, T>;
    ForEachLanes(split, c.pool(), [&](Lanes lanes) { find(x.raw<T>(), y, split, lanes); });
  });
}

void ArgExtreme(OpDeclaration& op) {
  op.INPUT(data, "T").OUTPUT(reduced, "i64").DATATYPE(T, kNumberTypes).Infer(InferArg).ViaFloat();
  op.ATTR(axis, Int, 0).ATTR(keepdims, Int, 1).ATTR(select_last_index, Int, 0);
}

REG_OP(ArgMax).Doc("The index of the maximum along an axis.").With(ArgExtreme).Kernel(RunArg<true>);
REG_OP(ArgMin)
    .Doc("The index of the minimum along an axis.")
    .With(ArgExtreme)
    .Kernel(RunArg<false>);

Status InferTopK(InferContext& c) {
  Shape shape = c.shape(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), shape.rank()));
  if (ProvablyDiffer(c.shape(1).NumElements(), 1)) {
    return Invalid("K has shape {}, but must be one number", c.shape(1)).Fix("give it shape [1]");
  }
  const std::optional<DimList> counts = c.ints(1);
  const Dim k = counts && counts->size() == 1 ? counts->front() : Dim::Unknown();
  if (ProvablyAtLeast(-1, k) || ProvablyAtLeast(k, shape[axis] + 1)) {
    return Invalid("cannot take {} elements from axis {} of {}", k, axis, shape)
        .Fix("keep K between 0 and the size of that axis");
  }
  shape.Set(axis, k);
  RETURN_IF_ERROR(c.SetShape(0, shape));
  return c.SetShape(1, shape);
}

// The result is always sorted, which `sorted=0` allows too.
class TopKKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs().Int("axis"), c.shape(0).rank()));
    split_ = SplitAround(c.dims(0), axis);
    k_ = c.output_dims(0)[axis];
    flip_ = c.attrs().Bool("largest") ? kHighestKey : 0;
    capacity_ = std::min(split_.count, 2 * k_ + kBatch);
    c.RequestScratch(c.threads() * capacity_ * sizeof(Candidate));
    return DispatchNumber(c.dtype(0), [&]<typename T>(T) { load_keys_ = LoadKeys<T>; });
  }

  Status Run(RunContext& c) override {
    const int64_t lines = split_.outer * split_.inner;
    const int64_t share = std::max<int64_t>(1, kElementsPerTask / split_.count);
    c.pool().Run((lines + share - 1) / share, [&](int64_t task, int worker) {
      for (int64_t line = task * share; line < std::min(lines, (task + 1) * share); ++line) {
        RunLine(c, line, c.scratch<Candidate>() + worker * capacity_);
      }
    });
    return OkStatus();
  }

 private:
  static constexpr int64_t kBatch = 256;
  static constexpr int64_t kElementsPerTask = 8192;

  // The lowest comes first in the result.
  struct Candidate {
    uint64_t key;
    int64_t index;
    auto operator<=>(const Candidate&) const = default;
  };

  template <typename T>
  static void LoadKeys(const void* x, int64_t stride, int64_t count, uint64_t* keys) {
    for (int64_t i = 0; i < count; ++i) keys[i] = KeyOf(static_cast<const T*>(x)[i * stride]);
  }

  // Leaves the best k_, sorted. Once that many are known, most elements fail one comparison.
  void Select(const std::byte* line, int64_t element_size, Candidate* candidates) const {
    int64_t held = 0;
    uint64_t bar = kHighestKey;
    for (int64_t first = 0; first < split_.count; first += kBatch) {
      const int64_t count = std::min(kBatch, split_.count - first);
      if (held + count > capacity_) {
        std::nth_element(candidates, candidates + k_ - 1, candidates + held);
        held = k_;
        bar = candidates[k_ - 1].key;
      }
      uint64_t keys[kBatch];
      load_keys_(line + first * split_.inner * element_size, split_.inner, count, keys);
      for (int64_t i = 0; i < count; ++i) {
        if ((keys[i] ^ flip_) <= bar) candidates[held++] = {keys[i] ^ flip_, first + i};
      }
    }
    std::nth_element(candidates, candidates + k_ - 1, candidates + held);
    std::sort(candidates, candidates + k_);
  }

  void RunLine(RunContext& c, int64_t line, Candidate* candidates) const {
    const auto size = static_cast<int64_t>(SizeOf(c.input(0).dtype()));
    const int64_t outer = line / split_.inner;
    const int64_t lane = line % split_.inner;
    const std::byte* x = c.input(0).raw() + (outer * split_.count * split_.inner + lane) * size;
    Select(x, size, candidates);
    std::byte* values = c.output(0).raw();
    int64_t* indices = c.output<int64_t>(1);
    for (int64_t place = 0; place < k_; ++place) {
      const int64_t to = (outer * k_ + place) * split_.inner + lane;
      std::memcpy(values + to * size, x + candidates[place].index * split_.inner * size, size);
      if (indices != nullptr) indices[to] = candidates[place].index;
    }
  }

  AxisSplit split_;
  int64_t k_ = 0;
  int64_t capacity_ = 0;
  uint64_t flip_ = 0;
  void (*load_keys_)(const void*, int64_t, int64_t, uint64_t*) = nullptr;
};

REG_OP(TopK)
    .Doc("The k largest or smallest elements along an axis, and their indices.")
    .INPUT(x, "T")
    .INPUT(k, "i64")
    .OUTPUT(values, "T")
    .OPTIONAL_OUTPUT(indices, "i64")
    .ATTR(axis, Int, -1)
    .ATTR(largest, Int, 1)
    .ATTR(sorted, Int, 1)
    .DATATYPE(T, kNumberTypes)
    .Infer(InferTopK)
    .ViaFloat()
    .Kernel<TopKKernel>();

}  // namespace
}  // namespace openatc
