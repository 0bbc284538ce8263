#include "register/definition/infer.h"

#include <algorithm>
#include <utility>

#include "base/quote.h"
#include "graph/ir/limits.h"
#include "register/definition/op_def.h"
#include "register/definition/source_terms.h"
#include "register/definition/traced_shapes.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

// The most elements that a rule is shown one by one when their values are not known.
constexpr int64_t kMaxListedElements = 4096;

// A dynamic port takes the values that the fixed ones leave. Null past the last port.
const PortDef* PortAt(const std::vector<PortDef>& ports, int index, int count) {
  const int num_ports = static_cast<int>(ports.size());
  for (int i = 0; i <= index && i < num_ports; ++i) {
    if (ports[i].arity != Arity::kDynamic) continue;
    const int from_end = count - index;
    return from_end < num_ports - i ? &ports[num_ports - from_end] : &ports[i];
  }
  return index < num_ports ? &ports[index] : nullptr;
}

Status ConformPorts(const OpDef& def, const Node& node) {
  const auto misfit = [&](std::string_view cause) {
    return Invalid("{}", cause).Fix("make the node fit the operator " + def.Signature());
  };
  const auto required = [](const PortDef& port) { return port.arity == Arity::kRequired; };
  const int num_inputs = std::max<int>(node.num_inputs(), llvm::count_if(def.inputs, required));
  for (int i = 0; i < num_inputs; ++i) {
    const PortDef* port = PortAt(def.inputs, i, num_inputs);
    if (port == nullptr && node.input(i) != nullptr) {
      return misfit(fmt::format("it has {} inputs, and {} takes at most {}", num_inputs, def.name,
                                def.inputs.size()));
    }
    if (port != nullptr && port->arity != Arity::kOptional && node.input(i) == nullptr) {
      return misfit(fmt::format("its input {} ({}) is missing", i, port->name));
    }
  }
  const int num_outputs = node.num_outputs();
  if (num_outputs < llvm::count_if(def.outputs, required) ||
      (num_outputs > 0 && PortAt(def.outputs, num_outputs - 1, num_outputs) == nullptr)) {
    return misfit(fmt::format("{} cannot have {} outputs", def.name, num_outputs));
  }
  return OkStatus();
}

Status ConformAttributes(const OpDef& def, Attributes& attrs) {
  for (const AttrDef& attr : def.attrs) {
    const Attribute* given = attrs.Find(attr.name);
    if (given == nullptr && attr.is_required) {
      return Invalid("the required attribute {} ({}) is missing", Quote(attr.name),
                     NameOf(attr.kind))
          .Fix(def.set == OpSet::kBuiltin
                   ? "add the attribute to the node"
                   : "add the attribute to the node, and have the parser plugin set it");
    }
    if (given == nullptr && attr.default_value) attrs.Set(attr.name, *attr.default_value);
    if (given == nullptr || given->kind() == attr.kind) continue;
    const Result<Attribute> converted = ConvertAttribute(*given, attr.kind);
    if (!converted.ok()) return converted.status().At("attribute " + Quote(attr.name));
    attrs.Set(attr.name, *converted);
  }
  if (def.set != OpSet::kBuiltin) return OkStatus();
  for (const Attributes::Entry& entry : attrs) {
    if (def.FindAttr(entry.first) == nullptr) {
      return Invalid("{} has no attribute {}", def.name, Quote(entry.first))
          .Fix("remove it, or check the model's opset; the operator is " + def.Signature());
    }
  }
  return OkStatus();
}

// The element types that an operator's symbols stand for at one node.
class Bindings {
 public:
  explicit Bindings(const OpDef& def) : def_(def), bound_(def.symbols.size(), DType::kUndefined) {}

  Status Bind(const PortDef& port, const Type& type) {
    if (!type.is_tensor()) {
      return Invalid("input {} is {}, not a tensor", port.name, type).Fix("give the node a tensor");
    }
    const size_t symbol = SymbolIndex(port.type);
    const DType expected = Lookup(port.type);
    const bool is_open = expected == DType::kUndefined && symbol < bound_.size();
    const TypeSet allowed = is_open ? def_.symbols[symbol].second : TypeSet(expected);
    if (!allowed.Has(type.dtype)) {
      const bool is_shared = !is_open && symbol < bound_.size();
      return Invalid("input {} is {}, where {} takes {}{}", port.name, type, def_.name, allowed,
                     is_shared ? " to match its earlier inputs" : "")
          .Fix("put a Cast ahead of the node, or change the type of the model's input");
    }
    if (is_open) bound_[symbol] = type.dtype;
    return OkStatus();
  }

