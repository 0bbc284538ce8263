#include "parser/horizon/onnx_nodes.h"

#include <llvm/ADT/StringRef.h>

#include "base/quote.h"
#include "parser/horizon/layer.h"
#include "parser/onnx/importer.h"
#include "parser/plugin/schema_mapping.h"
#include "register/definition/op_def.h"

namespace openatc {
namespace {

// "1, 3, 224, 224", perhaps in brackets. A dim may be -1, or the name of an input's.
Result<Shape> ParseOutputShape(llvm::StringRef text) {
  SmallVector<llvm::StringRef> words;
  const llvm::StringRef list = text.trim(" \t\r\n()[]").rtrim(',');
  if (!list.empty()) list.split(words, ',');
  Shape shape;
  for (llvm::StringRef word : words) {
    word = word.trim();
    int64_t size = 0;
    if (word == "?" || word == "None") {
      shape.push_back(-1);
    } else if (!word.getAsInteger(10, size) && size >= -1) {
      shape.push_back(size);
    } else if (!word.empty() && QuoteIfNeeded(word) == word && std::isdigit(word[0] & 0xff) == 0) {
      shape.push_back(Dim::Named(word));
    } else {
      return Invalid("{} in its output_shape {} is not a size", Quote(word), Quote(text))
          .Fix(R"(write a text for each output, such as "1, 3, 224, 224"; -1 is a free dim)");
    }
  }
  return shape;
}

// Exporters write a list of one as a single value too.
std::optional<Attribute> TakeList(ImportContext& c, std::string_view name, AttrKind kind) {
  const Attribute* given = c.attrs.Find(name);
  if (given != nullptr && given->kind() == AttrKind::kInt) c.attrs.Set(name, Dims{given->Int()});
  if (given != nullptr && given->kind() == AttrKind::kString) {
    c.attrs.Set(name, std::vector{given->String()});
  }
  return c.Take(name, kind);
}

// Empty if the node does not have the list.
Result<std::vector<DType>> TakeTypes(ImportContext& c, std::string_view name, size_t count) {
  std::vector<DType> types;
  const std::optional<Attribute> numbers = TakeList(c, name, AttrKind::kListInt);
  if (!numbers) return types;
  if (numbers->Ints().size() != count) {
    return Invalid("{} lists {} types, where the node has {}", name, numbers->Ints().size(), count)
        .Fix("list one TensorProto type for each");
  }
  for (const int64_t number : numbers->Ints()) {
    const Result<DType> dtype = DTypeNumbered(number);
    RETURN_IF_ERROR(dtype.status().At(name).Fix("use a type such as TensorProto.FLOAT"));
    types.push_back(*dtype);
  }
  return types;
}

Status CheckInputTypes(ImportContext& c) {
  ASSIGN_OR_RETURN(const auto types, TakeTypes(c, "input_types", c.inputs.size()));
  for (size_t i = 0; i < types.size(); ++i) {
    if (c.inputs[i] == nullptr || c.inputs[i]->dtype() == types[i]) continue;
    return Invalid("input {} is {}, and input_types says {}", i, c.inputs[i]->type, types[i])
        .Fix("correct input_types, or put a Cast ahead of the node");
  }
  return OkStatus();
}

Status TakeOutputs(ImportContext& c, CustomLayer& layer) {
  ASSIGN_OR_RETURN(layer.types, TakeTypes(c, "output_types", c.outputs.size()));
  const std::optional<Attribute> texts = TakeList(c, "output_shape", AttrKind::kListString);
  if (texts && texts->Strings().size() != c.outputs.size()) {
    return Invalid("output_shape lists {} shapes, where the node has {} outputs",
                   texts->Strings().size(), c.outputs.size())
        .Fix(R"(write a text for each output, such as "1, 3, 224, 224")");
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Type hint = c.scope().DeclaredOutputType(i).value_or(Type());
    if (i == layer.types.size()) layer.types.push_back(hint.dtype);
    layer.shapes.push_back(hint.shape);
    if (!texts) continue;
    ASSIGN_OR_RETURN(layer.shapes.back(), ParseOutputShape(texts->Strings()[i]));
  }
  return OkStatus();
}

Status ImportPyOp(ImportContext& c) {
  CustomLayer layer{.kind = c.TakeString("class_name"),
                    .inputs = c.inputs,
                    .num_outputs = c.num_outputs(),
                    .module = c.TakeString("module", ""),
                    .method = c.TakeString("compute", "compute")};
  RETURN_IF_ERROR(CheckInputTypes(c));
  RETURN_IF_ERROR(TakeOutputs(c, layer));
  RETURN_IF_ERROR(c.status());
  layer.params = c.attrs;
  ASSIGN_OR_RETURN(const std::vector<Value*> outputs, AddCustomLayer(c, layer));
  return c.Return(outputs);
}

// The node keeps what the class's rules say, for a C++ kernel that has none.
Status ImportPythonOperator(ImportContext& c) {
  const OpDef& def = *c.resolver().FindPythonForm(c.key.type);
  const int num_outputs = std::max<int>(c.num_outputs(), def.outputs.size());
  Graph scratch;
  std::vector<Value*> stand_ins;
  SmallVector<const Type*> inputs;
  for (const Value* input : c.inputs) {
    stand_ins.push_back(input ? scratch.AddInput("", input->type) : nullptr);
    inputs.push_back(input ? &input->type : nullptr);
  }
  Node& node = *scratch.AddNode(OpSet::kCustom, c.key.type, stand_ins, num_outputs);
  node.attrs = c.attrs;
  RETURN_IF_ERROR(Conform(def, node));
  ASSIGN_OR_RETURN(auto outputs, def.declare_outputs(inputs, node.attrs, num_outputs));
  for (DeclaredOutput& output : outputs) {
    if (output.dtype != DType::kUndefined) continue;
    if (c.optional_input(0) == nullptr) {
      return Invalid("{} ({}) has no first input to take its type from", def.name, def.place)
          .Fix("give the class an infer_type method");
    }
    output.dtype = c.inputs[0]->dtype();
  }
  DeclareOutputs(outputs, node.attrs);
  return c.Return(c.Apply(*c.resolver().Find(def.name), c.inputs, num_outputs, node.attrs));
}

}  // namespace

const OriginMapping* FindPythonMapping(const Resolver& resolver, const OriginKey& key) {
  static const auto* const py_op = new OriginMapping{.importer = ImportPyOp};
  static const auto* const python_operator = new OriginMapping{.importer = ImportPythonOperator};
  if (key.type == "PyOp" && key.domain.starts_with("horizon.")) return py_op;
  return resolver.FindPythonForm(key.type) != nullptr && IsFreeName(key) ? python_operator
                                                                         : nullptr;
}

}  // namespace openatc
