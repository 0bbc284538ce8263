// --style=horizon: a C++ layer, and the Python form that maps its nodes and gives their shapes.
#include "tools/opptool/scaffold/cpp_parts.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kLayer = R"text(
// The C++ form of @TITLE@. Its outputs are as the rules in operators.py say.
@INCLUDES@

namespace {

using Tensors = std::vector<hobot::dnn::NDArray*>;

@OPTIONAL_INPUT@
class @NAME@Layer final : public hobot::dnn::Layer {
 public:
  int32_t Init(const hobot::dnn::Attribute& attributes) override {
    @ATTRIBUTES@
    return attributes.GetAttributeValue(&num_args_, "num_args");
  }

  @METHOD@
    @INPUTS@

    @OUTPUTS@

    @ARITHMETIC@
    return 0;
  }

  std::string GetType() const override { return @TYPE@; }
  uint32_t GetInputCount() const override { return num_args_; }
  uint32_t GetOutputCount() const override { return @NUM_OUTPUTS@; }

 private:
  uint32_t num_args_ = 0;
  @DEFAULTS@
  @MEMBERS@
};

hobot::dnn::Layer* Create() { return new @NAME@Layer; }

const int32_t kRegistered = hbDNNRegisterLayerCreator(@TYPE@, Create);

}  // namespace
)text";

constexpr std::string_view kOptionalInput = R"text(
const hobot::dnn::NDArray* OptionalInput(const Tensors& inputs, size_t index) {
  return index < inputs.size() && !inputs[index]->IsNone() ? inputs[index] : nullptr;
}
)text";

constexpr Dialect kDialect = {.tensor = "hobot::dnn::NDArray",
                              .num_inputs = "inputs.size()",
                              .input = "inputs.at({0})",
                              .optional_input = "OptionalInput(inputs, {0})",
                              .input_data = "{1}->Dptr<{2}>()",
                              .output_data = "{1}->Dptr<{2}>()"};

File LayerFile(const OperatorSpec& op) {
  Lines attributes;
  for (const Attr& attr : op.attrs) {
    const std::string read = fmt::format("attributes.GetAttributeValue(&{}_, {})", attr.name,
                                         CppLiteral(attr.model_name));
    attributes.push_back(attr.is_required ? "if (" + read + " != 0) return HB_DNN_INVALID_ARGUMENT;"
                                          : read + ";");
  }
  Lines outputs;
  for (int i = 0; i < op.outputs.size(); ++i) {
    outputs.push_back(fmt::format("hobot::dnn::NDArray* {} = outputs[{}];", op.outputs[i].name, i));
    outputs.push_back(DeclareOutputData(op, i, kDialect));
  }
  const bool has_optional =
      llvm::any_of(op.inputs, [](auto& port) { return port.arity == Arity::kOptional; });
  const Method method = {
      "int32_t",
      "Forward",
      "const Tensors& inputs, Tensors& outputs,@GAP@const hbDNNInferCtrlParam* control",
      "inputs, outputs, control",
      fmt::format("inputs.at({})->Dtype()", op.t_input.value_or(0)),
      "hobot::dnn::TypeFlag::k",
      &TypeSpelling::horizon};
  return CppFile(op, "layer", Library::kKernels, OpenedName(op, "Layer", method.name),
                 {"dnn/plugin/hb_dnn_layer.h"}, kLayer,
                 {{"TYPE", CppLiteral(op.key().type)},
                  {"OPTIONAL_INPUT", has_optional ? Fill(kOptionalInput, {}) : ""},
                  {"ATTRIBUTES", Join(attributes)},
                  {"METHOD", OpenMethod(op, method)},
                  {"INPUTS", DeclareInputs(op, kDialect)},
                  {"OUTPUTS", Join(outputs)},
                  {"NUM_OUTPUTS", std::to_string(op.outputs.size())},
                  {"DEFAULTS", DefaultsComment(op)},
                  {"MEMBERS", DeclareMembers(op)}});
}

}  // namespace

Result<Files> HorizonFiles(Operators ops) {
  Files files;
  for (const OperatorSpec& op : ops) {
    RETURN_IF_ERROR(CheckTypes(op, &TypeSpelling::horizon));
    RETURN_IF_ERROR(RefuseTensorAttributes(op));
    const auto has_all = [&](auto& node) { return node.outputs.size() == op.outputs.size(); };
    if (!llvm::all_of(op.nodes, has_all)) {
      return CannotServe(op, "its nodes differ in their number of outputs, and a layer has one",
                         "use --style=ge, or name all outputs in the model");
    }
    files.push_back(LayerFile(op));
  }
  ASSIGN_OR_RETURN(files.emplace_back(), PythonFile(ops, /*for_horizon=*/true));
  return files;
}

}  // namespace openatc::scaffold
