#include "atc/calibrate/batches.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <utility>

#include "base/quote.h"
#include "feeds/conversion.h"
#include "runtime/input_check.h"

namespace openatc {
namespace {

// Small samples share a run up to this many elements. More would only take more memory.
constexpr int64_t kRunElements = 1024;
// The largest batch that a single sample is repeated to fill.
constexpr int64_t kMaxRepeats = 1024;

// `first` is the tensor's place in its file.
Status CheckFinite(const Tensor& tensor, int64_t first) {
  if (!kFloatTypes.Has(tensor.dtype())) return OkStatus();
  const bool is_single = tensor.dtype() == DType::kF32;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = is_single ? tensor.raw<float>()[i] : tensor.DoubleAt(i);
    if (std::isfinite(value)) continue;
    return Invalid("element {} is not finite: as {} it is {}", first + i, tensor.dtype(), value)
        .Fix("remove the file, or correct what made it");
  }
  return OkStatus();
}

bool HasRows(const Datum& array) { return array.is_tensor() && array.tensor().rank() > 0; }

// Otherwise the rows may depend on each other, as points, nodes or steps in time do.
bool LooksBatched(const Graph& graph) {
  const auto has_samples = [](const Value* input) {
    return input->shape().rank() == 0 || input->shape().rank() > 1;
  };
  const auto follows = [](const Value* output) {
    return output->shape().rank() != 0 && !output->shape()[0].is_constant();
  };
  return llvm::all_of(graph.inputs(), has_samples) && llvm::all_of(graph.outputs(), follows);
}

}  // namespace

Result<Batches> Batches::Cut(std::vector<Datum> arrays, const Program& program) {
  Batches batches(program);
  std::set<int64_t> row_counts;
  bool has_elements = false;
  bool is_stack = true;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Tensor& array = arrays[i].tensor();
    has_elements |= array.defined() ? array.size() > 0 : !arrays[i].is_none();
    is_stack &= array.defined() && array.rank() == program.graph->inputs()[i]->shape().rank() + 1;
  }
  if (!has_elements) return Invalid("the data is empty").Fix("remove the file, or fill it");
  batches.arrays_ = std::move(arrays);
  const Status as_given = batches.CheckFit();

  for (size_t i = 0; i < batches.arrays_.size(); ++i) {
    Tensor& array = batches.arrays_[i].tensor();
    if (array.defined() && array.rank() + 1 == program.graph->inputs()[i]->shape().rank()) {
      array = array.Reshaped(Shape{1}.Append(Shape(array.dims())).ToDims());
    }
    if (HasRows(batches.arrays_[i])) row_counts.insert(array.dim(0));
  }
  if (row_counts.size() == 1 && *row_counts.begin() > 0) {
    Batches cut = batches;
    cut.is_cut_ = true;
    cut.drops_axis_ = is_stack;
    cut.rows_ = *row_counts.begin();
    if (is_stack ? cut.CheckFit().ok() : cut.FindStep()) return cut;
  }
  if (batches.CheckFit().ok()) return batches;
  return Invalid("{}", as_given.cause())
      .At(as_given.place())
      .Fix("save one sample as the model takes it, or several along the first axis");
}

// Tries the batch sizes, the most convenient first, since bounds and gears may allow only a few.
bool Batches::FindStep() {
  int64_t row_elements = 1;
  bool has_batch_axis = false;
  for (const Datum& array : arrays_) {
    if (!HasRows(array)) continue;
    row_elements = std::max(row_elements, array.tensor().size() / rows_);
    has_batch_axis |= array.tensor().rank() > 1;
  }
  const auto fits = [this](int64_t step) {
    step_ = step;
    return (rows_ == 1 || rows_ % step == 0) && CheckFit().ok();
  };
  if (!LooksBatched(*program_->graph) && fits(rows_)) return true;
  if (!has_batch_axis) return false;
  const int64_t preferred = std::clamp<int64_t>(kRunElements / row_elements, 1, rows_);
  for (int64_t step = preferred; step >= 1; --step) {
    if (fits(step)) return true;
  }
  for (int64_t step = preferred + 1; step <= (rows_ == 1 ? kMaxRepeats : rows_); ++step) {
    if (fits(step)) return true;
  }
  return false;
}

Dims Batches::RunDims(const Tensor& array) const {
  Dims dims(array.dims().begin(), array.dims().end());
  if (drops_axis_) {
    dims.erase(dims.begin());
  } else if (is_cut_ && !dims.empty()) {
    dims[0] = step_;
  }
  return dims;
}

Status Batches::CheckFit() const {
  std::vector<Datum> outlines = arrays_;
  for (size_t i = 0; i < outlines.size(); ++i) {
    Tensor& array = outlines[i].tensor();
    if (!array.defined()) continue;
    const DType wanted = program_->graph->inputs()[i]->dtype();
    array = Tensor::View(Converts(array.dtype(), wanted) ? wanted : array.dtype(), RunDims(array),
                         array.raw());
  }
  return CheckInputs(*program_, outlines);
}

Result<std::vector<Datum>> Batches::Take(int64_t index) const {
  std::vector<Datum> inputs = arrays_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_tensor()) continue;
    const Tensor& array = arrays_[i].tensor();
    const Value& input = *program_->graph->inputs()[i];
    ASSIGN_OR_RETURN(Tensor part, Tensor::Allocate(array.dtype(), RunDims(array)));
    const bool is_cut = is_cut_ && array.rank() > 0;
    const int64_t rows = is_cut ? rows_ : 1;
    const int64_t step = is_cut ? step_ : 1;
    const size_t row_bytes = array.bytes() / rows;
    for (int64_t row = 0; row < step; ++row) {
      std::memcpy(part.raw() + (row * row_bytes),
                  array.raw() + (((index * step) + row) % rows * row_bytes), row_bytes);
    }
    const Result<Tensor> converted = ConvertArray(part, input.dtype());
    const int64_t first = index * step % rows * (array.size() / rows);
    RETURN_IF_ERROR((converted.ok() ? CheckFinite(*converted, first) : converted.status())
                        .At("input " + Quote(input.name)));
    inputs[i] = *converted;
  }
  return inputs;
}

}  // namespace openatc
