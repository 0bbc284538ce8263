// --style=dali: an operator that runs once for each sample.
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kOperator = R"text(
// Runs @TITLE@. The first axis of each tensor is the batch, which a sample lacks.
@INCLUDES@

namespace {

using Cpu = dali::CPUBackend;

class @NAME@Op : public dali::Operator<Cpu> {
 public:
  @CONSTRUCTOR@

  bool CanInferOutputs() const override { return true; }

  bool SetupImpl(std::vector<dali::OutputDesc>& outputs, const dali::HostWorkspace& ws) override {
    outputs.resize(@NUM_OUTPUTS@);
    @RULES@
    return true;
  }

  using dali::Operator<Cpu>::RunImpl;

  // Called for each sample, from several threads.
  @METHOD@
    @INPUTS@

    @OUTPUTS@

    @ARITHMETIC@
  }
@MEMBERS@
};

}  // namespace

DALI_REGISTER_OPERATOR(@NAME@, @NAME@Op, dali::CPU);

@DEFAULTS@
DALI_SCHEMA(@NAME@)
    .DocStr("TODO: say what it computes.")
    @SCHEMA@
)text";

constexpr Dialect kDialect = {
    .tensor = "dali::Tensor<Cpu>",
    .num_inputs = "ws.NumInput()",
    .input = "&ws.Input<Cpu>({0})",
    .optional_input = "ws.NumInput() > {0} ? &ws.Input<Cpu>({0}) : nullptr",
    .input_data = "{1}->data<{2}>()",
    .output_data = "{1}->mutable_data<{2}>()",
    .index = "int"};

constexpr int kMostVariadicInputs = 1024;

Status CheckBatches(const OperatorSpec& op) {
  for (const MissingNode& node : op.nodes) {
    std::vector<Type> types = node.outputs;
    for (const MissingNode::Input& input : node.inputs) types.push_back(input.type);
    const Dim batch = node.inputs.empty() ? Dim(1) : node.inputs[0].type.shape[0];
    const auto lacks_it = [&](auto& t) {
      return t.shape.rank() == 0 || ProvablyDiffer(t.shape[0], batch);
    };
    if (llvm::none_of(types, lacks_it) && !op.HasGaps()) continue;
    return CannotServe(
        op, "DALI needs inputs without gaps, and the batch as the first axis of every tensor",
        "use another style, such as --style=ge");
  }
  return OkStatus();
}

std::string Constructor(const OperatorSpec& op) {
  Lines lines = {fmt::format(
      "explicit {}Op(const dali::OpSpec& spec) : dali::Operator<Cpu>(spec) {{", op.name)};
  if (op.attrs.empty()) return lines[0] + "}";
  for (const Attr& attr : op.attrs) {
    lines.push_back(
        fmt::format("  {0}_ = spec.GetArgument<{1}>(\"{0}\");", attr.name, Spell(attr.type).cpp));
  }
  return Join(lines) + "\n}";
}

std::string SampleDim(const OperatorSpec& op, const DimRule& dim) {
  if (dim.kind != DimRule::Kind::kInput) return DimList(op, {.dims = {dim}}, "", "{}_", "0");
  if (dim.value == 0) return "batch_size_";
  return fmt::format("ws.InputRef<Cpu>({})[0].dim({})", dim.index, dim.value - 1);
}

