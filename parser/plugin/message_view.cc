#include "parser/plugin/message_view.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/status.h"

namespace openatc {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using nlohmann::json;

// One field of one message, read alike whether it is repeated or not.
class Field {
 public:
  Field(const Message& message, const FieldDescriptor* field) : message_(message), field_(field) {}

  int Count() const {
    if (field_ == nullptr) return 0;
    if (field_->is_repeated()) return reflection().FieldSize(message_, field_);
    return reflection().HasField(message_, field_) ? 1 : 0;
  }

#define READ(Type)                                                                 \
  (field_->is_repeated() ? reflection().GetRepeated##Type(message_, field_, index) \
                         : reflection().Get##Type(message_, field_))

  int64_t Integer(int index) const {
    switch (field_->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return READ(Int32);
      case FieldDescriptor::CPPTYPE_UINT32:
        return READ(UInt32);
      case FieldDescriptor::CPPTYPE_UINT64:
        return static_cast<int64_t>(READ(UInt64));
      case FieldDescriptor::CPPTYPE_BOOL:
        return READ(Bool);
      case FieldDescriptor::CPPTYPE_ENUM:
        return READ(EnumValue);
      default:
        return READ(Int64);
    }
  }
  double Real(int index) const {
    return field_->cpp_type() == FieldDescriptor::CPPTYPE_FLOAT ? READ(Float) : READ(Double);
  }
  std::string Bytes(int index) const { return READ(String); }
  const Message& Child(int index) const { return READ(Message); }

 private:
  const google::protobuf::Reflection& reflection() const { return *message_.GetReflection(); }

  const Message& message_;
  const FieldDescriptor* field_;
};

class ReflectedFields final : public domi::FieldSource {
 public:
  explicit ReflectedFields(std::shared_ptr<const Message> message) : message_(std::move(message)) {}

  int Count(int field) const override { return At(field).Count(); }
  int64_t Integer(int field, int index) const override { return At(field).Integer(index); }
  double Real(int field, int index) const override { return At(field).Real(index); }
  const char* Bytes(int field, int index, size_t* size) const override {
    last_bytes_ = At(field).Bytes(index);
    *size = last_bytes_.size();
    return last_bytes_.data();
  }
  std::shared_ptr<const FieldSource> Child(int field, int index) const override {
    return ViewFields({message_, &At(field).Child(index)});
  }

 private:
  Field At(int number) const {
    return {*message_, message_->GetDescriptor()->FindFieldByNumber(number)};
  }

  std::shared_ptr<const Message> message_;
  mutable std::string last_bytes_;
};

std::string EscapeAsC(std::string_view bytes) {
  constexpr std::string_view kSpecial = "\n\r\t\"'\\";
  constexpr std::string_view kLetters = "nrt\"'\\";
  std::string text;
  for (const unsigned char byte : bytes) {
    if (const size_t special = kSpecial.find(static_cast<char>(byte)); special != kSpecial.npos) {
      text += {'\\', kLetters[special]};
    } else if (byte < ' ' || byte > '~') {
      text += fmt::format("\\{:03o}", byte);
    } else {
      text += static_cast<char>(byte);
    }
  }
  return text;
}

// Plugins expect a lone float as text, unless that is longer than this.
json LoneFloat(double value) {
  constexpr size_t kLongestText = 9;
  const std::string text = fmt::format("{:g}", value);
  if (text.size() > kLongestText) return value;
  // Six digits would turn 0.99999994 into 1.
  const auto number = static_cast<float>(value);
  return std::strtof(text.c_str(), nullptr) == number ? text : fmt::format("{}", number);
}

json ObjectOf(const Message& message);

json ItemOf(const Message& message, const FieldDescriptor* descriptor, int index) {
  const Field field(message, descriptor);
  const bool is_lone = !descriptor->is_repeated();
  switch (descriptor->type()) {
    case FieldDescriptor::TYPE_MESSAGE:
      return ObjectOf(field.Child(index));
    case FieldDescriptor::TYPE_BYTES:
      return is_lone ? EscapeAsC(field.Bytes(index)) : field.Bytes(index);
    case FieldDescriptor::TYPE_STRING:
      return field.Bytes(index);
    case FieldDescriptor::TYPE_FLOAT:
      return is_lone ? LoneFloat(field.Real(index)) : json(field.Real(index));
    case FieldDescriptor::TYPE_DOUBLE:
      return field.Real(index);
    case FieldDescriptor::TYPE_UINT64:
      return static_cast<uint64_t>(field.Integer(index));
    default:
      return field.Integer(index);
  }
}

// Null for what proto3 would not have stored: an empty list, or a scalar that is zero.
json ValueOf(const Message& message, const FieldDescriptor* descriptor) {
  json list;
  for (int i = 0; i < Field(message, descriptor).Count(); ++i) {
    list.push_back(ItemOf(message, descriptor, i));
  }
  if (descriptor->is_repeated() || list.is_null()) return list;
  const json zero = descriptor->type() == FieldDescriptor::TYPE_FLOAT ? json("0") : json(0);
  const bool is_zero = list[0] == zero || list[0] == "";
  return is_zero && descriptor->containing_oneof() == nullptr ? json() : std::move(list[0]);
}

json ObjectOf(const Message& message) {
  json object = json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    json value = ValueOf(message, field);
    if (!value.is_null()) object[std::string(field->name())] = std::move(value);
  }
  return object;
}

}  // namespace

std::shared_ptr<const domi::FieldSource> ViewFields(std::shared_ptr<const Message> message) {
  return std::make_shared<ReflectedFields>(std::move(message));
}

ge::Operator SourceOperator(const std::string& name, const std::string& type,
                            const Message& message) {
  ge::Operator source(name, type);
  const json fields = ObjectOf(message);
  for (const auto& [field, value] : fields.items()) {
    if (value.is_string()) {
      source.SetAttr(field, value.get<std::string>());
    } else if (value.is_array() && value[0].is_string()) {
      source.SetAttr(field, value.get<std::vector<std::string>>());
    } else {
      const json object = {{field, value}};
      source.SetAttr(field, object.dump(2, ' ', false, json::error_handler_t::replace));
    }
  }
  return source;
}

}  // namespace openatc
