#include "parser/horizon/layer.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <utility>

#include "base/quote.h"
#include "parser/horizon/trial.h"
#include "plugin/python/host.h"

namespace openatc {
namespace {

// "custom_op.ops" is any file that ends in custom_op/ops.py.
bool IsModuleOf(std::string module, llvm::StringRef file) {
  if (llvm::StringRef(module).endswith(".py")) module.resize(module.size() - 3);
  std::replace(module.begin(), module.end(), '.', '/');
  return file.endswith("/" + module + ".py") || file.endswith("/" + module + "/__init__.py");
}

// Null if the layer has no Python form, and the user has not said that it should.
Result<const OpDef*> FindPythonForm(const Resolver& resolver, const CustomLayer& layer) {
  const OpDef* python = resolver.FindPythonForm(layer.kind);
  if (python == nullptr && resolver.has_python_files && !resolver.FindCppForm(layer.kind)) {
    std::string known;
    for (const OpDef* def : resolver.ListPythonForms()) {
      known += fmt::format("\n    {} ({})", def->name, def->place);
    }
    return Error(Code::kNotFound, "no Python file registers a class as {}; they register{}",
                 Quote(layer.kind), known.empty() ? " nothing" : ":" + known)
        .Fix(
            "make the name in the model and that in op_implement_register agree, or add the "
            "class's file to op_register_files");
  }
  // A class that the calling process has defined itself need not come from any file.
  const bool is_from_files = llvm::is_contained(resolver.python_operators, python);
  if (is_from_files && !layer.module.empty() && !IsModuleOf(layer.module, python->library)) {
    return Invalid("its module is {}, but {} is registered at {}", Quote(layer.module), layer.kind,
                   python->place)
        .Fix("set module to the file's path, with dots for slashes and without .py");
  }
  return python;
}

// Turns the shapes that a model declares into formulas over the inputs, and makes sure of them:
// a C++ layer is given outputs of these shapes, and cannot object.
class OutputSettler {
 public:
  OutputSettler(const CustomLayer& layer, const OpDef* python, const Attributes& attrs)
      : layer_(layer), python_(python), attrs_(attrs), outputs_(layer.num_outputs) {
    for (const Value* input : layer.inputs) inputs_.push_back(input ? &input->type : nullptr);
    const auto is_fed = [](const Value* input) { return input && !input->constant(); };
    const auto fed = llvm::find_if(layer.inputs, is_fed);
    first_ = fed == layer.inputs.end() ? 0 : fed - layer.inputs.begin();
  }

  Result<std::vector<DeclaredOutput>> Settle(const Graph& graph, bool may_try) {
    if (python_ != nullptr) {
      ASSIGN_OR_RETURN(outputs_, python_->declare_outputs(inputs_, attrs_, layer_.num_outputs));
    }
    for (int i = 0; i < layer_.num_outputs; ++i) RETURN_IF_ERROR(SettleOutput(i));
    if (python_ == nullptr || !may_try || !CanTry(inputs_)) {
      RETURN_IF_ERROR(doubt_);
    } else {
      RETURN_IF_ERROR(TryLayer(*python_, graph, layer_.inputs, attrs_, outputs_));
    }
    for (int i = 0; i < layer_.num_outputs; ++i) {
      if (outputs_[i].shape == kUnrankedFormula) return NoShape(i);
    }
    return outputs_;
  }

 private:
  static Status NoShape(int output) {
    return Invalid("nothing gives the shape of output {}", output)
        .Fix(
            "give the layer a shape (Caffe), or an output_shape or value_info (ONNX); or register "
            "a rule with op_shape_infer_register, in op_register_files");
  }

  Shape FirstShape() const {
    return first_ < inputs_.size() && inputs_[first_] ? inputs_[first_]->shape : Shape::Unranked();
  }

  Status SettleOutput(int index) {
    DeclaredOutput& output = outputs_[index];
    if (index < layer_.types.size()) output.dtype = layer_.types[index];
    if (output.dtype == DType::kUndefined) {
      output.dtype = inputs_.empty() || !inputs_[0] ? DType::kF32 : inputs_[0]->dtype;
    }
    const Shape declared = index < layer_.shapes.size() ? layer_.shapes[index] : Shape::Unranked();
    if (output.shape != kUnrankedFormula) return CheckAgainstRule(index, declared);
    if (!declared.has_rank()) return OkStatus();
    std::vector<std::string> formulas;
    for (int axis = 0; axis < declared.rank(); ++axis) {
      ASSIGN_OR_RETURN(formulas.emplace_back(), FormulaOf(index, declared, axis));
    }
    output.shape = llvm::join(formulas, ",");
    return OkStatus();
  }

