#include "tests/fuzz/message_mutator.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/stubs/logging.h>

#include <cstring>
#include <filesystem>
#include <memory>
#include <vector>

#include "base/file.h"

namespace openatc::fuzz {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

constexpr int kAppend = -1;

// A value in a message.
struct Slot {
  pb::Message* message;
  const Field* field;
  int index = 0;  // in a repeated field; kAppend for a new value
};

pb::Message* Child(const Slot& slot) {
  const pb::Reflection& r = *slot.message->GetReflection();
  if (!slot.field->is_repeated()) return r.MutableMessage(slot.message, slot.field);
  if (slot.index == kAppend) return r.AddMessage(slot.message, slot.field);
  return r.MutableRepeatedMessage(slot.message, slot.field, slot.index);
}

// Long lists of numbers count as a few slots, or they would draw most of the changes.
void ListSlots(pb::Message& message, Chance& chance, std::vector<Slot>& slots) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const Field* field : fields) {
    const int size = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    const bool is_message = field->cpp_type() == Field::CPPTYPE_MESSAGE;
    for (int i = 0; i < (is_message ? size : std::min(size, 4)); ++i) {
      slots.push_back({&message, field, is_message ? i : chance.Below(size)});
      if (is_message) ListSlots(*Child(slots.back()), chance, slots);
    }
  }
}

// Sets `to` to what `change` makes of the value at `from`, or of zero if there is none yet.
#define OPENATC_TRANSFER(Kind, change)                                       \
  {                                                                          \
    decltype(r.Get##Kind(*from.message, field)) value{};                     \
    if (!field->is_repeated()) {                                             \
      value = r.Get##Kind(*from.message, field);                             \
    } else if (from.index != kAppend) {                                      \
      value = r.GetRepeated##Kind(*from.message, field, from.index);         \
    }                                                                        \
    if (changes) change;                                                     \
    if (!field->is_repeated()) return r.Set##Kind(to.message, field, value); \
    if (to.index == kAppend) return r.Add##Kind(to.message, field, value);   \
    return r.SetRepeated##Kind(to.message, field, to.index, value);          \
  }

void ChangeString(const Field& field, std::string& text, Chance& chance) {
  if (field.name() == "raw_data" && !chance.OneIn(8)) return MutateElements(text, chance);
  if (chance.OneIn(6)) return text.clear();
  // The dims of an offline model's types are text.
  if (field.name() == "dims") return MutateText(text, std::string(text), chance);
  chance.ChangeBytes(text);
}

// Both slots are of one field.
void Transfer(const Slot& from, const Slot& to, bool changes, Chance& chance) {
  const Field* field = to.field;
  const pb::Reflection& r = *to.message->GetReflection();
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      OPENATC_TRANSFER(Int32, value = chance.Integer(value))
    case Field::CPPTYPE_INT64:
      OPENATC_TRANSFER(Int64, value = chance.Integer(value))
    case Field::CPPTYPE_UINT32:
      OPENATC_TRANSFER(UInt32, value = chance.Integer(value))
    case Field::CPPTYPE_UINT64:
      OPENATC_TRANSFER(UInt64, value = chance.Integer(value))
    case Field::CPPTYPE_FLOAT:
      OPENATC_TRANSFER(Float, value = chance.Real())
    case Field::CPPTYPE_DOUBLE:
      OPENATC_TRANSFER(Double, value = chance.Real())
    case Field::CPPTYPE_BOOL:
      OPENATC_TRANSFER(Bool, value = !value)
    case Field::CPPTYPE_ENUM:
      OPENATC_TRANSFER(EnumValue, value = chance.Below(field->enum_type()->value_count()))
    case Field::CPPTYPE_STRING:
      OPENATC_TRANSFER(String, ChangeString(*field, value, chance))
    case Field::CPPTYPE_MESSAGE:
      // Through bytes, since one may lie within the other.
      const std::string bytes = Child(from)->SerializeAsString();
      Child(to)->ParseFromString(bytes);
  }
}

