#include <algorithm>
#include <cmath>
#include <optional>

#include "opp/signal/fft.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The last axis holds the real and imaginary parts, so it cannot be transformed.
Result<int> SignalAxis(int64_t given, int rank) {
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
  if (axis < rank - 1) return axis;
  return Invalid("axis {} holds the real and imaginary parts", given).Fix("use an earlier axis");
}

// The inverse of a one-sided transform takes half a spectrum, and gives a real signal.
bool MakesRealSignal(const Attributes& attrs) {
  return attrs.Bool("inverse") && attrs.Bool("onesided");
}

Dim DefaultLength(const Attributes& attrs, Dim size) {
  return MakesRealSignal(attrs) ? 2 * (size - 1) : size;
}

Result<Dim> ScalarInput(InferContext& c, int index, Dim fallback) {
  if (!c.has_input(index)) return fallback;
  const std::optional<DimList> values = c.ints(index);
  if (!values) return Dim::Unknown();
  if (values->size() == 1) return values->front();
  return Invalid("input {} is {}", index, c.type(index)).Fix("give it as a scalar");
}

Status InferDft(InferContext& c) {
  Shape shape = c.shape(0);
  if (shape.rank() < 2 || (ProvablyDiffer(shape[-1], 1) && ProvablyDiffer(shape[-1], 2))) {
    return Invalid("the signal is {}", shape)
        .Fix("end its shape with 1 for real, or 2 for complex");
  }
  ASSIGN_OR_RETURN(const Dim given_axis, ScalarInput(c, 2, -2));
  if (!given_axis.is_constant()) {
    RETURN_IF_ERROR(ScalarInput(c, 1, 0).status());
    return c.SetShape(0, Shape::OfRank(shape.rank()));
  }
  ASSIGN_OR_RETURN(const int axis, SignalAxis(given_axis.value(), shape.rank()));
  ASSIGN_OR_RETURN(const Dim length, ScalarInput(c, 1, DefaultLength(c.attrs(), shape[axis])));
  if (ProvablyAtLeast(0, length)) {
    return Invalid("the transform has length {}", length).Fix("give a dft_length of at least 1");
  }
  const bool is_halved = c.attrs().Bool("onesided") && !c.attrs().Bool("inverse");
  shape.Set(axis, is_halved ? FloorDiv(length, 2) + 1 : length);
  shape.Set(-1, MakesRealSignal(c.attrs()) ? 1 : 2);
  return c.SetShape(0, shape);
}

class DftKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    const Dims dims = c.dims(0);
    const int rank = static_cast<int>(dims.size());
    ASSIGN_OR_RETURN(const int axis,
                     SignalAxis(c.has_input(2) ? c.constant(2)->IntAt(0) : -2, rank));
    length_ =
        c.has_input(1) ? c.constant(1)->IntAt(0) : DefaultLength(c.attrs(), dims[axis]).value();
    inner_ = Product(DimsRef(dims).slice(axis + 1).drop_back());
    lines_ = Product(DimsRef(dims).take_front(axis)) * inner_;
    input_size_ = dims[axis];
    output_size_ = c.output_dims(0)[axis];
    fft_.emplace(length_);
    c.RequestScratch(c.threads() * fft_->buffer_size() * sizeof(Complex));
    return OkStatus();
  }

  Status Run(RunContext& c) override {
    return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) {
      c.pool().Run(lines_, [&](int64_t line, int worker) {
        Transform<T>(c, line, c.scratch<Complex>() + worker * fft_->buffer_size());
      });
    });
  }

 private:
  template <typename T>
  void Transform(RunContext& c, int64_t line, Complex* buffer) const {
    const auto element = [&](int64_t size, int64_t k) {
      return (line / inner_ * size + k) * inner_ + line % inner_;
    };
    const bool makes_real = c.output(0).dim(-1) == 1;
    const bool is_inverse = c.attrs().Bool("inverse");
    // The inverse is the forward transform between two conjugations.
    const double sign = is_inverse ? -1 : 1;
    const int64_t parts = c.input(0).dim(-1);
    const int64_t count = std::min(input_size_, makes_real ? length_ / 2 + 1 : length_);
    const T* x = c.input<T>(0);
    std::fill_n(buffer, length_, Complex());
    for (int64_t k = 0; k < count; ++k) {
      const T* value = x + element(input_size_, k) * parts;
      buffer[k] = Complex(value[0], parts == 2 ? sign * value[1] : 0);
      if (makes_real && k > 0 && 2 * k < length_) buffer[length_ - k] = std::conj(buffer[k]);
    }
    fft_->Forward(buffer);
    const double scale = is_inverse ? 1 / static_cast<double>(length_) : 1;
    T* y = c.output<T>(0);
    for (int64_t k = 0; k < output_size_; ++k) {
      // These two bins of a real signal are real. Noise there would flip their phase by a turn.
      if (parts == 1 && (k == 0 || 2 * k == length_) && std::isfinite(buffer[k].imag())) {
        buffer[k].imag(0);
      }
      T* value = y + element(output_size_, k) * (makes_real ? 1 : 2);
      value[0] = static_cast<T>(scale * buffer[k].real());
      if (!makes_real) value[1] = static_cast<T>(scale * sign * buffer[k].imag());
    }
  }

  int64_t length_ = 0, lines_ = 0, inner_ = 0, input_size_ = 0, output_size_ = 0;
  std::optional<Fft> fft_;
};

REG_OP(DFT)
    .Doc("The discrete Fourier transform along one axis, or its inverse.")
    .INPUT(input, "T")
    .OPTIONAL_INPUT(dft_length, "L")
    .OPTIONAL_INPUT(axis, "i64")
    .OUTPUT(output, "T")
    .ATTR(inverse, Int, 0)
    .ATTR(onesided, Int, 0)
    .DATATYPE(T, kFloatTypes)
    .DATATYPE(L, kIndexTypes)
    .ViaFloat()
    .Infer(InferDft)
    .Continuous()
    .Kernel<DftKernel>();

}  // namespace
}  // namespace openatc
