#include "atc/cann/single_op.h"

#include <filesystem>
#include <utility>

#include "atc/summary.h"
#include "base/command_files.h"
#include "base/error_number.h"
#include "base/file.h"
#include "base/quote.h"
#include "base/suggest.h"
#include "om/model_file.h"
#include "parser/plugin/graph_to_ir.h"
#include "plugin/ge/convert.h"
#include "plugin/ge/registration.h"
#include "plugin/packages.h"

namespace openatc {
namespace {

using ge::HandleAccess;
using Port = SingleOpRequest::Port;

ge::TensorDesc DescOf(const Port& port) {
  return ge::TensorDesc(ge::Shape(port.dims), port.format, port.type);
}

// A dynamic port gets the tensors that name it or, where none does, those that are left over.
Status CreatePorts(GeOperator& op, PortSide side, const std::vector<Port>& given) {
  for (const PortDef& port : op.declared(side)) {
    if (port.arity != Arity::kDynamic) continue;
    const size_t named =
        llvm::count_if(given, [&](const Port& one) { return one.dynamic_port == port.name; });
    const size_t left_over = given.size() - std::min(given.size(), op.ports(side).size());
    op.CreateInstances(side, port.name, named > 0 ? named : left_over);
  }
  const size_t count = op.ports(side).size();
  const bool is_input = side == PortSide::kInput;
  if (is_input ? given.size() <= count : given.size() == count) return OkStatus();
  return Invalid("it has {} {}, but {} are described", count, is_input ? "inputs" : "outputs",
                 given.size())
      .Fix("describe each port once, in the order of the prototype");
}

// A misspelt attribute would leave the default in force.
Status CheckDeclared(const GeOperator& op, const std::string& attr) {
  if (op.prototype.FindAttr(attr) != nullptr) return OkStatus();
  std::vector<std::string> known;
  known.reserve(op.prototype.attrs.size());
  for (const AttrDef& declared : op.prototype.attrs) known.push_back(declared.name);
  return Invalid("{} declares no attribute {}", op.type, Quote(attr))
      .Fix(Suggest(attr, known, "attributes"));
}

template <typename T, typename Item>
Result<ge::AttrValue> OneOrAll(const SingleOp::Attr& attr, const std::vector<Item>& items) {
  std::vector<T> all;
  all.reserve(items.size());
  for (const Item& item : items) all.push_back(static_cast<T>(item));
  if (attr.type.starts_with("list_")) return ge::AttrValue(all);
  if (all.size() == 1) return ge::AttrValue(static_cast<T>(all[0]));
  return Invalid("attribute {} has {} values", Quote(attr.name), all.size()).Fix("give it one");
}

Result<ge::AttrValue> ValueOf(const SingleOp::Attr& attr) {
  if (attr.type.ends_with("float")) return OneOrAll<float>(attr, attr.floats);
  if (attr.type.ends_with("string")) return OneOrAll<std::string>(attr, attr.strings);
  if (attr.type.ends_with("bool")) return OneOrAll<bool>(attr, attr.ints);
  if (attr.type.ends_with("data_type")) return OneOrAll<ge::DataType>(attr, attr.ints);
  if (attr.type != "list_list_int") return OneOrAll<int64_t>(attr, attr.ints);
  std::vector<std::vector<int64_t>> rows;
  for (ArrayRef<int64_t> rest = attr.ints; !rest.empty();) {
    rows.push_back(rest.drop_front().take_front(rest[0]).vec());
    rest = rest.drop_front(rows.back().size() + 1);
  }
  return ge::AttrValue(rows);
}

Status SetAttrs(const SingleOpRequest& request, ge::Operator& op) {
  // Programs leave a `dtype` out, and state the result's type only in its description.
  const AttrDef* dtype = HandleAccess::Of(op)->prototype.FindAttr("dtype");
  if (dtype != nullptr && dtype->kind == AttrKind::kInt && request.outputs.size() == 1 &&
      !request.outputs[0].is_absent()) {
    op.SetAttr("dtype", ge::AttrValue(int64_t{request.outputs[0].type}));
  }
  for (const SingleOp::Attr& attr : request.record.attrs) {
    RETURN_IF_ERROR(CheckDeclared(*HandleAccess::Of(op), attr.name));
    ASSIGN_OR_RETURN(const ge::AttrValue value, ValueOf(attr));
    op.SetAttr(attr.name, value);
  }
  return OkStatus();
}

// The model keeps such an input, unread, and records the value so that a call can be matched.
Result<ge::Operator> ConstantFor(const Port& port, size_t position, SingleOp& record) {
  const ge::Tensor value(DescOf(port), *port.constant);
  RETURN_IF_ERROR(FromGe(value).status().At(fmt::format("the constant of input {}", position)));
  record.attrs.push_back({.name = std::to_string(position),
                          .type = "constant",
                          .ints = {port.constant->begin(), port.constant->end()}});
  const std::string name = fmt::format("constant_{}", position);
  return BuiltInGeCreators().at("Const")(ge::AscendString(name)).SetAttr("value", value);
}

Result<ge::Graph> MakeGraph(const SingleOpRequest& request, SingleOp& record) {
  const std::string& type = request.record.type;
  ASSIGN_OR_RETURN(ge::Operator op, CreateGeOperator(type, type));
  RETURN_IF_ERROR(CreatePorts(*HandleAccess::Of(op), PortSide::kInput, request.inputs));
  RETURN_IF_ERROR(CreatePorts(*HandleAccess::Of(op), PortSide::kOutput, request.outputs));
  RETURN_IF_ERROR(SetAttrs(request, op));
  std::vector<ge::Operator> inputs;
  for (uint32_t i = 0; i < request.inputs.size(); ++i) {
    const Port& port = request.inputs[i];
    record.model_inputs.push_back(port.is_absent() ? -1 : static_cast<int>(inputs.size()));
    if (port.is_absent()) continue;
    ge::Operator data =
        BuiltInGeCreators().at("Data")(ge::AscendString(HandleAccess::Of(op)->inputs[i].name));
    data.UpdateOutputDesc(0U, DescOf(port));
    inputs.push_back(data);
    if (port.constant) {
      ASSIGN_OR_RETURN(data, ConstantFor(port, i, record));
    }
    op.SetInput(i, data, 0);
  }
  for (uint32_t i = 0; i < request.outputs.size(); ++i) {
    op.UpdateOutputDesc(i, DescOf(request.outputs[i]));
  }
  return ge::Graph(type).SetInputs(inputs).SetOutputs({op});
}

Status AddBounds(const Port& port, const Shape& shape, Program& program) {
  if (port.ranges.empty()) return OkStatus();
  const size_t num_free = llvm::count(port.dims, ge::UNKNOWN_DIM);
  const bool has_every_dim = port.ranges.size() == port.dims.size();
  if ((!has_every_dim && port.ranges.size() != num_free) ||
      llvm::any_of(port.ranges, [](const auto& range) { return range.size() != 2; })) {
    return Invalid("the shape_range does not fit the shape {}", ToString(port.dims))
        .Fix("give a [smallest, largest] for each -1");
  }
  auto range = port.ranges.begin();
  for (const Dim dim : shape) {
    if (dim.is_constant() && !has_every_dim) continue;
    const std::vector<int64_t>& ends = *range++;
    if (dim.is_constant()) continue;
    program.dim_bounds.push_back(
        {std::string(dim.name()), ends[0], ends[1] < 0 ? DimBound::kNoLimit : ends[1]});
  }
  return OkStatus();
}

Status CheckOutput(const Port& port, const Type& actual) {
  if (port.is_absent()) return OkStatus();
  ASSIGN_OR_RETURN(const DType dtype, FromGe(port.type));
  const Type described = Type::OfTensor(dtype, FromGeDims(port.dims));
  // Programs describe a scalar as [1].
  const bool is_scalar = actual.shape.rank() == 0 && port.dims == std::vector<int64_t>{1};
  if (dtype == actual.dtype && (is_scalar || !ProvablyDiffer(described.shape, actual.shape))) {
    return OkStatus();
  }
  return Invalid("an output is described as {}, but the operator gives {}", described, actual)
      .Fix("correct output_desc");
}

std::string FileName(size_t index, const SingleOpRequest& request) {
  std::string name = fmt::format("{}_{}", index, request.record.type);
  for (const Port& port : llvm::concat<const Port>(request.inputs, request.outputs)) {
    name += fmt::format("_{}_{}", static_cast<int>(port.type), static_cast<int>(port.format));
    for (const int64_t dim : port.dims) name += fmt::format("_{}", dim);
  }
  // File systems limit a name, and the index keeps it unique.
  constexpr size_t kMaxLength = 200;
  return name.substr(0, kMaxLength) + ".om";
}

}  // namespace

Result<Program> BuildSingleOp(const SingleOpRequest& request, const CompileOptions& options) {
  Program program;
  SingleOp& record = program.single_op.emplace(request.record);
  ASSIGN_OR_RETURN(const ge::Graph graph, MakeGraph(request, record));
  ASSIGN_OR_RETURN(program.graph, ConvertGeGraph(graph, nullptr, options.resolver));
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    if (record.model_inputs[i] < 0) continue;
    const Shape& shape = program.graph->inputs()[record.model_inputs[i]]->shape();
    RETURN_IF_ERROR(AddBounds(request.inputs[i], shape, program));
    program.input_formats.push_back(request.inputs[i].format);
  }
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    RETURN_IF_ERROR(CheckOutput(request.outputs[i], program.graph->outputs()[i]->type));
    program.output_formats.push_back(request.outputs[i].format);
  }
  RETURN_IF_ERROR(RunPipeline(program, options));
  return program;
}

