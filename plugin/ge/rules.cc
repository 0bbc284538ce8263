#include "plugin/ge/rules.h"

#include "exe_graph/runtime/infer_shape_context.h"
#include "plugin/ge/call.h"
#include "plugin/ge/convert.h"
#include "plugin/ge/custom_kernel.h"
#include "plugin/ge/operator_node.h"
#include "plugin/ge/port_types.h"
#include "plugin/plugin_activity.h"

namespace openatc {
namespace {

// Each is null where there is none.
struct Rules {
  const GeClass* own = nullptr;
  const Piece* infer = nullptr;
  const Piece* verify = nullptr;
  const Piece* infer_shape = nullptr;
  const Piece* infer_type = nullptr;
};

bool HasFreeDims(const InferContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.has_input(i) && !c.shape(i).is_static()) return true;
  }
  return false;
}

// A rule's failure, with the inputs that it was shown.
Status WithInputs(const Status& status, const InferContext& c) {
  if (status.ok()) return status;
  std::string inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    inputs += fmt::format("{}{}", i == 0 ? "" : ", ", c.has_input(i) ? c.type(i).ToString() : "-");
  }
  return Error(status.code(), "{}\n         its inputs are {}", status.cause(), inputs)
      .Fix(HasFreeDims(c) ? "a rule sees -1 for a free dim: have it accept that, or fix the "
                            "sizes with --input_shape"
                          : status.fix());
}

// A plugin's arithmetic on -1 means nothing, so with a free dim only the rank is believed.
Status SetShape(InferContext& c, int output, DimsRef dims) {
  const Shape shape = FromGeDims(dims);
  return c.SetShape(output,
                    shape.has_rank() && HasFreeDims(c) ? Shape::OfRank(shape.rank()) : shape);
}

Status SetType(InferContext& c, int output, ge::DataType type) {
  if (type == ge::DT_UNDEFINED) return OkStatus();
  ASSIGN_OR_RETURN(c.output(output).dtype, FromGe(type));
  return OkStatus();
}

// For what a rule that succeeded has said of an output.
Status Blame(const PluginCallback& callback, int output, const Status& status) {
  if (status.ok()) return status;
  return PluginFault(callback, fmt::format("misdescribed output {}: {}", output, status.cause()));
}

const Tensor* ModelConstant(const Node& node, int slot) { return node.input(slot)->constant(); }

DType HintedType(const Node& node, int output) {
  const Attribute* hints = node.attrs.Find(kTypeHintsAttr);
  if (!hints || hints->kind() != AttrKind::kListInt || output >= hints->Ints().size()) return {};
  const Result<DType> hint = DTypeNumbered(hints->Ints()[output]);
  return hint.ok() ? *hint : DType::kUndefined;
}

// The types that hold unless a rule says otherwise.
Status PresetTypes(bool has_rule, InferContext& c) {
  ASSIGN_OR_RETURN(const auto inputs, TypedInputsOf(c));
  ASSIGN_OR_RETURN(const auto ports, PortsOfSlots(c.node(), PortSide::kOutput));
  for (int slot = 0; slot < ports.size(); ++slot) {
    DType& dtype = c.output(slot).dtype;
    dtype = ImpliedType(*c.node().def, *ports[slot], inputs);
    if (dtype == DType::kUndefined) dtype = HintedType(c.node(), slot);
    if (dtype == DType::kUndefined && has_rule && !inputs.empty()) dtype = inputs[0].dtype;
  }
  return OkStatus();
}

// Runs the verifier, and the INFER_FUNC if `infer`, on an operator that stands for the node.
Result<ge::Operator> RunOperatorRules(const Rules& op, bool infer, InferContext& c) {
  ASSIGN_OR_RETURN(ge::Operator handle, DecodeOperator(c.node()));
  // The plugin could point `handle` elsewhere.
  const std::shared_ptr<GeOperator> impl = ge::HandleAccess::Of(handle);
  GeOperator& view = *impl;
  for (int i = 0; i < view.inputs.size(); ++i) {
    if (c.has_input(i)) view.inputs[i].desc = ToGeDesc(c.type(i));
  }
  for (int i = 0; i < view.outputs.size(); ++i) view.outputs[i].desc = ToGeDesc(c.output(i));
  bool lacked_values = false;
  view.constant_of = [&](size_t input) {
    const Tensor* values = c.constant(static_cast<int>(input));
    lacked_values |= values == nullptr && c.has_input(static_cast<int>(input));
    return values;
  };
  Status status;
  if (op.verify != nullptr) {
    status = CallPlugin({"the verifier", view.type, op.verify->library},
                        [&] { return (*op.verify->As<GeVerifier>())(handle); });
  }
  if (status.ok() && infer && op.infer != nullptr) {
    status = CallPlugin({"the infer function", view.type, op.infer->library},
                        [&] { return (*op.infer->As<GeInferFunction>())(handle); });
  }
  view.constant_of = nullptr;
  if (!status.ok() && !lacked_values) return WithInputs(status, c);
  // It gets another chance when the values are there.
  for (int i = 0; !status.ok() && i < view.outputs.size(); ++i) {
    view.outputs[i].desc->SetUnknownDimNumShape();
  }
  return ge::HandleAccess::Wrap(impl);
}