void Remove(const Slot& slot) {
  const pb::Reflection& r = *slot.message->GetReflection();
  if (!slot.field->is_repeated()) return r.ClearField(slot.message, slot.field);
  for (int i = slot.index + 1; i < r.FieldSize(*slot.message, slot.field); ++i) {
    r.SwapElements(slot.message, slot.field, i - 1, i);
  }
  r.RemoveLast(slot.message, slot.field);
}

void MutateOnce(pb::Message& message, pb::Message& donor, Chance& chance) {
  std::vector<Slot> slots;
  std::vector<Slot> gifts;
  ListSlots(message, chance, slots);
  ListSlots(donor, chance, gifts);
  if (slots.empty() || gifts.empty()) return;
  Slot slot = slots[chance.Below(slots.size())];
  const int choice = chance.Below(10);
  if (choice == 0) return Remove(slot);
  if (choice == 1) {
    const pb::Descriptor& type = *slot.message->GetDescriptor();
    slot = {slot.message, type.field(chance.Below(type.field_count())), kAppend};
    return Transfer(slot, slot, /*changes=*/true, chance);
  }
  if (choice < 5) {
    // Any field of the same kind of message, so that a node also gains its first attribute.
    const bool may_add = choice == 2;
    std::erase_if(gifts, [&](const Slot& gift) {
      return may_add ? gift.field->containing_type() != slot.field->containing_type()
                     : gift.field != slot.field;
    });
    if (gifts.empty()) return;
    const Slot& gift = gifts[chance.Below(gifts.size())];
    if (may_add) slot = {slot.message, gift.field, kAppend};
    return Transfer(gift, slot, /*changes=*/false, chance);
  }
  // A changed name mostly dangles, so numbers get most of the changes.
  const bool wants_number = !chance.OneIn(6);
  std::erase_if(slots, [&](const Slot& other) {
    const bool is_name = other.field->type() == Field::TYPE_STRING || other.field->name() == "name";
    return other.field->message_type() != nullptr || (is_name && wants_number);
  });
  if (slots.empty()) return;
  slot = slots[chance.Below(slots.size())];
  Transfer(slot, slot, /*changes=*/true, chance);
}

template <typename T>
void Overwrite(std::string& bytes, T value, Chance& chance) {
  if (bytes.size() < sizeof(T)) return;
  std::memcpy(&bytes[chance.Below(bytes.size() / sizeof(T)) * sizeof(T)], &value, sizeof(T));
}

}  // namespace

const pb::Message& Prototype(const std::string& name) {
  static const pb::DescriptorPool& pool = *[] {
    const Result<std::string> bytes =
        ReadFile(std::filesystem::canonical("/proc/self/exe").replace_filename("schemas.pb"));
    pb::FileDescriptorSet files;
    CHECK_THAT(bytes.ok() && files.ParseFromString(*bytes));
    auto* built = new pb::DescriptorPool;
    for (const pb::FileDescriptorProto& file : files.file()) built->BuildFile(file);
    return built;
  }();
  static auto& factory = *new pb::DynamicMessageFactory;
  const pb::Descriptor* type = pool.FindMessageTypeByName("openatc." + name);
  CHECK_THAT(type != nullptr);
  return *factory.GetPrototype(type);
}

void MutateMessage(const pb::Message& prototype, std::string& bytes, std::string_view donor,
                   Chance& chance) {
  const pb::LogSilencer about_names_that_are_not_utf8;
  const std::unique_ptr<pb::Message> message(prototype.New());
  const std::unique_ptr<pb::Message> gift(prototype.New());
  if (chance.OneIn(50) || bytes.empty() || !message->ParseFromString(bytes) ||
      !gift->ParseFromString(std::string(donor))) {
    return chance.ChangeBytes(bytes);
  }
  MutateOnce(*message, *gift, chance);
  bytes = message->SerializeAsString();
}

void MutateElements(std::string& bytes, Chance& chance) {
  const int64_t integer = chance.Integer(0);
  if (chance.OneIn(2)) return Overwrite(bytes, integer, chance);
  if (chance.OneIn(2)) return Overwrite(bytes, static_cast<float>(chance.Real()), chance);
  if (chance.OneIn(2)) return Overwrite(bytes, static_cast<int32_t>(integer), chance);
  Overwrite(bytes, static_cast<int8_t>(integer), chance);
}

}  // namespace openatc::fuzz
