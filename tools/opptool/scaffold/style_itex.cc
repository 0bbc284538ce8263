// --style=itex: a definition in TensorFlow's C API, and an OpKernel.
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kDefinition = R"text(
// The ports, attributes and shape function of @TITLE@.
@INCLUDES@

namespace {

// The result is -1 while the dim is free.
int64_t InputDim(TF_ShapeInferenceContext* context, int input, int axis, TF_Status* status) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_DimensionHandle* dim = TF_NewDimensionHandle();
  TF_ShapeInferenceContextGetInput(context, input, shape, status);
  TF_ShapeInferenceContextDim(context, shape, axis, dim);
  const int64_t size = TF_DimensionHandleValue(dim);
  TF_DeleteDimensionHandle(dim);
  TF_DeleteShapeHandle(shape);
  return size;
}

// A dim of -1 is left for the kernel to decide.
void SetDims(TF_ShapeInferenceContext* context, int output, const std::vector<int64_t>& dims,
             TF_Status* status) {
  TF_ShapeHandle* shape = TF_ShapeInferenceContextScalar(context);
  for (const int64_t size : dims) {
    TF_ShapeHandle* one = TF_ShapeInferenceContextVectorFromSize(context, size);
    TF_ShapeInferenceContextConcatenateShapes(context, shape, one, shape, status);
    TF_DeleteShapeHandle(one);
  }
  TF_ShapeInferenceContextSetOutput(context, output, shape, status);
  TF_DeleteShapeHandle(shape);
}

void CopyShape(TF_ShapeInferenceContext* context, int input, int output, TF_Status* status) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, input, shape, status);
  TF_ShapeInferenceContextSetOutput(context, output, shape, status);
  TF_DeleteShapeHandle(shape);
}

// The kernel must allocate the same shapes.
void InferShapes(TF_ShapeInferenceContext* context, TF_Status* status) {
  @RULES@
}

void Define() {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder("@NAME@");
  @SPECS@
  TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, InferShapes);

  const itex::StatusUniquePtr status(TF_NewStatus());
  TF_RegisterOpDefinition(builder, status.get());
  ITEX_CHECK_EQ(TF_GetCode(status.get()), TF_OK);
}

}  // namespace

ITEX_REGISTER_OPS(Define);
)text";

constexpr std::string_view kKernel = R"text(
// Runs @TITLE@. Tensors are row-major, and outputs start out uninitialised.
@INCLUDES@

namespace {

class @NAME@Op : public itex::OpKernel {
 public:
  @CONSTRUCTOR@

  @METHOD@
    @INPUTS@

    @OUTPUTS@

    @ARITHMETIC@
  }
@MEMBERS@
};

}  // namespace

REGISTER_KERNEL_BUILDER(Name("@NAME@").Device(itex::DEVICE_CPU), @NAME@Op);
)text";

constexpr Dialect kDialect = {
    .tensor = "itex::Tensor",
    .num_inputs = "context->num_inputs()",
    .input = "&context->input({0})",
    .optional_input = "context->num_inputs() > {0} ? &context->input({0}) : nullptr",
    .input_data = "{1}->flat<{2}>().data()",
    .output_data = "{1}->flat<{2}>().data()",
    .index = "int"};

std::string Specs(const OperatorSpec& op) {
  Lines lines;
  const auto add = [&](std::string_view part, const std::string& spec) {
    lines.push_back(fmt::format("TF_OpDefinitionBuilderAdd{}(builder, \"{}\");", part, spec));
  };
  const auto add_type_attr = [&](const std::string& name, const Port& port) {
    Lines types;
    for (const DType dtype : port.dtypes) types.emplace_back(Spell(dtype).itex);
    add("Attr", fmt::format("{}: {{{}}}", name, Join(types, ", ")));
    return name;
  };
  const auto type_of = [&](const Port& port) -> std::string {
    if (port.follows_t) return "T";
    if (port.dtypes.size() > 1) return add_type_attr("T" + port.name, port);
    return std::string(Spell(port.dtypes[0]).itex);
  };
  if (op.t_input) add_type_attr("T", op.inputs[*op.t_input]);
  for (const Port& port : op.inputs) {
    if (port.arity == Arity::kOptional) {
      lines.emplace_back("// TensorFlow has no optional input, so a list stands for all of them.");
      add("Attr", "Toptional: list(type) >= 0");
      add("Input", "inputs: Toptional");
      break;
    }
    if (port.arity == Arity::kDynamic) add("Attr", "N: int >= 1");
    add("Input", port.name + (port.arity == Arity::kDynamic ? ": N * " : ": ") + type_of(port));
  }
  for (const Port& port : op.outputs) add("Output", port.name + ": " + type_of(port));
  if (const std::string comment = DefaultsComment(op); !comment.empty()) lines.push_back(comment);
  for (const Attr& attr : op.attrs) {
    const AttrSpelling& type = Spell(attr.type);
    const std::string_view empty = attr.type == AttrType::kString ? "''" : "[]";
    add("Attr",
        fmt::format("{}: {}", attr.name, type.itex) +
            (attr.is_required ? "" : fmt::format(" = {}", type.zero.empty() ? empty : type.zero)));
  }
  return Join(lines);
}