  DType Lookup(std::string_view port_type) const {
    const size_t symbol = SymbolIndex(port_type);
    return symbol < bound_.size() ? bound_[symbol]
                                  : DTypeNamed(port_type).value_or(DType::kUndefined);
  }

 private:
  size_t SymbolIndex(std::string_view name) const {
    return llvm::find_if(def_.symbols, [&](const auto& symbol) { return symbol.first == name; }) -
           def_.symbols.begin();
  }

  const OpDef& def_;
  SmallVector<DType, 8> bound_;
};

Status CheckOutputShape(const Shape& shape, int output) {
  RETURN_IF_ERROR(CheckRank(shape.rank()));
  if (llvm::none_of(shape, [](Dim dim) { return dim.is_constant() && dim.value() < 0; })) {
    return OkStatus();
  }
  return Invalid("output {} would have the shape {}", output, shape)
      .Fix("check the input shapes against the node's attributes");
}

}  // namespace

const Type& OperandContext::type(int index) const {
  static const Type& absent = *new Type;
  return has_input(index) ? *operands_[index].type : absent;
}

InferContext::InferContext(const Node& node, ArrayRef<Operand> operands, bool follows_elements)
    : OperandContext(node, operands),
      outputs_(node.num_outputs()),
      follows_elements_(follows_elements) {}

void InferContext::Consult(int index) {
  if (has_input(index) && !llvm::is_contained(consulted_, index)) consulted_.push_back(index);
}

const Tensor* InferContext::constant(int index) {
  Consult(index);
  return data(index);
}

std::optional<Dims> InferContext::constant_ints(int index) {
  const std::optional<DimList> values = ints(index);
  if (!values) return std::nullopt;
  const Shape as_shape(*values);
  return as_shape.is_static() ? std::optional(as_shape.ToDims()) : std::nullopt;
}

std::optional<DimList> InferContext::ints(int index) {
  if (const Tensor* tensor = constant(index);
      tensor != nullptr && kRealTypes.Has(tensor->dtype())) {
    const Dims values = tensor->ToInts();
    return DimList(values.begin(), values.end());
  }
  if (const auto& known = type(index).elements) return DimList(known->begin(), known->end());
  const Dim count = shape(index).NumElements();
  if (!count.is_constant() || count.value() > kMaxListedElements) return std::nullopt;
  return DimList(count.value(), Dim::Unknown());
}

std::optional<std::vector<Dim>> InferContext::elements(int index) const {
  if (!follows_elements_ || !TracksElements(dtype(index), shape(index))) return std::nullopt;
  if (const Tensor* tensor = data(index)) {
    const Dims values = tensor->ToInts();
    return std::vector<Dim>(values.begin(), values.end());
  }
  if (type(index).elements) return type(index).elements;
  return std::vector<Dim>(shape(index).NumElements().value(), Dim::Unknown());
}

Status InferContext::SetShape(int index, Shape shape) {
  RETURN_IF_ERROR(CheckOutputShape(shape, index));
  output(index).shape = std::move(shape);
  return OkStatus();
}

void InferContext::SetElements(int index, ArrayRef<Dim> values) {
  Type& type = output(index);
  if (!follows_elements_ || !TracksElements(type.dtype, type.shape) ||
      type.shape.NumElements() != static_cast<int64_t>(values.size())) {
    return;
  }
  type.elements = values.vec();
  for (Dim& value : *type.elements) {
    // The tensor would hold it wrapped.
    if (type.dtype == DType::kI32 && value.is_constant() &&
        !std::in_range<int32_t>(value.value())) {
      value = static_cast<int32_t>(value.value());
    }
  }
}

Status Conform(const OpDef& def, Node& node) {
  // A custom node may have several dynamic ports, which SlotStarts checks.
  const auto is_dynamic = [](const PortDef& port) { return port.arity == Arity::kDynamic; };
  const bool has_dynamic =
      llvm::any_of(def.inputs, is_dynamic) || llvm::any_of(def.outputs, is_dynamic);
  if (def.set == OpSet::kBuiltin || !has_dynamic) RETURN_IF_ERROR(ConformPorts(def, node));
  return ConformAttributes(def, node.attrs);
}

