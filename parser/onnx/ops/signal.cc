// Fourier transforms, windows and filter banks.
#include <numbers>

#include "parser/onnx/importer.h"

namespace openatc {
namespace {

Status DftWithAxisAttribute(ImportContext& c) {
  Value* axis = c.Int(c.TakeInt("axis", 1));
  return c.Emit("DFT", {c.input(0), c.optional_input(1), axis});
}

Value* AsI64Scalar(ImportContext& c, Value* value) {
  return c.Op("Reshape", {c.Cast(value, DType::kI64), c.Ints({})});
}

// Gathers overlapping frames, weighs them, and transforms each.
Status Stft(ImportContext& c) {
  Value* signal = c.input(0);
  Value* window = c.optional_input(2);
  Value* total = c.Op("Gather", {c.Op("Shape", {signal}), c.Int(1)});
  Value* length = window != nullptr ? c.Op("Size", {window}) : total;
  if (c.optional_input(3) != nullptr) length = AsI64Scalar(c, c.input(3));
  Value* starts_end = c.Op("Add", {c.Op("Sub", {total, length}), c.Int(1)});
  Value* starts = c.Op("Range", {c.Int(0), starts_end, AsI64Scalar(c, c.input(1))});
  Value* positions = c.Op("Add", {c.Op("Unsqueeze", {starts, c.Ints({1})}),
                                  c.Op("Range", {c.Int(0), length, c.Int(1)})});
  // torch writes a real signal without its last axis.
  if (signal->shape().rank() == 2) signal = c.Op("Unsqueeze", {signal, c.Ints({2})});
  Value* frames = c.Op("Gather", {signal, positions}, {{"axis", 1}});
  if (window != nullptr) frames = c.Op("Mul", {frames, c.Op("Unsqueeze", {window, c.Ints({1})})});
  c.attrs.Set("onesided", c.TakeInt("onesided", 1));
  return c.Emit("DFT", {frames});
}

// a0 - a1 cos(2 pi n / N) + a2 cos(4 pi n / N)
Status CosineWindow(ImportContext& c, double a0, double a1, double a2) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(c.TakeInt("output_datatype", 1)));
  const auto number = [&](double value) { return c.Scalar(DType::kF64, value); };
  Value* size = c.Cast(AsI64Scalar(c, c.input(0)), DType::kF64);
  Value* period = c.TakeInt("periodic", 1) != 0 ? size : c.Op("Sub", {size, number(1)});
  Value* turns = c.Op("Div", {c.Op("Range", {number(0), size, number(1)}), period});
  const auto harmonic = [&](int order, double weight) {
    return c.Op("Mul", {c.Op("Cos", {c.Op("Mul", {turns, number(2 * order * std::numbers::pi)})}),
                        number(weight)});
  };
  // In this order, Blackman's ends are exactly 0 and its peak is exactly 1.
  Value* even = a2 != 0 ? c.Op("Add", {number(a0), harmonic(2, a2)}) : number(a0);
  Value* window = c.Op("Sub", {even, harmonic(1, a1)});
  return c.Return(c.Cast(window, dtype));
}

Status HammingWithCoefficients(ImportContext& c) {
  const float alpha = c.TakeFloat("alpha", 0.54F);
  return CosineWindow(c, alpha, c.TakeFloat("beta", 0.46F), 0);
}

constexpr std::string_view kWindowSignature = "(size:T1 -> output:T2) output_datatype=1 periodic=1";

const OnnxImporters kRows({
    {"DFT", 17, DftWithAxisAttribute},
    {"DFT", 20, Direct},
    {"STFT", 17, Stft,
     "(signal:T1 frame_step:T2 window:T1? frame_length:T2? -> output:T1) onesided=1",
     "The Fourier transform of each overlapping frame of a signal."},
    {"HannWindow", 17, [](ImportContext& c) { return CosineWindow(c, 0.5, 0.5, 0); },
     kWindowSignature, "A Hann window of the given size."},
    {"HammingWindow", 17,
     [](ImportContext& c) { return CosineWindow(c, 25.0 / 46, 21.0 / 46, 0); }},
    {"HammingWindow", 29, HammingWithCoefficients,
     "(size:T1 -> output:T2) alpha=0.54 beta=0.46 output_datatype=1 periodic=1",
     "A Hamming window of the given size."},
    {"BlackmanWindow", 17, [](ImportContext& c) { return CosineWindow(c, 0.42, 0.5, 0.08); },
     kWindowSignature, "A Blackman window of the given size."},
    {"MelWeightMatrix", 17, Direct},
});

}  // namespace
}  // namespace openatc
