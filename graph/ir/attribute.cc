#include "graph/ir/attribute.h"

#include <algorithm>
#include <bit>

namespace openatc {
namespace {

template <typename T>
std::shared_ptr<const void> Share(T value) {
  return std::make_shared<const T>(std::move(value));
}

bool SameBits(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }

template <typename Entries>
auto LowerBound(Entries& entries, std::string_view name) {
  return std::partition_point(entries.begin(), entries.end(),
                              [&](const Attributes::Entry& entry) { return entry.first < name; });
}

bool IsEmptyList(const Attribute& value) {
  switch (value.kind()) {
    case AttrKind::kListInt:
      return value.Ints().empty();
    case AttrKind::kListFloat:
      return value.Floats().empty();
    case AttrKind::kListString:
      return value.Strings().empty();
    case AttrKind::kListTensor:
      return value.Tensors().empty();
    default:
      return false;
  }
}

}  // namespace

std::string_view NameOf(AttrKind kind) {
  constexpr std::string_view kNames[] = {"Int",     "Float",     "String",     "Tensor",
                                         "ListInt", "ListFloat", "ListString", "ListTensor"};
  return kNames[static_cast<int>(kind)];
}

Attribute::Attribute(AttrKind kind, std::shared_ptr<const void> value)
    : kind_(kind), value_(std::move(value)) {}
Attribute Attribute::OfInt(int64_t value) { return {AttrKind::kInt, Share(value)}; }
Attribute::Attribute(double value)
    : Attribute(AttrKind::kFloat, Share(static_cast<float>(value))) {}
Attribute::Attribute(const char* value) : Attribute(std::string(value)) {}
Attribute::Attribute(std::string_view value) : Attribute(std::string(value)) {}
Attribute::Attribute(std::string value) : Attribute(AttrKind::kString, Share(std::move(value))) {}
Attribute::Attribute(Tensor value) : Attribute(AttrKind::kTensor, Share(std::move(value))) {}
Attribute::Attribute(DimsRef values) : Attribute(values.vec()) {}
Attribute::Attribute(const Dims& values) : Attribute(DimsRef(values)) {}
Attribute::Attribute(std::vector<int64_t> values)
    : Attribute(AttrKind::kListInt, Share(std::move(values))) {}
Attribute::Attribute(std::vector<float> values)
    : Attribute(AttrKind::kListFloat, Share(std::move(values))) {}
Attribute::Attribute(std::vector<std::string> values)
    : Attribute(AttrKind::kListString, Share(std::move(values))) {}
Attribute::Attribute(std::vector<Tensor> values)
    : Attribute(AttrKind::kListTensor, Share(std::move(values))) {}

template <typename T>
const T& Attribute::As(AttrKind kind) const {
  CHECK_THAT(kind_ == kind);
  return *static_cast<const T*>(value_.get());
}

int64_t Attribute::Int() const { return As<int64_t>(AttrKind::kInt); }
float Attribute::Float() const { return As<float>(AttrKind::kFloat); }
const std::string& Attribute::String() const { return As<std::string>(AttrKind::kString); }
const Tensor& Attribute::AsTensor() const { return As<Tensor>(AttrKind::kTensor); }
DimsRef Attribute::Ints() const { return As<std::vector<int64_t>>(AttrKind::kListInt); }
ArrayRef<float> Attribute::Floats() const { return As<std::vector<float>>(AttrKind::kListFloat); }
ArrayRef<std::string> Attribute::Strings() const {
  return As<std::vector<std::string>>(AttrKind::kListString);
}
ArrayRef<Tensor> Attribute::Tensors() const {
  return As<std::vector<Tensor>>(AttrKind::kListTensor);
}

bool Attribute::SameAs(const Attribute& other) const {
  if (kind_ != other.kind_) return false;
  switch (kind_) {
    case AttrKind::kInt:
      return Int() == other.Int();
    case AttrKind::kFloat:
      return SameBits(Float(), other.Float());
    case AttrKind::kString:
      return String() == other.String();
    case AttrKind::kTensor:
      return AsTensor().SameAs(other.AsTensor());
    case AttrKind::kListInt:
      return Ints() == other.Ints();
    case AttrKind::kListFloat:
      return std::equal(Floats().begin(), Floats().end(), other.Floats().begin(),
                        other.Floats().end(), SameBits);
    case AttrKind::kListString:
      return Strings() == other.Strings();
    case AttrKind::kListTensor:
      return std::equal(Tensors().begin(), Tensors().end(), other.Tensors().begin(),
                        other.Tensors().end(),
                        [](const Tensor& a, const Tensor& b) { return a.SameAs(b); });
  }
  return false;
}

Attributes::Attributes() = default;
Attributes::Attributes(const Attributes&) = default;
Attributes::Attributes(Attributes&&) noexcept = default;
Attributes& Attributes::operator=(const Attributes&) = default;
Attributes& Attributes::operator=(Attributes&&) noexcept = default;
Attributes::~Attributes() = default;

Attributes::Attributes(std::initializer_list<Initializer> entries) {
  for (const Initializer& entry : entries) Set(entry.name, entry.value);
}

void Attributes::Set(std::string_view name, Attribute value) {
  const auto place = LowerBound(entries_, name);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, std::string(name), std::move(value));
  }
}

void Attributes::Erase(std::string_view name) {
  if (Has(name)) entries_.erase(LowerBound(entries_, name));
}

const Attribute* Attributes::Find(std::string_view name) const {
  const auto place = LowerBound(entries_, name);
  return place != entries_.end() && place->first == name ? &place->second : nullptr;
}

const Attribute& Attributes::Get(std::string_view name) const {
  const Attribute* value = Find(name);
  if (value == nullptr)
    CheckFailed(fmt::format("an attribute {}", name).c_str(), __FILE__, __LINE__);
  return *value;
}

bool Attributes::SameAs(const Attributes& other) const {
  return std::equal(begin(), end(), other.begin(), other.end(), [](const Entry& a, const Entry& b) {
    return a.first == b.first && a.second.SameAs(b.second);
  });
}

Result<Attribute> ConvertAttribute(const Attribute& value, AttrKind kind) {
  if (value.kind() == kind) return value;
  if (value.kind() == AttrKind::kInt && kind == AttrKind::kFloat) {
    return static_cast<double>(value.Int());
  }
  if (value.kind() == AttrKind::kListInt && kind == AttrKind::kListFloat) {
    return std::vector<float>(value.Ints().begin(), value.Ints().end());
  }
  if (IsEmptyList(value)) {
    if (kind == AttrKind::kListInt) return std::vector<int64_t>();
    if (kind == AttrKind::kListFloat) return std::vector<float>();
    if (kind == AttrKind::kListString) return std::vector<std::string>();
    if (kind == AttrKind::kListTensor) return std::vector<Tensor>();
  }
  return Invalid("expected {}, found {}", NameOf(kind), NameOf(value.kind()))
      .Fix(fmt::format("write the attribute as {}", NameOf(kind)));
}

}  // namespace openatc
