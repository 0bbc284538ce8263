#include "graph/data/dtype.h"

#include <algorithm>

namespace openatc {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

constexpr int kStringBits = 8 * sizeof(std::string_view);

constexpr Description kDescriptions[kNumDTypes] = {
    {"undefined", 8},  {"f32", 32},   {"u8", 8},
    {"i8", 8},         {"u16", 16},   {"i16", 16},
    {"i32", 32},       {"i64", 64},   {"string", kStringBits},
    {"bool", 8},       {"f16", 16},   {"f64", 64},
    {"u32", 32},       {"u64", 64},   {"c64", 64},
    {"c128", 128},     {"bf16", 16},  {"f8e4m3fn", 8},
    {"f8e4m3fnuz", 8}, {"f8e5m2", 8}, {"f8e5m2fnuz", 8},
    {"u4", 4},         {"i4", 4},     {"f4e2m1", 4},
    {"f8e8m0", 8},     {"u2", 2},     {"i2", 2},
    {"f6e2m3", 6},     {"f6e3m2", 6},
};

}  // namespace

int BitsOf(DType dtype) { return kDescriptions[static_cast<int>(dtype)].bits; }
size_t SizeOf(DType dtype) { return std::max(BitsOf(dtype) / 8, 1); }
std::string_view NameOf(DType dtype) { return kDescriptions[static_cast<int>(dtype)].name; }

std::optional<DType> DTypeNamed(std::string_view name) {
  for (int number = 1; number < kNumDTypes; ++number) {
    if (kDescriptions[number].name == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

Result<DType> DTypeNumbered(int64_t number) {
  if (number <= 0 || number >= kNumDTypes) {
    return Invalid("{} is not the number of an element type", number)
        .Fix(fmt::format("use one of ONNX's TensorProto.DataType values, 1 to {}", kNumDTypes - 1));
  }
  return static_cast<DType>(number);
}

std::string TypeSet::ToString() const {
  std::string text;
  for (int number = 1; number < kNumDTypes; ++number) {
    if (!Has(static_cast<DType>(number))) continue;
    if (!text.empty()) text += ", ";
    text += kDescriptions[number].name;
  }
  return text;
}

Status NoKernelFor(DType dtype) {
  return Unsupported("there is no kernel for elements of type {}", dtype)
      .Fix("cast the input to another type in the model");
}

}  // namespace openatc
