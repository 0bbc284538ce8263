#include "register/definition/attr_type.h"

#include <utility>
#include <vector>

namespace openatc {
namespace {

constexpr std::pair<DType, int64_t> kStoredNumbers[] = {
    {DType::kF32, 0},  {DType::kF16, 1},   {DType::kI8, 2},    {DType::kI32, 3},
    {DType::kU8, 4},   {DType::kI16, 6},   {DType::kU16, 7},   {DType::kU32, 8},
    {DType::kI64, 9},  {DType::kU64, 10},  {DType::kF64, 11},  {DType::kBool, 12},
    {DType::kC64, 16}, {DType::kC128, 17}, {DType::kBF16, 27},
};

struct AttrTypeRow {
  std::string_view name;
  AttrType type;
  AttrKind kind;
};

// The plain types come first, in the order of AttrKind. The first row of a type has its name.
constexpr AttrTypeRow kAttrTypes[] = {
    {"Int", AttrType::kInt, AttrKind::kInt},
    {"Float", AttrType::kFloat, AttrKind::kFloat},
    {"String", AttrType::kString, AttrKind::kString},
    {"Tensor", AttrType::kTensor, AttrKind::kTensor},
    {"ListInt", AttrType::kListInt, AttrKind::kListInt},
    {"ListFloat", AttrType::kListFloat, AttrKind::kListFloat},
    {"ListString", AttrType::kListString, AttrKind::kListString},
    {"ListTensor", AttrType::kListTensor, AttrKind::kListTensor},
    {"Bool", AttrType::kBool, AttrKind::kInt},
    {"Type", AttrType::kType, AttrKind::kInt},
    {"Bytes", AttrType::kBytes, AttrKind::kString},
    {"ListBool", AttrType::kListBool, AttrKind::kListInt},
    {"ListType", AttrType::kListType, AttrKind::kListInt},
    {"ListListInt", AttrType::kListListInt, AttrKind::kListTensor},
    {"NamedAttrs", AttrType::kNamedAttrs, AttrKind::kString},
    {"ListNamedAttrs", AttrType::kListNamedAttrs, AttrKind::kString},
    {"AscendString", AttrType::kString, AttrKind::kString},
    {"ListAscendString", AttrType::kListString, AttrKind::kListString},
};

const AttrTypeRow& RowOf(AttrType type) {
  for (const AttrTypeRow& row : kAttrTypes) {
    if (row.type == type) return row;
  }
  return kAttrTypes[0];
}

std::vector<int64_t> NumbersOf(const Attribute& value) {
  return value.kind() == AttrKind::kInt ? std::vector{value.Int()} : value.Ints().vec();
}

}  // namespace

std::string_view NameOf(AttrType type) { return RowOf(type).name; }

std::optional<AttrType> AttrTypeNamed(std::string_view name) {
  for (const AttrTypeRow& row : kAttrTypes) {
    if (row.name == name) return row.type;
  }
  return std::nullopt;
}

AttrKind KindOf(AttrType type) { return RowOf(type).kind; }

AttrType PlainTypeOf(AttrKind kind) { return kAttrTypes[static_cast<int>(kind)].type; }

Result<int64_t> StoredNumberOf(DType dtype) {
  for (const auto& [known, number] : kStoredNumbers) {
    if (known == dtype) return number;
  }
  return Unsupported("a plugin cannot be given a tensor of {}", dtype)
      .Fix("cast it in the model to a float, integer, complex or bool type of 8 bits or more");
}

DType DTypeStoredAs(int64_t number) {
  for (const auto& [dtype, known] : kStoredNumbers) {
    if (known == number) return dtype;
  }
  return DType::kUndefined;
}

Result<Attribute> ToStoredDTypes(const Attribute& given, AttrType type) {
  if (!HoldsDTypes(type)) return given;
  ASSIGN_OR_RETURN(const Attribute value, ConvertAttribute(given, KindOf(type)));
  std::vector<int64_t> numbers = NumbersOf(value);
  for (int64_t& number : numbers) {
    ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(number));
    ASSIGN_OR_RETURN(number, StoredNumberOf(dtype));
  }
  return type == AttrType::kType ? Attribute(numbers[0]) : Attribute(std::move(numbers));
}

Attribute FromStoredDTypes(const Attribute& stored, AttrType type) {
  if (!HoldsDTypes(type)) return stored;
  std::vector<int64_t> numbers = NumbersOf(stored);
  for (int64_t& number : numbers) number = static_cast<int64_t>(DTypeStoredAs(number));
  return type == AttrType::kType ? Attribute(numbers[0]) : Attribute(std::move(numbers));
}

}  // namespace openatc