std::string Rules(const OperatorSpec& op) {
  Lines lines;
  for (int i = 0; i < op.outputs.size(); ++i) {
    const Port& port = op.outputs[i];
    lines.push_back(Wrap("// ", port.remark));
    if (port.same_as) {
      lines.push_back(
          fmt::format("outputs[{}].shape = ws.InputRef<Cpu>({}).shape();", i, *port.same_as));
    } else {
      lines.push_back(fmt::format("std::vector<int64_t> {}_shape;", port.name));
      for (size_t axis = 1; axis < port.dims.size(); ++axis) {
        if (port.dims[axis].kind == DimRule::Kind::kOpen)
          lines.emplace_back("// TODO: work out this dim.");
        lines.push_back(
            fmt::format("{}_shape.push_back({});", port.name, SampleDim(op, port.dims[axis])));
      }
      lines.push_back(fmt::format(
          "outputs[{}].shape = dali::uniform_list_shape(batch_size_, {}_shape);", i, port.name));
    }
    lines.push_back(fmt::format(
        "outputs[{}].type = {};", i,
        port.follows_t ? fmt::format("ws.InputRef<Cpu>({}).type()", op.t_input.value_or(0))
                       : fmt::format("dali::TypeTable::GetTypeInfo(dali::DALI_{})",
                                     Spell(port.dtypes[0]).dali)));
  }
  return Join(lines);
}

std::string Schema(const OperatorSpec& op) {
  const size_t fewest =
      llvm::count_if(op.inputs, [](auto& port) { return port.arity != Arity::kOptional; });
  const size_t most = op.is_variadic() ? kMostVariadicInputs : op.inputs.size();
  Lines lines = {fewest == most ? fmt::format(".NumInput({})", most)
                                : fmt::format(".NumInput({}, {})", fewest, most),
                 fmt::format(".NumOutput({})", op.outputs.size())};
  for (int i = 0; i < op.outputs.size(); ++i) {
    if (op.outputs[i].follows_t) continue;
    lines.push_back(
        fmt::format(".OutputDType({}, dali::DALI_{})", i, Spell(op.outputs[i].dtypes[0]).dali));
  }
  for (const Attr& attr : op.attrs) {
    const AttrSpelling& type = Spell(attr.type);
    lines.push_back(attr.is_required
                        ? fmt::format(R"(.AddArg("{}", "", dali::DALI_{}))", attr.name, type.dali)
                        : fmt::format(R"(.AddOptionalArg("{}", "", {}{{{}}}))", attr.name, type.cpp,
                                      type.zero));
  }
  return Join(lines) + ";";
}

File OperatorFile(const OperatorSpec& op) {
  Lines outputs;
  for (int i = 0; i < op.outputs.size(); ++i) {
    outputs.push_back(
        fmt::format("dali::Tensor<Cpu>* {} = &ws.Output<Cpu>({});", op.outputs[i].name, i));
    outputs.push_back(DeclareOutputData(op, i, kDialect));
  }
  const Method method = {"void",
                         "RunImpl",
                         "dali::SampleWorkspace& ws",
                         "ws",
                         fmt::format("ws.Input<Cpu>({}).type().id()", op.t_input.value_or(0)),
                         "dali::DALI_",
                         &TypeSpelling::dali};
  return CppFile(op, "op", Library::kKernels, OpenedName(op, "Op", method.name),
                 {"dali/pipeline/operator/operator.h"}, kOperator,
                 {{"CONSTRUCTOR", Constructor(op)},
                  {"NUM_OUTPUTS", std::to_string(op.outputs.size())},
                  {"RULES", Rules(op)},
                  {"METHOD", OpenMethod(op, method)},
                  {"INPUTS", DeclareInputs(op, kDialect)},
                  {"OUTPUTS", Join(outputs)},
                  {"MEMBERS", PrivateMembers(op)},
                  {"DEFAULTS", DefaultsComment(op)},
                  {"SCHEMA", Schema(op)}});
}

}  // namespace

Result<Files> DaliFiles(Operators ops) {
  Files files;
  for (const OperatorSpec& op : ops) {
    RETURN_IF_ERROR(CheckTypes(op, &TypeSpelling::dali));
    RETURN_IF_ERROR(RefuseTensorAttributes(op));
    RETURN_IF_ERROR(CheckBatches(op));
    files.push_back(OperatorFile(op));
    if (NeedsParser(op)) files.push_back(ParserFile(op));
  }
  return files;
}

}  // namespace openatc::scaffold