  // The rule may differ in the batch, which the user may have changed since the model was written.
  Status CheckAgainstRule(int index, Shape declared) const {
    ASSIGN_OR_RETURN(const Shape ruled, EvaluateShape(outputs_[index].shape, inputs_));
    Shape relaxed = declared;
    for (int axis = 0; axis < declared.rank(); ++axis) {
      if (axis == 0 || declared[axis] == -1) relaxed.Set(axis, Dim::Unknown());
    }
    if (!ProvablyDiffer(ruled, relaxed)) return OkStatus();
    return Invalid("output {} is declared {}, and the shape rule of {} ({}) gives {}", index,
                   declared, layer_.kind, python_->place, ruled)
        .Fix("correct the declared shape or the rule");
  }

  Result<std::string> FormulaOf(int index, const Shape& declared, int axis) {
    const Dim dim = declared[axis];
    const Shape first = FirstShape();
    if (dim.is_constant() && dim.value() >= 0) {
      if (axis == 0 || declared.rank() == first.rank()) QuestionFixedDim(index, declared, axis);
      return dim.ToString();
    }
    if (dim.is_constant()) {
      if (dim == -1 && (axis < first.rank() || (!first.has_rank() && first_ < inputs_.size()))) {
        return FormulaOfDim(inputs_, first_, axis);
      }
      return Invalid("output {} is declared {}, and the first input is {}", index, declared, first)
          .Fix("give each dim a size, or -1 for the first input's on the same axis");
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      for (int other = 0; inputs_[i] != nullptr && other < inputs_[i]->shape.rank(); ++other) {
        if (inputs_[i]->shape[other] == dim) return FormulaOfDim(inputs_, i, other);
      }
    }
    Doubt(Invalid("output {} is declared {}, and no input has its dim {}", index, declared, axis)
              .Fix("give the size, or -1 for the first input's on the same axis; or have the "
                   "Python form show it, by listing its file in op_register_files"));
    const bool is_fixed =
        llvm::all_of(inputs_, [](auto* in) { return !in || in->shape.is_static(); });
    // The trial fills in the one, and checks the other.
    return is_fixed || axis >= first.rank() ? "?" : FormulaOfDim(inputs_, first_, axis);
  }

  void QuestionFixedDim(int index, const Shape& declared, int axis) {
    const Shape first = FirstShape();
    if (axis >= first.rank()) return;
    const std::string cause =
        fmt::format("output {} is declared {}, but the input is {}", index, declared, first);
    if (!first[axis].is_constant()) {
      Doubt(Invalid("{}, with a free dim {}", cause, axis)
                .Fix("declare that dim as -1, or fix it with --input_shape. If the output does not "
                     "follow it, have the Python form show that, by listing its file in "
                     "op_register_files"));
    } else if (python_ == nullptr && axis == 0 && declared[0] == 1 && first[0] != 1 &&
               declared.DropFront(1) == first.DropFront(1)) {
      Doubt(Invalid("{}", cause)
                .Fix("declare the batch as -1. If the layer does reduce the batch to 1, have the "
                     "Python form show that, by listing its file in op_register_files"));
    }
  }

  void Doubt(Status reason) {
    if (doubt_.ok()) doubt_ = std::move(reason);
  }

  const CustomLayer& layer_;
  const OpDef* python_;
  const Attributes& attrs_;
  SmallVector<const Type*> inputs_;
  size_t first_ = 0;  // the first input that is no constant
  std::vector<DeclaredOutput> outputs_;
  Status doubt_;  // the error, unless a trial settles it
};

}  // namespace

Result<std::vector<Value*>> AddCustomLayer(ImportContext& c, const CustomLayer& layer) {
  if (layer.kind.empty()) {
    return Invalid("it does not name its implementation")
        .Fix("give it a kind (Caffe) or a class_name (ONNX)");
  }
  if (layer.num_outputs < 1 || layer.shapes.size() > layer.num_outputs) {
    return Invalid("it declares {} shapes, and has {} outputs", layer.shapes.size(),
                   layer.num_outputs)
        .Fix("give it at least one output, and one shape for each");
  }
  ASSIGN_OR_RETURN(const OpDef* const python, FindPythonForm(c.resolver(), layer));
  Attributes attrs = layer.params;
  if (layer.method != "compute") attrs.Set(kPythonMethodAttr, layer.method);
  ASSIGN_OR_RETURN(
      const auto outputs,
      OutputSettler(layer, python, attrs).Settle(c.graph(), c.resolver().tries_layers));
  DeclareOutputs(outputs, attrs);
  ASSIGN_OR_RETURN(const OpDef* def, c.resolver().Resolve(OpSet::kCustom, layer.kind, attrs));
  std::vector<Value*> values = c.Apply(*def, layer.inputs, layer.num_outputs, attrs);
  RETURN_IF_ERROR(c.status());
  return values;
}

}  // namespace openatc
