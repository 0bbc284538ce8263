#include <algorithm>
#include <cmath>

#include "graph/data/scalar.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status InferMelType(InferContext& c) {
  ASSIGN_OR_RETURN(c.output(0).dtype, DTypeNumbered(c.attrs().Int("output_datatype")));
  return kNumberTypes.Has(c.output(0).dtype) ? OkStatus() : NoKernelFor(c.output(0).dtype);
}

Status InferMel(InferContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (ProvablyDiffer(c.shape(i).NumElements(), 1)) {
      return Invalid("input {} is {}", i, c.type(i)).Fix("give it as a scalar");
    }
  }
  const auto value = [&](int index) { return c.ints(index).value_or(DimList{Dim::Unknown()})[0]; };
  return c.SetShape(0, {FloorDiv(value(1), 2) + 1, value(0)});
}

// One triangle for each band, between the spectrum bins of evenly spaced mel frequencies.
Status RunMel(RunContext& c) {
  Tensor& weights = c.output(0);
  const int64_t bins = weights.dim(0);
  const int64_t bands = weights.dim(1);
  const auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double lowest = to_mel(c.input(3).DoubleAt(0));
  const double step = (to_mel(c.input(4).DoubleAt(0)) - lowest) / static_cast<double>(bands + 2);
  const auto bin_of = [&](int64_t point) {
    const double hertz =
        700 * (std::pow(10, (lowest + static_cast<double>(point) * step) / 2595) - 1);
    return std::floor((c.input(1).DoubleAt(0) + 1) * hertz / c.input(2).DoubleAt(0));
  };
  if (!(step >= 0 && bin_of(0) >= 0 && bin_of(bands + 1) <= static_cast<double>(bins))) {
    return Invalid("the edges {} and {} Hz are not within the spectrum", c.input(3).DoubleAt(0),
                   c.input(4).DoubleAt(0))
        .Fix("give rising edges between 0 and half the sample rate");
  }
  for (int64_t band = 0; band < bands; ++band) {
    const double left = bin_of(band);
    const double peak = bin_of(band + 1);
    const double right = bin_of(band + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto at = static_cast<double>(bin);
      double weight = at == peak ? 1 : 0;
      if (at > left && at < peak) weight = (at - left) / (peak - left);
      if (at > peak && at < right) weight = (right - at) / (right - peak);
      WriteDouble(weights.dtype(), weights.raw(), bin * bands + band, weight);
    }
  }
  return OkStatus();
}

REG_OP(MelWeightMatrix)
    .Doc("The matrix that maps a spectrum's bins to mel bands.")
    .INPUT(num_mel_bins, "I")
    .INPUT(dft_length, "I")
    .INPUT(sample_rate, "I")
    .INPUT(lower_edge_hertz, "F")
    .INPUT(upper_edge_hertz, "F")
    .OUTPUT(output, "")
    .ATTR(output_datatype, Int, DType::kF32)
    .DATATYPE(I, kIndexTypes)
    .DATATYPE(F, kFloatTypes)
    .InferType(InferMelType)
    .Infer(InferMel)
    .Kernel(RunMel);

}  // namespace
}  // namespace openatc
