#include "tools/opptool/scaffold/operator_spec.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/quote.h"
#include "parser/plugin/schema_mapping.h"
#include "plugin/catalog.h"

namespace openatc::scaffold {
namespace {

constexpr TypeSet kPluginTypes{kNumberTypes, kComplexTypes, DType::kBool};
constexpr int kUsualRanks = 8;

// A port's value in each node; null where the node lacks it, or its type is not known.
using Column = std::vector<const Type*>;

const Type* IfKnown(const Type& type) { return type.dtype == DType::kUndefined ? nullptr : &type; }

Column InputColumn(const OperatorSpec& op, size_t index) {
  Column column;
  for (const MissingNode& node : op.nodes) {
    column.push_back(index < node.inputs.size() ? IfKnown(node.inputs[index].type) : nullptr);
  }
  return column;
}

Column OutputColumn(const OperatorSpec& op, size_t index) {
  Column column;
  for (const MissingNode& node : op.nodes) {
    column.push_back(index < node.outputs.size() ? IfKnown(node.outputs[index]) : nullptr);
  }
  return column;
}

bool AgreeInType(const Column& a, const Column& b) {
  return std::ranges::equal(a, b,
                            [](auto* x, auto* y) { return !x || !y || x->dtype == y->dtype; });
}

std::string TypeText(const Type& type) {
  Lines dims;
  for (const Dim dim : type.shape) {
    dims.push_back(dim.is_unknown()
                       ? "?"
                       : Shown(dim.name().empty() ? dim.ToString() : std::string(dim.name())));
  }
  return fmt::format("{}[{}]", type.dtype, type.shape.has_rank() ? Join(dims, ",") : "...");
}

// Its types stay empty if the model shows none.
Port PortOf(std::string name, const Column& column) {
  Port port{.name = std::move(name)};
  std::set<int> ranks;
  for (const Type* type : column) {
    if (type == nullptr) continue;
    if (!llvm::is_contained(port.dtypes, type->dtype)) port.dtypes.push_back(type->dtype);
    if (port.example.empty()) port.example = TypeText(*type);
    if (type->shape.has_rank()) ranks.insert(type->shape.rank());
  }
  if (ranks.size() == 1) port.rank = *ranks.begin();
  return port;
}

// Where a list of inputs starts. One input more or less is taken for an optional one.
std::optional<size_t> VariadicStart(const OperatorSpec& op, size_t fewest, size_t most) {
  if (fewest == 0 || most - fewest < 2 || op.HasGaps()) return std::nullopt;
  const auto is_like_all_later = [&](size_t index) {
    for (size_t later = index + 1; later < most; ++later) {
      if (!AgreeInType(InputColumn(op, index), InputColumn(op, later))) return false;
    }
    return true;
  };
  for (size_t start = 0; start < fewest; ++start) {
    if (is_like_all_later(start)) return start;
  }
  return std::nullopt;
}

void MergeInputs(OperatorSpec& op) {
  const auto count = [](const MissingNode& node) { return node.inputs.size(); };
  const size_t fewest = count(*std::ranges::min_element(op.nodes, {}, count));
  const size_t most = count(*std::ranges::max_element(op.nodes, {}, count));
  const std::optional<size_t> variadic = VariadicStart(op, fewest, most);
  const size_t num_single = variadic.value_or(most);
  for (size_t i = 0; i < num_single + (variadic ? 1 : 0); ++i) {
    const std::string name = num_single == 1 ? "x" : fmt::format("x{}", i);
    Port& port = op.inputs.emplace_back(PortOf(i == variadic ? "xs" : name, InputColumn(op, i)));
    const auto lacks_it = [&](auto& node) {
      return i >= count(node) || node.inputs[i].name.empty();
    };
    if (llvm::any_of(op.nodes, lacks_it)) port.arity = Arity::kOptional;
    if (i == variadic) port.arity = Arity::kDynamic;
    if (port.dtypes.empty()) {
      port.dtypes = {DType::kF32};
      port.example = "of a type that the model does not show; f32 is a guess";
    }
    if (!op.t_input && port.dtypes.size() > 1 && port.arity != Arity::kOptional) op.t_input = i;
  }
  for (size_t i = 0; op.t_input && i < op.inputs.size(); ++i) {
    if (!AgreeInType(InputColumn(op, i), InputColumn(op, *op.t_input))) continue;
    op.inputs[i].follows_t = true;
    op.inputs[i].dtypes = op.inputs[*op.t_input].dtypes;
  }
}

// `column` has its values in every node, and `firsts` only the first of each node.
void AddOutput(OperatorSpec& op, std::string name, const Column& column, const Column& firsts) {
  Port& port = op.outputs.emplace_back(PortOf(std::move(name), column));
  if (port.dtypes.empty()) port.remark = " Its element type is a guess too.";
  if (op.t_input && AgreeInType(firsts, InputColumn(op, *op.t_input))) {
    port.follows_t = true;
    port.dtypes = op.inputs[*op.t_input].dtypes;
  } else if (port.dtypes.empty()) {
    port.dtypes = {op.inputs.empty() ? DType::kF32 : op.inputs[0].dtypes[0]};
  } else if (port.dtypes.size() > 1) {
    port.remark = " TODO: its element type differs among the nodes, and this is the first one's.";
    port.dtypes.resize(1);
  }
}

// With `num_single` ports, and one more for all further outputs up to `most`.
void SetOutputs(OperatorSpec& op, size_t num_single, size_t most) {
  op.outputs.clear();
  for (size_t i = 0; i < num_single; ++i) {
    const Column column = OutputColumn(op, i);
    AddOutput(op, num_single == 1 ? "y" : fmt::format("y{}", i), column, column);
  }
  if (num_single < most) {
    Column rest;
    for (size_t i = num_single; i < most; ++i) llvm::append_range(rest, OutputColumn(op, i));
    AddOutput(op, "ys", rest, OutputColumn(op, num_single));
    op.outputs.back().arity = Arity::kDynamic;
  }
  GuessShapes(op);
}

// An attribute that gives the number of outputs from `start` on, in every node. Where that number
// never varies, only its name tells it from one that is equal by chance.
Formula FindCount(const OperatorSpec& op, size_t start, bool varies) {
  using Kind = Formula::Kind;
  static const RE2 kCountNames(
      "(n|num|number_of)_?(out|split|chunk|part|section|slice|piece).*|.*output_(count|num)|"
      "splits?|split_sizes?|size_splits|chunks|parts|pieces|sections|slice_points?");
  for (int i = 0; i < op.attrs.size(); ++i) {
    const Attr& attr = op.attrs[i];
    if (!attr.is_required || attr.is_bool) continue;
    if (!varies && (start > 0 || !RE2::FullMatch(attr.name, kCountNames))) continue;
    const Formula length{Kind::kLength, i};
    for (const Formula& count :
         {Formula{Kind::kAttribute, i}, length, length + Formula::Number(1)}) {
      const auto gives_it = [&](const MissingNode& node) {
        const auto of_leaf = [&](const Formula& leaf) { return op.AttributeValue(leaf, node, 0); };
        return Evaluate(count, of_leaf) == std::ssize(node.outputs) - static_cast<int64_t>(start);
      };
      if (llvm::all_of(op.nodes, gives_it)) return count;
    }
  }
  return {};
}

// The last outputs are a list if an attribute counts them, or if their number varies by more than
// one and a single rule explains them all. Otherwise those that a node lacks are optional.
void MergeOutputs(OperatorSpec& op, bool sees_outputs) {
  const auto count = [](const MissingNode& node) { return node.outputs.size(); };
  const size_t fewest = count(*std::ranges::min_element(op.nodes, {}, count));
  const size_t most = std::max<size_t>(count(*std::ranges::max_element(op.nodes, {}, count)), 1);
  size_t start = most - 1;  // of those that agree in type
  while (start > 0 && AgreeInType(OutputColumn(op, start - 1), OutputColumn(op, start))) --start;
  for (; start < fewest && most > 1; ++start) {
    op.count = FindCount(op, start, fewest < most);
    if (op.count.is_open() && (!sees_outputs || most - fewest < 2)) continue;
    SetOutputs(op, start, most);
    if (!op.count.is_open() || !op.outputs.back().is_unexplained) return;
  }
  SetOutputs(op, most, most);
}

// ONNX has no bool, so only the name can tell one.
bool IsFlag(const Attr& attr, ArrayRef<Attribute> values) {
  const auto starts_name = [&](const char* word) { return attr.name.starts_with(word); };
  constexpr const char* kWords[] = {"is_", "has_", "use_", "with_", "enable_"};
  return llvm::any_of(kWords, starts_name) &&
         llvm::all_of(values, [](auto& value) { return value.Int() == 0 || value.Int() == 1; });
}

// A prototxt writes a list of one as it does a single value.
void FindCaffeLists(OperatorSpec& op) {
  std::set<std::string> lists;
  for (const MissingNode& node : op.nodes) {
    for (const auto& [name, value] : node.attrs) {
      if (value.kind() >= AttrKind::kListInt) lists.insert(name);
    }
  }
  for (MissingNode& node : op.nodes) {
    for (const std::string& name : lists) {
      if (const Attribute* value = node.attrs.Find(name)) node.attrs.Set(name, AsList(*value));
    }
  }
}

Status MergeAttributes(OperatorSpec& op) {
  Namer namer;
  namer.Reserve("x0");  // what a shape rule calls the first input
  Lines ports = {"y", "ys"};
  for (const Port& port : op.inputs) ports.push_back(port.name);
  for (const MissingNode& node : op.nodes) {
    while (ports.size() < 2 + op.inputs.size() + node.outputs.size()) {
      ports.push_back(fmt::format("y{}", ports.size() - 2 - op.inputs.size()));
    }
  }
  for (const std::string& port : ports) {
    for (const char* suffix : {"", "_data", "_shape", "_count"}) namer.Reserve(port + suffix);
    for (int axis = 0; axis < kUsualRanks; ++axis)
      namer.Reserve(fmt::format("{}_dim{}", port, axis));
  }
  std::map<std::string, std::vector<Attribute>> by_name;
  for (const MissingNode& node : op.nodes) {
    for (const auto& [name, value] : node.attrs) by_name[name].push_back(value);
  }
  for (const auto& entry : by_name) {
    const std::vector<Attribute>& values = entry.second;
    const auto serves_all = [&](const Attribute& one) {
      return llvm::all_of(values, [&](auto& v) { return ConvertAttribute(v, one.kind()).ok(); });
    };
    const auto widest = llvm::find_if(values, serves_all);
    const std::string attribute = "its attribute " + Quote(entry.first);
    if (widest == values.end()) {
      return CannotServe(op, attribute + " is of different kinds in different nodes",
                         "export it as one kind");
    }
    if (widest->kind() == AttrKind::kListTensor || entry.first.find('\0') != std::string::npos) {
      return CannotServe(op, attribute + " is a list of tensors, or has a zero byte in its name",
                         "make the tensors inputs, or rename it");
    }
    Attr& attr = op.attrs.emplace_back(entry.first, namer.VariableName(entry.first), widest->kind(),
                                       values.size() == op.nodes.size());
    attr.is_bool = attr.kind == AttrKind::kInt &&
                   (IsFlag(attr, values) || llvm::is_contained(op.nodes[0].flags, attr.model_name));
  }
  return OkStatus();
}

Status CheckNode(const OperatorSpec& op, const MissingNode& node) {
  const std::string origin = node.key.ToString();
  const Result<OriginKey> read = op.is_caffe() ? node.key : ParseOnnxOrigin(origin);
  if (!read.ok() || read->domain != node.key.domain || read->type != node.key.type ||
      origin.empty() || origin.find('\0') != std::string::npos) {
    return CannotServe(op, "no OriginOpType can spell its domain and type",
                       "give it a type, no zero bytes, and a domain without ::");
  }
  if (node.has_graphs) {
    return CannotServe(op, "it has a graph or a type as an attribute, which no kernel can be given",
                       "export it with If, Loop or a function");
  }
  std::vector<Type> types = node.outputs;
  for (const MissingNode::Input& input : node.inputs) types.push_back(input.type);
  for (const Type& type : types) {
    if (!IfKnown(type) || (type.is_tensor() && kPluginTypes.Has(type.dtype))) continue;
    return CannotServe(op, fmt::format("it has a value of {}, which no plugin can be given", type),
                       "convert it to a tensor of numbers outside the node");
  }
  return OkStatus();
}

}  // namespace

bool Attr::NamesAxes() const {
  static const RE2 kAxisNames("(.*_)?(axis|axes|perm)|dims?|(split|concat)_dim");
  return RE2::FullMatch(name, kAxisNames);
}

std::string OperatorSpec::Title() const {
  return Shown(is_caffe() ? key().type : key().domain + "::" + key().type);
}

std::optional<int64_t> OperatorSpec::AttributeValue(const Formula& leaf, const MissingNode& node,
                                                    size_t position) const {
  using Kind = Formula::Kind;
  const Attribute* value = node.attrs.Find(attrs[leaf.index].model_name);
  const bool wants_list = leaf.kind != Kind::kAttribute;
  if (value == nullptr || value->kind() != (wants_list ? AttrKind::kListInt : AttrKind::kInt)) {
    return std::nullopt;
  }
  if (!wants_list) return value->Int();
  if (leaf.kind == Kind::kLength) return value->Ints().size();
  const size_t item = leaf.kind == Kind::kItem ? leaf.value : position;
  return item < value->Ints().size() ? std::optional(value->Ints()[item]) : std::nullopt;
}

bool HoldsSizes(const MissingNode::Input& input) {
  constexpr int64_t kMostElements = 8;
  return input.constant && kIntegerTypes.Has(input.constant->dtype()) &&
         input.constant->size() <= kMostElements;
}

bool OperatorSpec::HasGaps() const {
  return llvm::any_of(nodes, [](const MissingNode& node) {
    return llvm::any_of(node.inputs, [](const auto& input) { return input.name.empty(); });
  });
}

Status CannotServe(const OperatorSpec& op, std::string_view cause, std::string_view remedy) {
  return Unsupported("{}", cause).At("operator " + Quote(op.key().ToString())).Fix(remedy);
}

Result<std::vector<OperatorSpec>> MergeNodes(const std::vector<MissingNode>& nodes,
                                             bool sees_outputs) {
  std::vector<OperatorSpec> ops;
  std::map<std::pair<std::string, std::string>, size_t> positions;
  for (const MissingNode& node : nodes) {
    const auto [entry, is_new] =
        positions.try_emplace({node.key.domain, node.key.type}, ops.size());
    OperatorSpec& op = is_new ? ops.emplace_back() : ops[entry->second];
    op.nodes.push_back(node);
    RETURN_IF_ERROR(CheckNode(op, node));
    const std::string origin = node.key.ToString();
    if (!llvm::is_contained(op.origins, origin)) op.origins.push_back(origin);
  }
  Namer types;
  Namer stems;
  for (OperatorSpec& op : ops) {
    op.name = types.TypeName(op.key().type);
    // It must not take the place of GE's operator, or of another package's.
    while (LookUpOperator(op.name).is_declared || LookUpOperator(op.name).has_kernel())
      op.name = types.TypeName("Custom" + op.name);
    op.stem = stems.VariableName(op.name);
    MergeInputs(op);
    if (op.is_caffe()) FindCaffeLists(op);
    RETURN_IF_ERROR(MergeAttributes(op));
    MergeOutputs(op, sees_outputs);
  }
  return ops;
}

}  // namespace openatc::scaffold
