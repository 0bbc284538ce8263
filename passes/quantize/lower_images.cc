// The work on bytes that waits for the layout: averages, and the ends of the integer part.
#include <numeric>

#include "opp/quantize/level_attrs.h"
#include "passes/movement/sources.h"
#include "passes/quantize/byte_tensors.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

// The spatial axes of a channels-last image.
Dims InnerAxes(int rank) {
  Dims axes(rank - 2);
  std::iota(axes.begin(), axes.end(), 1);
  return axes;
}

bool IsGlobalAverage(const Node& node) {
  if (!node.Is("ReduceMean") || node.input(1) == nullptr) return false;
  const int rank = node.input(0)->shape().rank();
  if (rank < 3 || node.input(1)->constant() == nullptr) return false;
  Result<Dims> axes = NormalizeAxes(node.input(1)->constant()->ToInts(), rank);
  if (!axes.ok()) return false;
  llvm::sort(*axes);
  return *axes == InnerAxes(rank);
}

Match LowerAverage(Node& quantize, Rewriter& rw) {
  const std::optional<Quantized> y = Quantized::By(quantize);
  const Node* pool = y ? y->real->producer() : nullptr;
  const bool has_window =
      pool != nullptr && pool->Is("AveragePool") && pool->attrs.Bool("channels_last");
  if (pool == nullptr || !(has_window || IsGlobalAverage(*pool))) {
    return rw.Skip("the input is no channels-last average");
  }
  if (!y->real->HasOneUse()) return rw.Skip("the float result is shared");
  const std::optional<Dequantized> x = Dequantized::Of(pool->input(0));
  if (!x) return rw.Skip("the image is not dequantised by a single constant scale");
  Attributes attrs = has_window ? pool->attrs : Attributes();
  attrs.Erase("channels_last");
  SetInputLevels(attrs, "x", x->levels);
  SetOutputLevels(attrs, y->levels);
  rw.SetPlace(pool->name, pool->origin, &quantize);
  Value* result = rw.Op("QuantizedAveragePool", {x->Unsigned(rw)}, attrs);
  if (has_window || pool->attrs.Bool("keepdims")) return rw.Replace(quantize, result);
  return rw.Replace(quantize,
                    rw.Op("Squeeze", {result, rw.Ints(InnerAxes(x->bytes->shape().rank()))}));
}

Match QuantizeWhileTransposing(Node& transpose, Rewriter& rw) {
  const Node* quantize = transpose.input(0)->ProducerIf("QuantizeLinear");
  const auto x = quantize != nullptr ? Quantized::By(*quantize) : std::nullopt;
  if (!x) return rw.Skip("the input is not quantised by a single constant scale");
  if (!quantize->output()->HasOneUse()) return rw.Skip("the bytes are shared");
  const int rank = x->real->shape().rank();
  Dims to_last(std::max(rank, 3));
  std::iota(to_last.begin(), to_last.end(), 1);
  to_last.front() = 0;
  to_last.back() = 1;
  if (PermutationOf(transpose) != to_last) return rw.Skip("it does not move the channels last");
  Attributes attrs;
  SetOutputLevels(attrs, x->levels);
  rw.SetPlace(quantize->name, quantize->origin, &transpose);
  return rw.Replace(transpose, rw.Op("QuantizeImage", {x->real}, attrs));
}

// Undoes "move-quantization" where no integer operator came of it.
Match RestoreSign(Node& flip, Rewriter& rw) {
  const Node* quantize = IsSignFlip(&flip) ? flip.input(0)->ProducerIf("QuantizeLinear") : nullptr;
  const auto levels = quantize != nullptr ? QuantizationOf(*quantize) : std::nullopt;
  if (!levels) return rw.Skip("this changes the sign of no QuantizeLinear");
  if (!quantize->output()->HasOneUse()) return rw.Skip("the bytes are shared");
  return rw.Replace(flip, AddQuantize(rw, quantize->input(0), *levels, flip.output()->dtype()));
}

const PassRegistration kPass("lower-quantized-images", Patterns({
                                                           {"QuantizeLinear", LowerAverage},
                                                           {"Transpose", QuantizeWhileTransposing},
                                                           {"MapBytes", RestoreSign},
                                                       }));

}  // namespace
}  // namespace openatc