// The class's own rules, on an instance that lives as long as this does.
struct ClassRules {
  static Result<ClassRules> Of(const Rules& op, const Node& node) {
    if (op.own == nullptr) return ClassRules();
    ASSIGN_OR_RETURN(auto instance, op.own->Construct(node));
    auto* rules = dynamic_cast<ge::ShapeInferOp*>(instance.get());
    return ClassRules{std::move(instance), rules};
  }

  std::shared_ptr<ge::BaseCustomOp> instance;
  ge::ShapeInferOp* rules = nullptr;
};

Status RunTypeFunction(const Rules& op, ge::ShapeInferOp* rules, GeCall& call, InferContext& c) {
  gert::InferDataTypeContext context(call);
  const PluginCallback callback = {"InferDataType", c.node().op(),
                                   rules ? op.own->library : op.infer_type->library};
  const Status status = CallPlugin(callback, [&] {
    return rules ? rules->InferDataType(&context)
                 : (*op.infer_type->As<GeTypeFunction>())(&context);
  });
  RETURN_IF_ERROR(WithInputs(status, c));
  for (int i = 0; i < c.num_outputs(); ++i) {
    RETURN_IF_ERROR(Blame(callback, i, SetType(c, i, call.outputs[i].GetDataType())));
  }
  return OkStatus();
}

Status RunShapeFunction(const Rules& op, ge::ShapeInferOp* rules, InferContext& c) {
  ASSIGN_OR_RETURN(const auto ports, PortsOfSlots(c.node(), PortSide::kInput));
  bool lacks_values = false;
  for (int slot = 0; slot < ports.size(); ++slot) {
    lacks_values |= ports[slot]->is_read_by_rule && c.has_input(slot) && !c.constant(slot);
  }
  if (lacks_values) return OkStatus();

  GeCall call;
  RETURN_IF_ERROR(call.Bind(c, c.outputs(), [&](int slot) {
    return ports[slot]->is_read_by_rule ? c.constant(slot) : ModelConstant(c.node(), slot);
  }));
  // A rule may append dims to the shape that it is given.
  for (gert::Tensor& output : call.outputs) output.MutableOriginShape().SetScalar();
  gert::InferShapeContext context(call);
  const PluginCallback callback = {"InferShape", c.node().op(),
                                   rules ? op.own->library : op.infer_shape->library};
  const Status status = CallPlugin(callback, [&] {
    return rules ? rules->InferShape(&context) : (*op.infer_shape->As<GeShapeFunction>())(&context);
  });
  RETURN_IF_ERROR(WithInputs(status, c));
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Result<Dims> dims = FromGert(call.outputs[i].GetOriginShape());
    RETURN_IF_ERROR(Blame(callback, i, dims.ok() ? SetShape(c, i, *dims) : dims.status()));
  }
  return OkStatus();
}

Status InferCustomTypes(const Rules& op, InferContext& c) {
  const PluginActivity activity(c.node());
  ASSIGN_OR_RETURN(const ClassRules own, ClassRules::Of(op, c.node()));
  RETURN_IF_ERROR(PresetTypes(own.rules || op.infer_shape || op.infer, c));
  GeCall call;
  RETURN_IF_ERROR(
      call.Bind(c, c.outputs(), [&](int slot) { return ModelConstant(c.node(), slot); }));
  if (own.rules || op.infer_type) {
    RETURN_IF_ERROR(RunTypeFunction(op, own.rules, call, c));
  } else if (op.infer) {
    // It computes shapes too, which an input without a rank may well defeat.
    const Result<ge::Operator> view = RunOperatorRules(op, /*infer=*/true, c);
    for (int i = 0; view.ok() && i < c.num_outputs(); ++i) {
      RETURN_IF_ERROR(SetType(c, i, view->GetOutputDesc(i).GetDataType()));
    }
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (c.output(i).dtype != DType::kUndefined) continue;
    return Invalid("nothing gives the element type of output {} of {}", i, c.node().op())
        .Fix("give the operator an InferDataType, or list the output in the model's value_info");
  }
  return OkStatus();
}

