// The fixed parameters of a node.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/data/dense_tensor.h"

namespace openatc {

// Offline models store these numbers. A string may hold any bytes; a bool is an int.
enum class AttrKind : uint8_t {
  kInt,
  kFloat,
  kString,
  kTensor,
  kListInt,
  kListFloat,
  kListString,
  kListTensor,
};
std::string_view NameOf(AttrKind kind);

// Immutable, and cheap to copy. Reading it as another kind is a bug.
class Attribute {
 public:
  template <std::integral T>
  Attribute(T value) : Attribute(OfInt(static_cast<int64_t>(value))) {}
  Attribute(DType value) : Attribute(OfInt(static_cast<int64_t>(value))) {}
  Attribute(double value);  // kept as a float
  Attribute(const char* value);
  Attribute(std::string_view value);
  Attribute(std::string value);
  Attribute(Tensor value);
  Attribute(DimsRef values);
  Attribute(const Dims& values);
  Attribute(std::vector<int64_t> values);
  Attribute(std::vector<float> values);
  Attribute(std::vector<std::string> values);
  Attribute(std::vector<Tensor> values);

  AttrKind kind() const { return kind_; }
  int64_t Int() const;
  float Float() const;
  const std::string& String() const;
  const Tensor& AsTensor() const;
  DimsRef Ints() const;
  ArrayRef<float> Floats() const;
  ArrayRef<std::string> Strings() const;
  ArrayRef<Tensor> Tensors() const;

  bool SameAs(const Attribute& other) const;  // bit for bit

 private:
  Attribute(AttrKind kind, std::shared_ptr<const void> value);
  static Attribute OfInt(int64_t value);
  template <typename T>
  const T& As(AttrKind kind) const;

  AttrKind kind_;
  std::shared_ptr<const void> value_;
};

// Sorted by name: {{"axis", 1}, {"mode", "edge"}, {"perm", Dims{1, 0}}}.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;
  struct Initializer {
    std::string_view name;
    Attribute value;
  };

  Attributes();
  Attributes(std::initializer_list<Initializer> entries);
  Attributes(const Attributes&);
  Attributes(Attributes&&) noexcept;
  Attributes& operator=(const Attributes&);
  Attributes& operator=(Attributes&&) noexcept;
  ~Attributes();

  void Set(std::string_view name, Attribute value);
  void Erase(std::string_view name);
  const Attribute* Find(std::string_view name) const;
  bool Has(std::string_view name) const { return Find(name) != nullptr; }

  // For attributes that the operator declares, whose kind has been checked and whose default has
  // been filled in. Ask Has first about one that is optional.
  const Attribute& Get(std::string_view name) const;
  int64_t Int(std::string_view name) const { return Get(name).Int(); }
  bool Bool(std::string_view name) const { return Get(name).Int() != 0; }
  float Float(std::string_view name) const { return Get(name).Float(); }
  const std::string& String(std::string_view name) const { return Get(name).String(); }
  DimsRef Ints(std::string_view name) const { return Get(name).Ints(); }
  ArrayRef<float> Floats(std::string_view name) const { return Get(name).Floats(); }
  ArrayRef<std::string> Strings(std::string_view name) const { return Get(name).Strings(); }

  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool SameAs(const Attributes& other) const;

 private:
  std::vector<Entry> entries_;
};

// `value` as `kind`, where nothing is lost: exporters write ints for floats, and give an empty list
// any kind.
Result<Attribute> ConvertAttribute(const Attribute& value, AttrKind kind);

}  // namespace openatc
