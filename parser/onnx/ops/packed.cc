// Importers of the operators on packed bits.
#include <cstring>

#include "opp/gguf/formats.h"
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// In GGUF's q4_0 and q8_0, a block is a float16 scale and 32 levels. As the inputs of a
// DequantizeLinear, such weights stay narrow in the offline model and in the products.
Result<Value*> AsScaledLevels(Builder& b, const Tensor& bytes, const GgufFormat& format, Dims dims,
                              DType dtype) {
  const bool has_nibbles = format.name == "gguf:q4_0";
  ASSIGN_OR_RETURN(Tensor levels, Tensor::Allocate(has_nibbles ? DType::kI4 : DType::kI8, dims));
  dims.back() /= format.elements;
  ASSIGN_OR_RETURN(Tensor scales, Tensor::Allocate(DType::kF16, dims));
  const int half = format.elements / 2;
  for (int64_t block = 0; block < scales.size(); ++block) {
    const uint8_t* from = bytes.data<uint8_t>() + (block * format.bytes);
    int8_t* to = levels.raw<int8_t>() + (block * format.elements);
    std::memcpy(scales.raw<uint16_t>() + block, from, sizeof(uint16_t));
    from += sizeof(uint16_t);
    if (!has_nibbles) std::memcpy(to, from, format.elements);
    for (int i = 0; has_nibbles && i < half; ++i) {
      to[i] = static_cast<int8_t>((from[i] & 15) - 8);
      to[half + i] = static_cast<int8_t>((from[i] >> 4) - 8);
    }
  }
  Value* y = b.Op("DequantizeLinear", {b.Constant(levels), b.Cast(b.Constant(scales), DType::kF32)},
                  {{"axis", std::ssize(dims) - 1}, {"block_size", format.elements}});
  return b.Cast(y, dtype);
}

Status DequantizePacked(ImportContext& c) {
  // This also checks the node.
  Value* decoded = c.Op("DequantizePacked", c.inputs, c.attrs);
  RETURN_IF_ERROR(c.status());
  ASSIGN_OR_RETURN(const GgufFormat* format, GgufFormatNamed(c.TakeString("format")));
  const Tensor* bytes = c.input(0)->constant();
  const bool is_linear = format->name == "gguf:q4_0" || format->name == "gguf:q8_0";
  if (!is_linear || bytes == nullptr || bytes->size() == 0) return c.Return(decoded);
  ASSIGN_OR_RETURN(Value * y,
                   AsScaledLevels(c, *bytes, *format, decoded->shape().ToDims(), decoded->dtype()));
  return c.Return(y);
}

const OnnxImporters kRows({
    {"DequantizePacked", 29, DequantizePacked},
    {"Pack", 29, Direct},
    {"Unpack", 29, Direct},
});

}  // namespace
}  // namespace openatc