Status RunTypeRule(const OpDef& def, InferContext& context) {
  if (def.infers_types) return def.infer_type(context);
  Bindings bindings(def);
  for (int i = 0; i < context.num_inputs(); ++i) {
    const PortDef* port = PortAt(def.inputs, i, context.num_inputs());
    if (port == nullptr || port->type.empty() || !context.has_input(i)) continue;
    RETURN_IF_ERROR(bindings.Bind(*port, context.type(i)));
  }
  for (int i = 0; i < context.num_outputs(); ++i) {
    const PortDef* port = PortAt(def.outputs, i, context.num_outputs());
    if (port != nullptr) context.output(i).dtype = bindings.Lookup(port->type);
  }
  return def.infer_type ? def.infer_type(context) : OkStatus();
}

Status RunRules(const OpDef& def, InferContext& context) {
  RETURN_IF_ERROR(RunTypeRule(def, context));
  bool all_ranked = true;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (def.via_float && kHalfTypes.Has(context.dtype(i))) return NoKernelFor(context.dtype(i));
    RETURN_IF_ERROR(CheckRank(context.shape(i).rank()));
    all_ranked &=
        !context.has_input(i) || !context.type(i).is_tensor() || context.shape(i).has_rank();
  }
  if (def.infer_shape && (all_ranked || def.accepts_unranked)) {
    RETURN_IF_ERROR(def.infer_shape(context));
  }
  if (def.set == OpSet::kCustom) RETURN_IF_ERROR(ApplyTracedShapes(def, context));
  for (int i = 0; i < context.num_outputs(); ++i) {
    Type& output = context.output(i);
    if (output.kind == ValueKind::kTensor && output.dtype == DType::kUndefined) {
      return Invalid("nothing gives the element type of output {}", i)
          .Fix("check the node's inputs and attributes; a custom operator needs InferDataType");
    }
    RETURN_IF_ERROR(CheckOutputShape(output.shape, i));
    // A rule that copies an input's type and then changes the shape leaves these behind.
    if (output.elements &&
        (!output.is_tensor() || !TracksElements(output.dtype, output.shape) ||
         output.shape.NumElements() != static_cast<int64_t>(output.elements->size()))) {
      output.elements.reset();
    }
  }
  return OkStatus();
}

SmallVector<Operand, 6> OperandsOf(const Node& node) {
  SmallVector<Operand, 6> operands;
  for (const Value* input : node.inputs()) {
    operands.push_back(input != nullptr ? Operand{&input->type, input->constant()} : Operand{});
  }
  return operands;
}

Status InferNode(Node& node) {
  const Status status = [&]() -> Status {
    if (node.def == nullptr && node.set() == OpSet::kCustom) {
      return Error(Code::kNotFound, "no package has been searched for its operator");
    }
    if (node.def == nullptr) {
      ASSIGN_OR_RETURN(node.def, RequireBuiltIn(node.op()));
    }
    const OpDef* def = node.def;
    RETURN_IF_ERROR(Conform(*def, node));
    const SmallVector<Operand, 6> operands = OperandsOf(node);
    InferContext context(node, operands);
    RETURN_IF_ERROR(InSourceTerms(RunRules(*def, context), node, operands));
    for (Value* output : node.outputs())
      output->type = std::move(context.output(output->output_index()));
    return OkStatus();
  }();
  return status.ok() ? status : status.At(node.Describe());
}

Status InferGraph(Graph& graph) {
  for (Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs) {
      RETURN_IF_ERROR(InferGraph(*subgraph.graph).At(node.Describe()));
    }
    RETURN_IF_ERROR(InferNode(node));
  }
  return OkStatus();
}

Status SameShape(InferContext& c) { return c.SetShape(0, c.shape(0)); }

Status BroadcastShape(InferContext& c) {
  Shape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.has_input(i)) continue;
    ASSIGN_OR_RETURN(shape, Broadcast(shape, c.shape(i)));
  }
  return c.SetShape(0, std::move(shape));
}

}  // namespace openatc
