// --style=ge: a class with Execute.
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kKernel = R"text(
// Runs @TITLE@. Tensors are row-major, and outputs start out uninitialised.
@INCLUDES@

namespace {

gert::Tensor* AllocateOutput(gert::EagerOpExecutionContext* context, size_t index,
                             const gert::Shape& shape) {
  const gert::Tensor* known = context->GetOutputTensor(index);
  const gert::StorageShape storage(shape, shape);
  return context->MallocOutputTensor(index, storage, known->GetFormat(), known->GetDataType());
}

class @NAME@ : public ge::EagerExecuteOp {
 public:
  @METHOD@
    @INPUTS@
    @ATTRIBUTES@

    @OUTPUTS@

    @ARITHMETIC@
    return ge::GRAPH_SUCCESS;
  }
};

}  // namespace

REG_AUTO_MAPPING_OP(@NAME@);
)text";

constexpr Dialect kDialect = {.tensor = "gert::Tensor",
                              .num_inputs = "context->GetDynamicInputNum({0})",
                              .input = "context->GetRequiredInputTensor({0})",
                              .optional_input = "context->GetOptionalInputTensor({0})",
                              .input_data = "{1}->GetData<{2}>()",
                              .output_data = "{1}->GetData<{2}>()",
                              .variadic_input = "context->GetDynamicInputTensor({0}, {3})"};

// In the order of AttrType.
constexpr std::string_view kReadAttribute[] = {
    R"(const int64_t {0} = *context->GetAttrs()->GetInt("{0}");)",
    R"(const float {0} = *context->GetAttrs()->GetFloat("{0}");)",
    R"(const std::string {0} = context->GetAttrs()->GetStr("{0}");)",
    R"(const gert::Tensor* {0} = context->GetAttrs()->GetTensor("{0}");)",
    R"(const auto& {0} = *context->GetAttrs()->GetListInt("{0}");)",
    R"(const auto& {0} = *context->GetAttrs()->GetListFloat("{0}");)",
    R"(const auto& {0} = *context->GetAttrs()->GetListStr("{0}");)",
    R"(const bool {0} = *context->GetAttrs()->GetBool("{0}");)"};

File KernelFile(const OperatorSpec& op) {
  Lines attributes;
  for (const Attr& attr : op.attrs) {
    attributes.push_back(
        fmt::format(fmt::runtime(kReadAttribute[static_cast<int>(attr.type)]), attr.name));
  }
  Lines outputs;
  for (int i = 0; i < op.outputs.size(); ++i) {
    const std::string& name = op.outputs[i].name;
    const Lines open = SetOpenDims(op.outputs[i], "{1}_shape[{0}] = 0;");
    outputs.push_back(fmt::format("{} {}_shape = context->GetOutputTensor({})->GetOriginShape();",
                                  open.empty() ? "const gert::Shape" : "gert::Shape", name, i));
    llvm::append_range(outputs, open);
    outputs.push_back(
        fmt::format("gert::Tensor* {0} = AllocateOutput(context, {1}, {0}_shape);", name, i));
    outputs.push_back(fmt::format("if ({} == nullptr) return ge::GRAPH_FAILED;", name));
    outputs.push_back(DeclareOutputData(op, i, kDialect));
  }
  const Method method = {
      "ge::graphStatus",
      "Execute",
      "gert::EagerOpExecutionContext* context",
      "context",
      fmt::format("context->GetRequiredInputTensor({})->GetDataType()", op.t_input.value_or(0)),
      "ge::DT_",
      &TypeSpelling::ge};
  return CppFile(op, "kernel", Library::kKernels, OpenedName(op, "", method.name),
                 {"graph/custom_op.h"}, kKernel,
                 {{"METHOD", OpenMethod(op, method)},
                  {"INPUTS", DeclareInputs(op, kDialect)},
                  {"ATTRIBUTES", Join(attributes)},
                  {"OUTPUTS", Join(outputs)}});
}

}  // namespace

Result<Files> GeFiles(Operators ops) {
  Files files;
  for (const OperatorSpec& op : ops)
    files.insert(files.end(), {KernelFile(op), PrototypeFile(op), ParserFile(op)});
  return files;
}

}  // namespace openatc::scaffold
