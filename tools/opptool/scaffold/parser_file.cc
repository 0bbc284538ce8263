// The parser plugin, which copies a node's attributes onto its operator.
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kParser = R"text(
// Maps ONNX nodes of @TITLE@ onto @NAME@.
@INCLUDES@

namespace {

domi::Status Parse(const google::protobuf::Message* source, ge::Operator& dest) {
  @COPY@
  return domi::SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("@NAME@")
    .FrameworkType(domi::ONNX)
    .OriginOpType(@ORIGINS@)
    .ParseParamsFn(Parse);
)text";

constexpr std::string_view kHeader = R"text(
// Copies the attributes of an ONNX node. What it throws becomes the compiler's error.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "proto/onnx/ge_onnx.pb.h"
#include "register/register.h"

class AttributeCopier {
 public:
  AttributeCopier(const google::protobuf::Message* source, ge::Operator& dest) : dest_(dest) {
    for (const Proto& attribute : dynamic_cast<const ge::onnx::NodeProto&>(*source).attribute()) {
      left_[attribute.name()] = &attribute;
    }
  }

  // `to` is the operator's name for the attribute, if it has another.
  template <typename T>
  void Optional(const std::string& name, const char* to = nullptr) {
    const auto found = left_.find(name);
    if (found == left_.end()) return;
    T value = T();
    if (const char* expected = Read(*found->second, value)) Refuse(name, "must be ", expected);
    dest_.SetAttr(to != nullptr ? to : name.c_str(), value);
    left_.erase(found);
  }

  template <typename T>
  void Required(const std::string& name, const char* to = nullptr) {
    if (left_.count(name) == 0) Refuse(name, "is missing");
    Optional<T>(name, to);
  }

  // An attribute that nothing reads would give wrong results in silence. ONNX leaves names that
  // start with __ to tools.
  void RefuseOthers() const {
    for (const auto& entry : left_) {
      if (entry.first.compare(0, 2, "__") != 0) Refuse(entry.first, "is not known to this plugin");
    }
  }

 private:
  using Proto = ge::onnx::AttributeProto;

  static void Refuse(const std::string& name, const char* fault, const char* detail = "") {
    throw std::invalid_argument("the attribute \"" + name + "\" " + fault + detail);
  }

  // Exporters give an empty list any kind.
  static bool IsListOf(const Proto& from, Proto::AttributeType type) {
    const bool is_empty = from.ints_size() + from.floats_size() + from.strings_size() == 0;
    const bool is_list = from.type() >= Proto::FLOATS && from.type() <= Proto::STRINGS;
    return from.type() == type || (is_list && is_empty);
  }

  // Each returns null, or else what the attribute should have been.
  static const char* Read(const Proto& from, int64_t& value) {
    value = from.i();
    return from.type() == Proto::INT ? nullptr : "an INT";
  }

  // PyTorch writes an INT for a bool, and for a float that was given as a whole number.
  static const char* Read(const Proto& from, bool& value) {
    value = from.i() == 1;
    return from.type() == Proto::INT && (value || from.i() == 0) ? nullptr : "the INT 0 or 1";
  }

  static const char* Read(const Proto& from, float& value) {
    value = from.type() == Proto::INT ? static_cast<float>(from.i()) : from.f();
    return from.type() == Proto::INT || from.type() == Proto::FLOAT ? nullptr : "a FLOAT or an INT";
  }

  static const char* Read(const Proto& from, std::string& value) {
    value = from.s();
    return from.type() == Proto::STRING ? nullptr : "a STRING";
  }

  static const char* Read(const Proto& from, std::vector<int64_t>& values) {
    values.assign(from.ints().begin(), from.ints().end());
    return IsListOf(from, Proto::INTS) ? nullptr : "INTS";
  }

