// An operator's page, for opptool doc and Python's help().
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <utility>

#include "atc/operators/operator_list.h"
#include "base/quote.h"
#include "register/definition/claims.h"

namespace openatc {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

void AppendItem(std::string& list, std::string_view item, std::string_view separator = ", ") {
  list.append(list.empty() ? "" : separator).append(item);
}

template <typename Items, typename Format>
std::string ListText(const Items& items, Format format) {
  std::string text;
  for (const auto& item : items) AppendItem(text, format(item));
  return "[" + text + "]";
}

std::string ValueText(const Attribute& value, AttrType type) {
  const auto integer = [&](int64_t n) {
    if (HoldsDTypes(type)) return fmt::format("{}", static_cast<DType>(n));
    return HoldsBools(type) ? fmt::format("{}", n != 0) : std::to_string(n);
  };
  const auto real = [](float x) { return fmt::format("{}", x); };
  const auto tensor = [](const Tensor& t) { return t.TypeText(); };
  switch (value.kind()) {
    case AttrKind::kInt:
      return integer(value.Int());
    case AttrKind::kFloat:
      return real(value.Float());
    case AttrKind::kString:
      return Quote(value.String());
    case AttrKind::kTensor:
      return tensor(value.AsTensor());
    case AttrKind::kListInt:
      return ListText(value.Ints(), integer);
    case AttrKind::kListFloat:
      return ListText(value.Floats(), real);
    case AttrKind::kListString:
      return ListText(value.Strings(), Quote);
    default:
      return ListText(value.Tensors(), tensor);
  }
}

std::string PortTypes(const OpDef& def, const PortDef& port) {
  if (const TypeSet* types = def.FindSymbol(port.type)) {
    return fmt::format("{} ({})", port.type, AbbreviateTypes(*types));
  }
  return !port.type.empty() ? port.type : AbbreviateTypes(port.listed.value_or(kAllTypes));
}

Rows PortRows(const OpDef& def, PortSide side) {
  constexpr std::string_view kArities[] = {"", ", optional", ", any number"};
  Rows rows;
  for (const PortDef& port : def.ports(side)) {
    rows.emplace_back(port.name,
                      PortTypes(def, port).append(kArities[static_cast<int>(port.arity)]));
  }
  return rows;
}

Rows AttributeRows(const OpDef& def) {
  Rows rows;
  for (const AttrDef& attr : def.attrs) {
    std::string text(NameOf(attr.type()));
    if (attr.default_value) {
      text += " = " + ValueText(FromStoredDTypes(*attr.default_value, attr.type()), attr.type());
    } else {
      text += attr.is_required ? ", required" : ", optional";
    }
    rows.emplace_back(attr.name, text);
  }
  return rows;
}

std::string Section(std::string_view title, const Rows& rows) {
  if (rows.empty()) return "";
  size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size());
  std::string text = fmt::format("\n{}\n", title);
  for (const auto& [name, detail] : rows)
    text += fmt::format("  {:<{}}  {}\n", name, width, detail);
  return text;
}

}  // namespace

std::string AbbreviateTypes(TypeSet types) {
  constexpr std::pair<std::string_view, TypeSet> kFamilies[] = {{"any", kAllTypes},
                                                                {"floats", kFloatTypes},
                                                                {"integers", kIntegerTypes},
                                                                {"8-bit floats", kFloat8Types}};
  std::vector<DType> rest;
  for (int number = 1; number < kNumDTypes; ++number) {
    if (types.Has(static_cast<DType>(number))) rest.push_back(static_cast<DType>(number));
  }
  std::string text;
  for (const auto& [name, family] : kFamilies) {
    TypeSet covered;
    std::vector<DType> others;
    for (const DType dtype : rest) {
      if (family.Has(dtype)) {
        covered = {covered, dtype};
      } else {
        others.push_back(dtype);
      }
    }
    if (covered.ToString() != family.ToString()) continue;
    AppendItem(text, name);
    rest = std::move(others);
  }
  for (const DType dtype : rest) AppendItem(text, NameOf(dtype));
  return text;
}

std::string DescribeOperator(const ListedOperator& op) {
  const OpDef& def = op.def;
  std::string text = def.doc.empty() ? "" : def.doc + "\n";
  text += Section("Inputs", PortRows(def, PortSide::kInput));
  text += Section("Outputs", PortRows(def, PortSide::kOutput));
  text += Section("Attributes", AttributeRows(def));
  text += fmt::format("\nDevices: {}\n", llvm::join(op.Devices(), ", "));
  if (def.set == OpSet::kCustom && !ClaimsOf(def).empty()) {
    text += fmt::format("Claims:  {}\n", llvm::join(ClaimsOf(def), ", "));
  }
  text += fmt::format("Source:  {}{}\n", op.SourceText(),
                      op.target.empty() ? "" : ", which maps it to " + op.target);
  for (const std::string& file : op.shadowed) text += fmt::format("Shadows: {}\n", file);
  return text.substr(text.starts_with('\n') ? 1 : 0);
}

}  // namespace openatc