Status InferCustomShapes(const Rules& op, InferContext& c) {
  const PluginActivity activity(c.node());
  ASSIGN_OR_RETURN(const ClassRules own, ClassRules::Of(op, c.node()));
  const bool has_function = own.rules || op.infer_shape;
  if (op.verify || (op.infer && !has_function)) {
    ASSIGN_OR_RETURN(const ge::Operator view, RunOperatorRules(op, !has_function, c));
    for (int i = 0; !has_function && i < c.num_outputs(); ++i) {
      RETURN_IF_ERROR(SetShape(c, i, view.GetOutputDesc(i).GetShape().GetDims()));
    }
  }
  return has_function ? RunShapeFunction(op, own.rules, c) : OkStatus();
}

Result<std::vector<Dims>> MaxOutputDims(const Rules& op, InferContext& c) {
  std::vector<Dims> result(c.num_outputs());
  const auto is_open = [](const Type& type) { return !type.shape.is_static(); };
  if (op.infer == nullptr || llvm::none_of(c.outputs(), is_open)) return result;
  ASSIGN_OR_RETURN(const ge::Operator view, RunOperatorRules(op, /*infer=*/true, c));
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Shape& shape = c.output(i).shape;
    std::vector<std::pair<int64_t, int64_t>> ranges;
    view.GetOutputDesc(i).GetShapeRange(ranges);
    if (!std::cmp_equal(ranges.size(), shape.rank())) continue;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      result[i].push_back(shape[axis].is_constant() ? shape[axis].value() : ranges[axis].second);
    }
    if (llvm::any_of(result[i], [](int64_t dim) { return dim < 0; })) result[i].clear();
  }
  return result;
}

// That of the operator's first kernel.
const GeClass* FirstClass(const Pieces& pieces) {
  for (const Piece* piece : pieces.ranked) {
    const auto* each = piece->As<const GeClass*>();
    if (each != nullptr && !pieces.kernels.empty() && piece->library == pieces.kernels[0].library &&
        (*each)->device == pieces.kernels[0].device) {
      return *each;
    }
  }
  return nullptr;
}

}  // namespace

void AttachGeRules(const Pieces& pieces, OpDef& def) {
  const Rules rules{FirstClass(pieces), pieces.Best<GeInferFunction>(), pieces.Best<GeVerifier>(),
                    pieces.Best<GeShapeFunction>(), pieces.Best<GeTypeFunction>()};
  const Piece* value_inputs = pieces.Best<GeValueInputs>();
  for (const Piece* piece : pieces.ranked) {
    if (piece->As<GeValueInputs>() == nullptr || piece->library != value_inputs->library) continue;
    for (const size_t port : *piece->As<GeValueInputs>()) {
      if (port < def.inputs.size()) def.inputs[port].is_read_by_rule = true;
    }
  }
  for (const Piece* piece :
       {rules.infer, rules.verify, rules.infer_shape, rules.infer_type, value_inputs}) {
    if (piece != nullptr) def.rule_libraries.push_back(piece->library);
  }
  def.infers_types = true;
  def.infer_type = std::bind_front(InferCustomTypes, rules);
  def.infer_shape = std::bind_front(InferCustomShapes, rules);
  def.max_output_dims = std::bind_front(MaxOutputDims, rules);
  def.verify = CheckInputTypes;
}

}  // namespace openatc

namespace ge {

InferShapeFunc InferSameAsInput(NameRef input, NameRef output) {
  return [from = AscendString(input.c_str()), to = AscendString(output.c_str())](Operator& op) {
    TensorDesc desc;
    if (op.TryGetInputDesc(from, desc) != GRAPH_SUCCESS) return GRAPH_FAILED;
    return op.UpdateOutputDesc(to, desc);
  };
}

InferShapeFunc InferBroadcastShape(NameRef first, NameRef second, NameRef output) {
  return [a = AscendString(first.c_str()), b = AscendString(second.c_str()),
          to = AscendString(output.c_str())](Operator& op) {
    const auto shape_of = [&](const AscendString& port) {
      return openatc::FromGeDims(op.GetInputDesc(port).GetShape().GetDims());
    };
    const openatc::Result<openatc::Shape> shape = Broadcast(shape_of(a), shape_of(b));
    if (!shape.ok()) {
      openatc::ExplainToCaller(shape.status().cause());
      return GRAPH_FAILED;
    }
    TensorDesc desc = op.GetOutputDesc(to);
    desc.SetShape(Shape(openatc::ToGeDims(*shape)));
    return op.UpdateOutputDesc(to, desc);
  };
}

}  // namespace ge
