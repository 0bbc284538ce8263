#include "register/definition/declared_outputs.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/quote.h"
#include "register/definition/moved_axes.h"
#include "register/definition/node_form.h"

namespace openatc {
namespace {

// "x0.2"
bool ReadPlace(llvm::StringRef word, size_t& input, unsigned& axis) {
  return word.consume_front("x") && !word.consumeInteger(10, input) && word.consume_front(".") &&
         !word.getAsInteger(10, axis);
}

std::optional<Dim> ReadOperand(llvm::StringRef word, InputTypes inputs) {
  if (word == "?") return Dim::Unknown();
  int64_t number = 0;
  if (!word.getAsInteger(10, number)) return number;
  size_t input = 0;
  unsigned axis = 0;
  if (!ReadPlace(word, input, axis) || input >= inputs.size() || inputs[input] == nullptr) {
    return std::nullopt;
  }
  return inputs[input]->shape[axis];
}

std::optional<Dim> EvaluateDim(llvm::StringRef formula, InputTypes inputs) {
  SmallVector<llvm::StringRef> words;
  llvm::SplitString(formula, words);
  SmallVector<Dim> stack;
  for (const llvm::StringRef word : words) {
    if (const std::optional<Dim> operand = ReadOperand(word, inputs)) {
      stack.push_back(*operand);
      continue;
    }
    if (stack.size() < 2) return std::nullopt;
    const Dim right = stack.pop_back_val();
    Dim& left = stack.back();
    if (word == "+") {
      left = left + right;
    } else if (word == "-") {
      left = left - right;
    } else if (word == "*") {
      left = left * right;
    } else if (word == "/") {
      left = FloorDiv(left, right);
    } else if (word == "max") {
      left = Max(left, right);
    } else {
      return std::nullopt;
    }
  }
  return stack.size() == 1 ? std::optional(stack[0]) : std::nullopt;
}

Result<std::vector<DeclaredOutput>> ReadDeclaredOutputs(const Node& node) {
  const Attribute* types = node.attrs.Find(kTypeHintsAttr);
  const Attribute* shapes = node.attrs.Find(kDeclaredShapesAttr);
  if (types == nullptr || types->kind() != AttrKind::kListInt || shapes == nullptr ||
      shapes->kind() != AttrKind::kListString || types->Ints().size() != node.num_outputs() ||
      shapes->Strings().size() != node.num_outputs()) {
    return Invalid("it does not declare each of its outputs").Fix("compile the model again");
  }
  std::vector<DeclaredOutput> outputs;
  for (int i = 0; i < node.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(types->Ints()[i]));
    outputs.push_back({dtype, shapes->Strings()[i]});
  }
  return outputs;
}

// Gives each place among the inputs the axis that `move` returns, and then reorders each shape.
std::vector<std::string> Rearranged(ArrayRef<std::string> shapes,
                                    FunctionRef<int(size_t input, int axis)> move,
                                    FunctionRef<void(std::vector<std::string>&)> reorder) {
  const auto respell = [&](llvm::StringRef word) {
    size_t input = 0;
    unsigned axis = 0;
    if (!ReadPlace(word, input, axis)) return word.str();
    return fmt::format("x{}.{}", input, move(input, static_cast<int>(axis)));
  };
  std::vector<std::string> results;
  for (const std::string& shape : shapes) {
    SmallVector<llvm::StringRef> formulas;
    llvm::SplitString(shape, formulas, ",");
    std::vector<std::string> moved;
    for (const llvm::StringRef formula : formulas) {
      SmallVector<llvm::StringRef> words;
      llvm::SplitString(formula, words);
      std::vector<std::string> new_words(words.size());
      llvm::transform(words, new_words.begin(), respell);
      moved.push_back(llvm::join(new_words, " "));
    }
    reorder(moved);
    results.push_back(llvm::join(moved, ","));
  }
  return results;
}

// Adds `outputs` to what the context has already.
Status Adopt(ArrayRef<DeclaredOutput> outputs, std::string_view source, InferContext& c) {
  for (int i = 0; i < c.num_outputs(); ++i) {
    Type& known = c.output(i);
    ASSIGN_OR_RETURN(Shape shape, EvaluateShape(outputs[i].shape, InputTypesOf(c)));
    const DType dtype = outputs[i].dtype == DType::kUndefined ? known.dtype : outputs[i].dtype;
    if (ProvablyDiffer(known.shape, shape) ||
        (known.dtype != DType::kUndefined && known.dtype != dtype)) {
      return Invalid("output {} is {} by {}, and {} by the operator's other rule", i,
                     Type::OfTensor(dtype, shape), source, known)
          .Fix("make the forms of the operator agree, and compile the model again");
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape.Set(axis, Merge(shape[axis], known.shape[axis]));
    }
    known.dtype = dtype;
    if (shape.has_rank()) RETURN_IF_ERROR(c.SetShape(i, std::move(shape)));
  }
  return OkStatus();
}

}  // namespace

