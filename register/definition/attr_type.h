// The types that an operator can give its attributes. Several share the AttrKind that a node holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/status.h"
#include "graph/ir/attribute.h"

namespace openatc {

// A bool and an element type are held as ints, bytes as a string, and rows of ints as tensors.
enum class AttrType : uint8_t {
  kInt = 1,
  kFloat,
  kBool,
  kString,
  kType,
  kTensor,
  kListInt,
  kListFloat,
  kListBool,
  kListString,
  kListType,
  kListTensor,
  kBytes,
  kListListInt,
  kNamedAttrs,
  kListNamedAttrs,
};

// As REG_OP spells them: "Int", "ListFloat".
std::string_view NameOf(AttrType type);
std::optional<AttrType> AttrTypeNamed(std::string_view name);
AttrKind KindOf(AttrType type);
AttrType PlainTypeOf(AttrKind kind);

inline bool HoldsBools(AttrType type) {
  return type == AttrType::kBool || type == AttrType::kListBool;
}
inline bool HoldsDTypes(AttrType type) {
  return type == AttrType::kType || type == AttrType::kListType;
}

// In attributes of these two types, offline models number the element types in a way of their own.
// It covers only the types that a plugin can be given.
Result<int64_t> StoredNumberOf(DType dtype);
DType DTypeStoredAs(int64_t number);  // kUndefined if there is none
// From ONNX's numbers to the stored ones, and back. Attributes of other types pass unchanged.
Result<Attribute> ToStoredDTypes(const Attribute& given, AttrType type);
Attribute FromStoredDTypes(const Attribute& stored, AttrType type);

}  // namespace openatc
