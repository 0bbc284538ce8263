#include "parser/onnx/importer.h"

#include <algorithm>
#include <utility>

#include "parser/onnx/signatures.h"

namespace openatc {
namespace {

// The attribute, else the fallback, else a recorded failure and a zero.
template <typename T>
Attribute TakeOr(ImportContext& c, std::string_view attribute, AttrKind kind,
                 const std::optional<T>& fallback) {
  if (std::optional<Attribute> value = c.Take(attribute, kind)) return *std::move(value);
  if (!fallback) {
    c.Fail(Invalid("the required attribute \"{}\" is missing", attribute)
               .Fix(fmt::format("give the node this attribute, of kind {}", NameOf(kind))));
  }
  return fallback.value_or(T{});
}

}  // namespace

Value* ImportContext::input(int index) {
  if (Value* value = optional_input(index)) return value;
  return Fail(Invalid("the required input {} is missing", index)
                  .Fix(fmt::format("give the node every input that {} requires in opset {}",
                                   key.type, opset())));
}

std::optional<Attribute> ImportContext::Take(std::string_view attribute, AttrKind kind) {
  const Attribute* written = attrs.Find(attribute);
  if (written == nullptr) return std::nullopt;
  Result<Attribute> value = ConvertAttribute(*written, kind);
  attrs.Erase(attribute);
  if (value.ok()) return *std::move(value);
  Fail(value.status().At(fmt::format("attribute \"{}\"", attribute)));
  return std::nullopt;
}

int64_t ImportContext::TakeInt(std::string_view attribute, std::optional<int64_t> fallback) {
  return TakeOr(*this, attribute, AttrKind::kInt, fallback).Int();
}

float ImportContext::TakeFloat(std::string_view attribute, std::optional<float> fallback) {
  return TakeOr(*this, attribute, AttrKind::kFloat, fallback).Float();
}

std::string ImportContext::TakeString(std::string_view attribute,
                                      std::optional<std::string_view> fallback) {
  return TakeOr(*this, attribute, AttrKind::kString, fallback).String();
}

std::optional<Dims> ImportContext::TakeInts(std::string_view attribute) {
  const std::optional<Attribute> value = Take(attribute, AttrKind::kListInt);
  if (!value) return std::nullopt;
  return Dims(value->Ints().begin(), value->Ints().end());
}

Status ImportContext::Return(ArrayRef<Value*> values) {
  std::copy_n(values.begin(), std::min(values.size(), outputs.size()), outputs.begin());
  return status();
}

Status ImportContext::Emit(std::string_view op, ArrayRef<Value*> op_inputs) {
  return Return(MultiOp(op, op_inputs, num_outputs(), attrs));
}

Status Direct(ImportContext& c) { return c.Emit(c.key.type, c.inputs); }

OnnxImporters::OnnxImporters(std::initializer_list<OnnxImporter> rows, std::string_view domain,
                             bool are_withdrawn) {
  for (const OnnxImporter& row : rows) {
    RegisterOrigin(
        {.key = {Framework::kOnnx, std::string(domain), row.since, std::string(row.type)},
         .importer = row.import,
         .is_withdrawn = are_withdrawn});
    if (!row.signature.empty()) RegisterOnnxSignature(domain, row);
  }
}

}  // namespace openatc