Result<std::string> CompileSingleOps(const CompileOptions& options) {
  if (!options.model.empty() || options.model_bytes) {
    return Invalid("a model is given too").At("--singleop").Fix("drop --model or --singleop");
  }
  if (!options.input_shape.empty() || !options.input_shape_range.empty() ||
      !options.gears.choices.empty() || !options.input_fp16_nodes.empty() ||
      !options.insert_op_conf.empty() || !options.input_recipes.empty() ||
      !options.out_nodes.empty() || !options.output_type.empty()) {
    return Invalid("a flag for a model's inputs or outputs is given too, and would have no effect")
        .At("--singleop")
        .Fix("drop it, and give the shapes and types in the JSON file");
  }
  if (options.mode != Mode::kCompile || !options.check_report.empty()) {
    return Invalid("it only compiles, and writes no report")
        .At("--singleop")
        .Fix("drop --mode and --check_report");
  }
  if (options.output.empty()) {
    return Numbered(ErrorNumber::kEmptyFlag, Invalid("no output folder is given"))
        .At("--output")
        .Fix("add --output=FOLDER");
  }
  RETURN_IF_ERROR(LoadPackages(PackageUse::kCompile, options.resolver));
  ASSIGN_OR_RETURN(const auto requests, ReadSingleOpFile(options.singleop));
  std::vector<Program> programs;
  for (const SingleOpRequest& request : requests) {
    CompileOptions own = options;
    if (!own.dump_passes.empty() && requests.size() > 1) {
      own.dump_passes = std::filesystem::path(own.dump_passes) / std::to_string(programs.size());
    }
    Result<Program> program = BuildSingleOp(request, own);
    RETURN_IF_ERROR(
        program.status().At(fmt::format("operator {}", programs.size())).At(options.singleop));
    programs.push_back(*std::move(program));
  }
  RETURN_IF_ERROR(MakeDirectories(options.output));
  std::string summary;
  for (size_t i = 0; i < programs.size(); ++i) {
    const std::string path = std::filesystem::path(options.output) / FileName(i, requests[i]);
    RETURN_IF_ERROR(CommandFiles::PlanOutput(path, kModelOutput));
    RETURN_IF_ERROR(WriteProgram(programs[i], path));
    summary += "Wrote " + Summarize(programs[i], {path});
  }
  return summary;
}

}  // namespace openatc