SmallVector<const Type*> InputTypesOf(const OperandContext& context) {
  SmallVector<const Type*> types;
  for (int i = 0; i < context.num_inputs(); ++i) {
    types.push_back(context.has_input(i) ? &context.type(i) : nullptr);
  }
  return types;
}

std::string FormulaOfDim(InputTypes inputs, size_t input, int axis) {
  const Dim dim = inputs[input]->shape[axis];
  if (dim.is_constant()) return dim.ToString();
  for (size_t i = 0; i <= input; ++i) {
    if (inputs[i] == nullptr) continue;
    const Shape& shape = inputs[i]->shape;
    const Dim* equal = llvm::find(shape, dim);
    if (equal != shape.end()) return fmt::format("x{}.{}", i, equal - shape.begin());
  }
  return fmt::format("x{}.{}", input, axis);
}

Result<Shape> EvaluateShape(std::string_view formulas, InputTypes inputs) {
  if (formulas == kUnrankedFormula) return Shape::Unranked();
  SmallVector<llvm::StringRef> parts;
  llvm::SplitString(formulas, parts, ",");
  Shape shape;
  for (const llvm::StringRef formula : parts) {
    const std::optional<Dim> dim = EvaluateDim(formula, inputs);
    if (!dim) {
      return Invalid("{} is not the formula of a dim", Quote(formula))
          .Fix("check the operator's shape rule, and compile the model again");
    }
    shape.push_back(*dim);
  }
  return shape;
}

void DeclareOutputs(ArrayRef<DeclaredOutput> outputs, Attributes& attrs) {
  Dims types;
  std::vector<std::string> shapes;
  for (const DeclaredOutput& output : outputs) {
    types.push_back(static_cast<int64_t>(output.dtype));
    shapes.push_back(output.shape);
  }
  attrs.Set(kTypeHintsAttr, types);
  attrs.Set(kDeclaredShapesAttr, std::move(shapes));
}

bool DeclaresOutputs(const Attributes& attrs) { return attrs.Has(kDeclaredShapesAttr); }

void MoveDeclaredAxes(const Node& node, ArrayRef<Value*> inputs, int rank, Attributes& attrs) {
  if (!DeclaresOutputs(attrs)) return;
  const auto move = [&](size_t input, int axis) {
    if (inputs[input] == node.inputs()[input]) return axis;
    axis += rank - node.inputs()[input]->shape().rank();
    return axis == 1 ? rank - 1 : std::max(axis, 1) - 1;
  };
  const auto reorder = [&](std::vector<std::string>& dims) {
    if (dims.size() == rank) std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  };
  attrs.Set(kDeclaredShapesAttr, Rearranged(attrs.Strings(kDeclaredShapesAttr), move, reorder));
}

void RestoreAxesOfShapes(std::string_view name, InputTypes inputs, ArrayRef<int> order,
                         Attributes& attrs) {
  const Attribute* shapes = attrs.Find(name);
  if (shapes == nullptr || shapes->kind() != AttrKind::kListString) return;
  const int rank = static_cast<int>(order.size());
  const auto move = [&](size_t input, int axis) {
    const bool is_image =
        input < inputs.size() && inputs[input] != nullptr && inputs[input]->shape.rank() == rank;
    return is_image && axis >= 0 && axis < rank ? order[axis] : axis;
  };
  const auto reorder = [&](std::vector<std::string>& dims) {
    const std::vector<std::string> moved = dims;
    for (int i = 0; i < rank && moved.size() == rank; ++i) dims[order[i]] = moved[i];
  };
  attrs.Set(name, Rearranged(shapes->Strings(), move, reorder));
}

Status InferDeclaredOutputs(const OutputRule& rule, InferContext& c) {
  const SmallVector<const Type*> inputs = InputTypesOf(c);
  bool has_static_inputs = true;
  for (const Type* input : inputs) {
    if (input == nullptr) continue;
    has_static_inputs &= input->shape.is_static();
    if (input->is_tensor()) continue;
    return Unsupported("{} takes tensors, and is given {}", c.node().op(), *input)
        .Fix("convert the value outside the node");
  }
  const bool is_declared = DeclaresOutputs(c.attrs());
  if (is_declared) {
    ASSIGN_OR_RETURN(const auto declared, ReadDeclaredOutputs(c.node()));
    RETURN_IF_ERROR(Adopt(declared, "the model", c));
  }
  const bool is_open = llvm::any_of(c.outputs(), [](const Type& type) {
    return type.dtype == DType::kUndefined || !type.shape.is_static();
  });
  if (!rule || !is_open || (is_declared && !has_static_inputs)) return OkStatus();
  ASSIGN_OR_RETURN(const auto asked, rule(inputs, c.attrs(), c.num_outputs()));
  RETURN_IF_ERROR(Adopt(asked, "the operator's shape rule", c));
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (c.output(i).dtype == DType::kUndefined) c.output(i).dtype = c.dtype(0);
  }
  return OkStatus();
}

}  // namespace openatc