File DefinitionFile(const OperatorSpec& op) {
  Lines rules;
  for (int i = 0; i < op.outputs.size(); ++i) {
    const Port& port = op.outputs[i];
    rules.push_back(Wrap("// ", port.remark));
    // A shape function cannot read an int attribute.
    rules.push_back(
        port.same_as
            ? fmt::format("CopyShape(context, {}, {}, status);", *port.same_as, i)
            : fmt::format("SetDims(context, {}, {{{}}}, status);", i,
                          DimList(op, port, "InputDim(context, {0}, {1}, status)", "-1", "-1")));
  }
  return CppFile(op, "definition", Library::kKernels, "", {"itex/core/ops/op_init.h"}, kDefinition,
                 {{"RULES", Join(rules)}, {"SPECS", Specs(op)}});
}

std::string Constructor(const OperatorSpec& op) {
  Lines lines = {fmt::format(
      "explicit {}Op(itex::OpKernelConstruction* context) : OpKernel(context) {{", op.name)};
  if (op.attrs.empty()) return lines[0] + "}";
  for (const Attr& attr : op.attrs) {
    lines.push_back(
        fmt::format("  OP_REQUIRES_OK(context, context->GetAttr(\"{0}\", &{0}_));", attr.name));
  }
  return Join(lines) + "\n}";
}

File KernelFile(const OperatorSpec& op) {
  Lines outputs;
  for (int i = 0; i < op.outputs.size(); ++i) {
    const Port& port = op.outputs[i];
    const Lines open = SetOpenDims(port, "{1}_shape.set_dim({0}, 0);");
    outputs.push_back(fmt::format(
        "{}itex::TensorShape {}_shape = {};", open.empty() ? "const " : "", port.name,
        port.same_as ? op.inputs[*port.same_as].First() + "->shape()"
                     : "{" + DimList(op, port, "{2}->dim_size({1})", "{}_", "0") + "}"));
    llvm::append_range(outputs, open);
    outputs.push_back(fmt::format("itex::Tensor* {} = nullptr;", port.name));
    outputs.push_back(fmt::format(
        "OP_REQUIRES_OK(context, context->allocate_output({0}, {1}_shape, &{1}));", i, port.name));
    outputs.push_back(DeclareOutputData(op, i, kDialect));
  }
  const Method method = {"void",
                         "Compute",
                         "itex::OpKernelContext* context",
                         "context",
                         fmt::format("context->input_dtype({})", op.t_input.value_or(0)),
                         "itex::DT_",
                         &TypeSpelling::tensorflow};
  return CppFile(op, "kernel", Library::kKernels, OpenedName(op, "Op", method.name),
                 {"itex/core/utils/op_kernel.h"}, kKernel,
                 {{"CONSTRUCTOR", Constructor(op)},
                  {"METHOD", OpenMethod(op, method)},
                  {"INPUTS", DeclareInputs(op, kDialect)},
                  {"OUTPUTS", Join(outputs)},
                  {"MEMBERS", PrivateMembers(op)}});
}

}  // namespace

Result<Files> ItexFiles(Operators ops) {
  Files files;
  for (const OperatorSpec& op : ops) {
    RETURN_IF_ERROR(RefuseTensorAttributes(op));
    if (op.HasGaps()) {
      return CannotServe(
          op, "a node leaves out an input but has a later one, which ITEX cannot express",
          "use another style, such as --style=ge");
    }
    files.insert(files.end(), {KernelFile(op), DefinitionFile(op)});
    if (NeedsParser(op)) files.push_back(ParserFile(op));
  }
  return files;
}

}  // namespace openatc::scaffold
