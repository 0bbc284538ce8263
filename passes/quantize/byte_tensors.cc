#include "passes/quantize/byte_tensors.h"

#include <algorithm>
#include <limits>

#include "passes/activation_match.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

// Within these, products and ratios of three scales are normal floats.
constexpr double kLeastScale = 0x1p-40;
constexpr double kGreatestScale = 0x1p40;

Tensor FlipTable(DType to) {
  uint8_t table[kHighestLevel + 1];
  for (int i = 0; i <= kHighestLevel; ++i) table[i] = i ^ kSignBit;
  return Tensor::Copy(to, {kHighestLevel + 1}, table);
}

DType OtherSign(DType dtype) { return dtype == DType::kU8 ? DType::kI8 : DType::kU8; }

}  // namespace

bool IsBytes(DType dtype) { return dtype == DType::kU8 || dtype == DType::kI8; }

Node* DequantizerOfConstants(const Value* value) {
  Node* node = value != nullptr ? value->ProducerIf("DequantizeLinear") : nullptr;
  const auto is_known = [](const Value* v) { return v == nullptr || v->constant() != nullptr; };
  return node != nullptr && llvm::all_of(node->inputs(), is_known) ? node : nullptr;
}

std::optional<Quantization> QuantizationOf(const Node& node) {
  const bool quantizes = node.Is("QuantizeLinear");
  if (!quantizes && !node.Is("DequantizeLinear")) return std::nullopt;
  const DType real = (quantizes ? node.input(0) : node.output())->dtype();
  const DType bytes = (quantizes ? node.output() : node.input(0))->dtype();
  if (real != DType::kF32 || node.input(1)->dtype() != DType::kF32 || !IsBytes(bytes)) {
    return std::nullopt;
  }
  const int64_t precision = quantizes ? node.attrs.Int("precision") : 0;
  if (precision != 0 && precision != static_cast<int64_t>(DType::kF32)) return std::nullopt;
  const double scale = ScalarConstant(node.input(1)).value_or(0);
  const auto zero_point = node.input(2) != nullptr ? ScalarConstant(node.input(2)) : 0;
  const bool is_usual = scale >= kLeastScale && scale <= kGreatestScale;
  if (!is_usual || !zero_point) return std::nullopt;
  return Quantization{
      .scale = static_cast<float>(scale),
      .zero_point = static_cast<int32_t>(*zero_point) + (bytes == DType::kI8 ? kSignBit : 0)};
}

std::optional<Dequantized> Dequantized::Of(const Value* value) {
  const Node* node = value->ProducerIf("DequantizeLinear");
  const auto levels = node != nullptr ? QuantizationOf(*node) : std::nullopt;
  if (!levels) return std::nullopt;
  return Dequantized{node->input(0), *levels};
}

Value* Dequantized::Unsigned(Builder& b) const {
  return bytes->dtype() == DType::kU8 ? bytes : FlipSign(b, bytes);
}

std::optional<Quantized> Quantized::By(const Node& quantize) {
  const std::optional<Quantization> levels = QuantizationOf(quantize);
  if (!levels || quantize.output()->dtype() != DType::kU8) return std::nullopt;
  Quantized result{quantize.input(0), *levels};
  while (result.real->HasOneUse() && result.real->producer() != nullptr) {
    const Node& node = *result.real->producer();
    const std::optional<Bounds> bounds = Bounds::Of(node);
    if (!bounds) break;
    const Quantization outer = result.levels;
    result.levels.low = LevelOf(bounds->low, outer);
    result.levels.high = LevelOf(bounds->high, outer);
    result.real = node.input(0);
  }
  return result;
}

std::optional<Bounds> Bounds::Of(const Node& node) {
  const Activation activation = ActivationOf(node).value_or(Activation());
  if (activation.kind == Activation::Kind::kRelu) {
    return Bounds{0, std::numeric_limits<float>::infinity()};
  }
  if (activation.kind != Activation::Kind::kClip) return std::nullopt;
  return Bounds{std::min(activation.alpha, activation.beta), activation.beta};
}

int32_t LevelOf(float real, const Quantization& levels) {
  uint8_t level = 0;
  QuantizeBytes(&real, levels, /*is_signed=*/false, &level, 1);
  return level;
}

bool IsSignFlip(const Node* node) {
  return node != nullptr && node->Is("MapBytes") &&
         node->attrs.Get("table").AsTensor().SameAs(FlipTable(OtherSign(node->input(0)->dtype())));
}

Value* FlipSign(Builder& b, Value* bytes) {
  if (IsSignFlip(bytes->producer())) return bytes->producer()->input(0);
  return b.Op("MapBytes", {bytes}, {{"table", FlipTable(OtherSign(bytes->dtype()))}});
}

Value* AddDequantize(Builder& b, Value* unsigned_bytes, const Quantization& levels) {
  return b.Op("DequantizeLinear", {unsigned_bytes, b.Scalar(DType::kF32, levels.scale),
                                   b.Scalar(DType::kU8, levels.zero_point)});
}

Value* AddQuantize(Builder& b, Value* real, const Quantization& levels, DType dtype) {
  const int32_t zero_point = levels.zero_point - (dtype == DType::kI8 ? kSignBit : 0);
  return b.Op("QuantizeLinear",
              {real, b.Scalar(DType::kF32, levels.scale), b.Scalar(dtype, zero_point)});
}

}  // namespace openatc
