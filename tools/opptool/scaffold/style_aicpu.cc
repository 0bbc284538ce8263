// --style=aicpu: a CpuKernel.
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kKernel = R"text(
// Runs @TITLE@. Tensors are row-major, and outputs start out uninitialised.
@INCLUDES@

namespace {

class @NAME@Kernel : public aicpu::CpuKernel {
 public:
  @METHOD@
    @INPUTS@
    @ATTRIBUTES@

    @OUTPUTS@

    @ARITHMETIC@
    return aicpu::KERNEL_STATUS_OK;
  }
};

}  // namespace

REGISTER_CPU_KERNEL("@NAME@", @NAME@Kernel);
)text";

constexpr Dialect kDialect = {.tensor = "aicpu::Tensor",
                              .num_inputs = "ctx.GetInputsSize()",
                              .input = "ctx.Input({0})",
                              .optional_input = "ctx.Input({0})",
                              .input_data = "static_cast<const {2}*>({1}->GetData())",
                              .output_data = "static_cast<{2}*>({1}->GetData())",
                              .index = "uint32_t"};

std::string ReadAttribute(const Attr& attr) {
  const std::string value = fmt::format("ctx.GetAttr(\"{}\")", attr.name);
  const AttrSpelling& type = Spell(attr.type);
  if (attr.type != AttrType::kTensor) {
    return fmt::format("const {} {} = {}->Get{}();", type.cpp, attr.name, value, type.ge);
  }
  return fmt::format(
      fmt::runtime(attr.is_required ? "const auto {0} = {1}->GetTensor();"
                                    : "const auto {0} = {1} ? {1}->GetTensor() : nullptr;"),
      attr.name, value);
}

File KernelFile(const OperatorSpec& op) {
  Lines attributes;
  for (const Attr& attr : op.attrs) attributes.push_back(ReadAttribute(attr));
  Lines outputs;
  for (int i = 0; i < op.outputs.size(); ++i) {
    const std::string& name = op.outputs[i].name;
    outputs.push_back(fmt::format("aicpu::Tensor* {} = ctx.Output({});", name, i));
    if (const Lines open = SetOpenDims(op.outputs[i], "{1}_shape[{0}] = 0;"); !open.empty()) {
      outputs.push_back(fmt::format(
          "std::vector<int64_t> {0}_shape = {0}->GetTensorShape()->GetDimSizes();", name));
      llvm::append_range(outputs, open);
      outputs.push_back(fmt::format("{0}->GetTensorShape()->SetDimSizes({0}_shape);", name));
    }
    outputs.push_back(DeclareOutputData(op, i, kDialect));
  }
  const Method method = {"uint32_t",
                         "Compute",
                         "aicpu::CpuKernelContext& ctx",
                         "ctx",
                         fmt::format("ctx.Input({})->GetDataType()", op.t_input.value_or(0)),
                         "aicpu::DT_",
                         &TypeSpelling::ge};
  return CppFile(op, "kernel", Library::kAiCpuKernels, OpenedName(op, "Kernel", method.name),
                 {"cpu_kernel.h", "status.h"}, kKernel,
                 {{"METHOD", OpenMethod(op, method)},
                  {"INPUTS", DeclareInputs(op, kDialect)},
                  {"ATTRIBUTES", Join(attributes)},
                  {"OUTPUTS", Join(outputs)}});
}

}  // namespace

Result<Files> AiCpuFiles(Operators ops) {
  Files files;
  for (const OperatorSpec& op : ops)
    files.insert(files.end(), {KernelFile(op), PrototypeFile(op), ParserFile(op)});
  return files;
}

}  // namespace openatc::scaffold
