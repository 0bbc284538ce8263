// Constant, in each of its forms.
#include <iterator>

#include "parser/onnx/importer.h"

namespace openatc {
namespace {

struct Form {
  std::string_view attribute;
  AttrKind kind;
};

// The parser has made a sparse value dense.
constexpr Form kForms[] = {
    {"value", AttrKind::kTensor},        {"sparse_value", AttrKind::kTensor},
    {"value_int", AttrKind::kInt},       {"value_ints", AttrKind::kListInt},
    {"value_float", AttrKind::kFloat},   {"value_floats", AttrKind::kListFloat},
    {"value_string", AttrKind::kString}, {"value_strings", AttrKind::kListString},
};

Tensor ToTensor(const Attribute& value) {
  switch (value.kind()) {
    case AttrKind::kInt:
      return Tensor::Of<int64_t>({}, value.Int());
    case AttrKind::kFloat:
      return Tensor::Of<float>({}, value.Float());
    case AttrKind::kString:
      return Tensor::OfStrings({}, value.String());
    case AttrKind::kListInt:
      return Tensor::OfInts(value.Ints());
    case AttrKind::kListFloat:
      return Tensor::Of<float>(std::ssize(value.Floats()), value.Floats());
    case AttrKind::kListString:
      return Tensor::OfStrings(std::ssize(value.Strings()), value.Strings());
    default:
      return value.AsTensor();
  }
}

Status ImportConstant(ImportContext& c) {
  std::vector<Value*> values;
  for (const Form& form : kForms) {
    if (const auto value = c.Take(form.attribute, form.kind)) {
      values.push_back(c.Constant(ToTensor(*value)));
    }
  }
  if (values.size() != 1) {
    return Invalid("a Constant needs exactly one value, but has {}", values.size())
        .Fix("give it one attribute, such as value, value_ints or value_float");
  }
  return c.Return(values);
}

const OnnxImporters kRows(
    {{"Constant", /*since=*/1, ImportConstant,
      "(-> output:T) value:Tensor value_float:Float value_floats:ListFloat value_int:Int "
      "value_ints:ListInt value_string:String value_strings:ListString",
      "The value that its one attribute holds."}});

}  // namespace
}  // namespace openatc