  static const char* Read(const Proto& from, std::vector<float>& values) {
    values.assign(from.floats().begin(), from.floats().end());
    for (const int64_t value : from.ints()) values.push_back(static_cast<float>(value));
    return IsListOf(from, Proto::FLOATS) || from.type() == Proto::INTS ? nullptr : "FLOATS or INTS";
  }

  static const char* Read(const Proto& from, std::vector<std::string>& values) {
    values.assign(from.strings().begin(), from.strings().end());
    return IsListOf(from, Proto::STRINGS) ? nullptr : "STRINGS";
  }

  @TENSORS@
  ge::Operator& dest_;
  std::map<std::string, const Proto*> left_;
};
)text";

constexpr std::string_view kTensorReader = R"text(
template <typename T>
static const char* ReadTensor(const ge::onnx::TensorProto& from, const std::vector<T>& listed,
                              ge::DataType type, ge::Tensor& tensor) {
  const ge::Shape shape(std::vector<int64_t>(from.dims().begin(), from.dims().end()));
  const std::string& raw = from.raw_data();
  const void* data = raw.empty() ? static_cast<const void*>(listed.data()) : raw.data();
  const size_t size = raw.empty() ? listed.size() * sizeof(T) : raw.size();
  const ge::TensorDesc desc(shape, ge::FORMAT_ND, type);
  tensor = ge::Tensor(desc, static_cast<const uint8_t*>(data), size);
  return nullptr;
}

static const char* Read(const Proto& from, ge::Tensor& tensor) {
  const ge::onnx::TensorProto& t = from.t();
  switch (t.data_type()) {
    case ge::onnx::TensorProto::FLOAT:
      return ReadTensor(t, t.float_data(), ge::DT_FLOAT, tensor);
    case ge::onnx::TensorProto::DOUBLE:
      return ReadTensor(t, t.double_data(), ge::DT_DOUBLE, tensor);
    case ge::onnx::TensorProto::INT32:
      return ReadTensor(t, t.int32_data(), ge::DT_INT32, tensor);
    case ge::onnx::TensorProto::INT64:
      return ReadTensor(t, t.int64_data(), ge::DT_INT64, tensor);
    default:
      return "a TENSOR of FLOAT, DOUBLE, INT32 or INT64";
  }
}
)text";

}  // namespace

std::string CopyAttributes(const OperatorSpec& op) {
  Lines lines = {"AttributeCopier attributes(source, dest);"};
  for (const Attr& attr : op.attrs) {
    lines.push_back(fmt::format("attributes.{}<{}>({}{});",
                                attr.is_required ? "Required" : "Optional", Spell(attr.type).cpp,
                                CppLiteral(attr.model_name),
                                attr.name == attr.model_name ? "" : ", " + CppLiteral(attr.name)));
  }
  lines.emplace_back("attributes.RefuseOthers();");
  return Join(lines);
}

std::string OriginList(const OperatorSpec& op) {
  Lines literals;
  for (const std::string& origin : op.origins) literals.push_back(CppLiteral(origin));
  if (literals.size() == 1) return literals[0];
  return "std::vector<std::string>{" + Join(literals, ", ") + "}";
}

bool NeedsParser(const OperatorSpec& op) {
  return op.name != op.key().type || op.key().domain.starts_with(kOnnxDomain) ||
         llvm::any_of(op.attrs, [](const Attr& attr) { return attr.name != attr.model_name; });
}

File ParserFile(const OperatorSpec& op) {
  return CppFile(op, "parser", Library::kParsers, "", {"attribute_copier.h"}, kParser,
                 {{"COPY", CopyAttributes(op)}, {"ORIGINS", OriginList(op)}});
}

File AttributesHeader(Operators ops) {
  const bool has_tensors =
      llvm::any_of(ops, [](auto& op) { return !RefuseTensorAttributes(op).ok(); });
  return {"attribute_copier.h",
          Fill(kHeader, {{"TENSORS", has_tensors ? Fill(kTensorReader, {}) : ""}})};
}

}  // namespace openatc::scaffold
