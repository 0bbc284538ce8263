// An operator's page, for opptool doc and Python's help().
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <utility>

#include "atc/operators/operator_list.h"
#include "base/quote.h"
#include "plugin/ge/catalog.h"
#include "plugin/ge/convert.h"
#include "plugin/python/operator.h"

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

bool HoldsBools(GeAttrType type) {
  return type == GeAttrType::kBool || type == GeAttrType::kListBool;
}

bool HoldsDTypes(GeAttrType type) {
  return type == GeAttrType::kType || type == GeAttrType::kListType;
}

std::string ValueText(const Attribute& value, GeAttrType type) {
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

// A prototype tells apart what an OpDef does not, and keeps the types of its ports as text.
GePrototype PrototypeOf(const OpDef& def) {
  if (def.set != OpSet::kCustom) return {};
  const Result<ge::Operator> op = CreateGeOperator("", def.name);
  return op.ok() ? ge::HandleAccess::Of(*op)->prototype : GePrototype();
}

std::string PortTypes(const OpDef& def, const PortDef& port, std::string written) {
  for (const auto& [symbol, types] : def.symbols) {
    if (symbol != port.type) continue;
    // Symbols that the schema did not name.
    if (symbol.starts_with('#')) return AbbreviateTypes(types);
    return fmt::format("{} ({})", symbol, AbbreviateTypes(types));
  }
  std::erase(written, '"');
  return !port.type.empty() ? port.type : !written.empty() ? written : "any";
}

Rows PortRows(const OpDef& def, ArrayRef<PortDef> ports, ArrayRef<GePrototype::Port> declared) {
  constexpr std::string_view kArities[] = {"", ", optional", ", any number"};
  Rows rows;
  for (size_t i = 0; i < ports.size(); ++i) {
    std::string text = PortTypes(def, ports[i], i < declared.size() ? declared[i].types : "");
    rows.emplace_back(ports[i].name, text.append(kArities[static_cast<int>(ports[i].arity)]));
  }
  return rows;
}

GeAttrType TypeOf(const OpDef& def, const AttrDef& attr) {
  const PythonOperator* python = def.set == OpSet::kCustom ? FindPythonOperator(def.name) : nullptr;
  if (python != nullptr && llvm::is_contained(python->bool_attrs, attr.name)) {
    return attr.kind == AttrKind::kInt ? GeAttrType::kBool : GeAttrType::kListBool;
  }
  const GePrototype prototype = PrototypeOf(def);
  const GePrototype::Attr* declared = prototype.FindAttr(attr.name);
  return declared != nullptr ? declared->type : PlainTypeOf(attr.kind);
}

Rows AttributeRows(const ListedOperator& op) {
  Rows rows;
  for (const AttrDef& attr : op.def.attrs) {
    const GeAttrType type = TypeOf(op.def, attr);
    std::string text(NameOf(type));
    if (const std::optional<Attribute> value = DefaultAsGiven(op, attr)) {
      text += " = " + ValueText(*value, type);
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

bool IsOfBools(const ListedOperator& op, const AttrDef& attr) {
  return HoldsBools(TypeOf(op.def, attr));
}

std::optional<Attribute> DefaultAsGiven(const ListedOperator& op, const AttrDef& attr) {
  if (!attr.default_value || !HoldsDTypes(TypeOf(op.def, attr))) return attr.default_value;
  const auto renumber = [](int64_t number) {
    const Result<DType> dtype = FromGe(static_cast<ge::DataType>(number));
    return static_cast<int64_t>(dtype.ok() ? *dtype : DType::kUndefined);
  };
  const Attribute& value = *attr.default_value;
  if (value.kind() == AttrKind::kInt) return Attribute(renumber(value.Int()));
  std::vector<int64_t> numbers;
  for (const int64_t number : value.Ints()) numbers.push_back(renumber(number));
  return Attribute(std::move(numbers));
}

std::string DescribeOperator(const ListedOperator& op) {
  const OpDef& def = op.def;
  const GePrototype prototype = PrototypeOf(def);
  std::string text = def.doc.empty() ? "" : def.doc + "\n";
  text += Section("Inputs", PortRows(def, def.inputs, prototype.inputs));
  text += Section("Outputs", PortRows(def, def.outputs, prototype.outputs));
  text += Section("Attributes", AttributeRows(op));
  text += fmt::format("\nDevices: {}\n", llvm::join(op.Devices(), ", "));
  text += fmt::format("Source:  {}{}\n", op.SourceText(),
                      op.target.empty() ? "" : ", which maps it to " + op.target);
  for (const std::string& file : op.shadowed) text += fmt::format("Shadows: {}\n", file);
  return text.substr(text.starts_with('\n') ? 1 : 0);
}

}  // namespace openatc
