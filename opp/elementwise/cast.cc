// Cast and BitCast.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <string>

#include "opp/elementwise/convert.h"
#include "opp/elementwise/symbolic.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

constexpr TypeSet kCastTypes{kRealTypes, DType::kString};
constexpr TypeSet kBitCastTypes{kRealTypes, kComplexTypes};
constexpr TypeSet kWholeTypes{kIntegerTypes, kTinyIntegerTypes, DType::kBool};

Result<ConvertOptions> OptionsOf(const Attributes& attrs) {
  const bool saturate = attrs.Bool("saturate");
  const std::string& mode = attrs.String("round_mode");
  if (mode == "up") return ConvertOptions{saturate, ExponentRounding::kUp};
  if (mode == "down") return ConvertOptions{saturate, ExponentRounding::kDown};
  if (mode == "nearest") return ConvertOptions{saturate, ExponentRounding::kNearest};
  return Invalid("round_mode is \"{}\"", mode).Fix("use up, down or nearest");
}

Status SetTargetType(InferContext& c, TypeSet allowed) {
  ASSIGN_OR_RETURN(const DType to, DTypeNumbered(c.attrs().Int("to")));
  if (!allowed.Has(to)) {
    return Invalid("cannot cast to {}", to).Fix(fmt::format("use one of {}", allowed));
  }
  c.output(0).dtype = to;
  return OkStatus();
}

Status InferCastType(InferContext& c) {
  RETURN_IF_ERROR(OptionsOf(c.attrs()).status());
  return SetTargetType(c, kCastTypes);
}

Dim CastElement(ArrayRef<Dim> x, const InferContext& c) {
  if (c.outputs()[0].dtype != DType::kBool) return x[0];
  return Truth(ProvablyDiffer(x[0], 0), x[0] == 0);
}

// The shortest text that reads back as the same value.
std::string FormatElement(const Tensor& x, int64_t index) {
  if (x.dtype() == DType::kU64) return std::to_string(x.data<uint64_t>()[index]);
  if (kWholeTypes.Has(x.dtype())) return std::to_string(x.IntAt(index));
  const double value = x.DoubleAt(index);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-INF" : "INF";
  if (x.dtype() == DType::kF64) return fmt::format("{}", value);
  return fmt::format("{}", static_cast<float>(value));
}

template <typename T>
std::errc ParseAll(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return end == text.end() ? error : std::errc::invalid_argument;
}

// For a number that no double holds: infinity if it is too large, and zero if it is too small.
double OutOfRangeValue(std::string_view text) {
  const size_t mark = std::min(text.find_first_of("eE"), text.size());
  const std::string_view digits = text.substr(0, mark);
  const auto point = static_cast<double>(std::min(digits.find('.'), digits.size()));
  double magnitude = point - static_cast<double>(digits.find_first_of("123456789"));
  if (mark < text.size()) magnitude += std::atof(std::string(text.substr(mark + 1)).c_str());
  return std::copysign(magnitude > 0 ? HUGE_VAL : 0.0, text.starts_with('-') ? -1.0 : 1.0);
}

Status ParseElement(std::string_view original, DType to, void* y, ConvertOptions options) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::string_view text = original.substr(0, original.find_last_not_of(kSpaces) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);

  const auto store = [&]<typename T>(T value) {
    ConvertElements(kDTypeOf<T>, &value, to, y, 1, options);
    return OkStatus();
  };
  if (kWholeTypes.Has(to)) {
    if (int64_t value = 0; ParseAll(text, value) == std::errc()) return store(value);
    if (uint64_t value = 0; ParseAll(text, value) == std::errc()) return store(value);
  }
  double value = 0;
  const std::errc error = ParseAll(text, value);
  if (error == std::errc::invalid_argument) {
    return Invalid("cannot cast \"{}\" to {}: it is not a number", original, to)
        .Fix("write numbers as 12, -3.5, 1e-4, INF or NaN");
  }
  return store(error == std::errc() ? value : OutOfRangeValue(text));
}

class CastKernel final : public Kernel {
 public:
  Status Prepare(PrepareContext& c) override {
    ASSIGN_OR_RETURN(options_, OptionsOf(c.attrs()));
    return OkStatus();
  }

  bool Unprepare() override { return true; }

  Status Run(RunContext& c) override {
    const Tensor& x = c.input(0);
    Tensor& y = c.output(0);
    const size_t x_size = SizeOf(x.dtype());
    const size_t y_size = SizeOf(y.dtype());
    if (x.dtype() == y.dtype()) {
      std::memmove(y.raw(), x.raw(), x.bytes());
    } else if (y.dtype() == DType::kString) {
      for (int64_t i = 0; i < x.size(); ++i) y.SetString(i, FormatElement(x, i));
    } else if (x.dtype() == DType::kString) {
      for (int64_t i = 0; i < x.size(); ++i) {
        RETURN_IF_ERROR(
            ParseElement(x.data<std::string_view>()[i], y.dtype(), y.raw() + i * y_size, options_));
      }
    } else {
      c.ParallelFor(x.size(), 2, [&](int64_t begin, int64_t end) {
        ConvertElements(x.dtype(), x.raw() + begin * x_size, y.dtype(), y.raw() + begin * y_size,
                        end - begin, options_);
      });
    }
    return OkStatus();
  }

 private:
  ConvertOptions options_;
};

REG_OP(Cast)
    .Doc("Converts the values to the element type `to`.")
    .INPUT(input, "T1")
    .OUTPUT(output, "T2")
    .REQUIRED_ATTR(to, Int)
    .ATTR(saturate, Int, 1)
    .ATTR(round_mode, String, "up")
    .DATATYPE(T1, kCastTypes)
    .DATATYPE(T2, kCastTypes)
    .InferType(InferCastType)
    .Infer(Following<CastElement>)
    .Elementwise()
    .InPlace({0})
    .Kernel<CastKernel>();

int StoredBits(DType dtype) { return dtype == DType::kBool ? 8 : BitsOf(dtype); }

Status InferBitCastType(InferContext& c) {
  RETURN_IF_ERROR(SetTargetType(c, kBitCastTypes));
  const DType to = c.output(0).dtype;
  if (StoredBits(c.dtype(0)) == StoredBits(to)) return OkStatus();
  return Invalid("{} has {} bits, but {} has {}", c.dtype(0), StoredBits(c.dtype(0)), to,
                 StoredBits(to))
      .Fix("choose a type of the same width, or use Cast to convert values");
}

Status RunBitCast(RunContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  // Types of less than a byte each fill the rest of it in their own way.
  if (y.dtype() == DType::kBool || kTinyIntegerTypes.Has(y.dtype())) {
    ConvertElements(DType::kU8, x.raw(), y.dtype(), y.raw(), x.size());
  } else if (kSubByteFloatTypes.Has(y.dtype())) {
    const int mask = (1 << BitsOf(y.dtype())) - 1;
    for (int64_t i = 0; i < x.size(); ++i) y.raw<uint8_t>()[i] = x.raw<uint8_t>()[i] & mask;
  } else {
    std::memmove(y.raw(), x.raw(), x.bytes());
  }
  return OkStatus();
}

REG_OP(BitCast)
    .Doc("Reads the same bits as the element type `to`.")
    .INPUT(input, "T1")
    .OUTPUT(output, "T2")
    .REQUIRED_ATTR(to, Int)
    .DATATYPE(T1, kBitCastTypes)
    .DATATYPE(T2, kBitCastTypes)
    .InferType(InferBitCastType)
    .Infer(SameShape)
    .Elementwise()
    .InPlace({0})
    .Kernel(RunBitCast);

}  // namespace
}  // namespace openatc
