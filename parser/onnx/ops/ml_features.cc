// The operators of ai.onnx.ml that prepare features and results, as expansions.
#include <cmath>

#include "parser/onnx/ops/ml.h"

namespace openatc {
namespace {

Value* FindKeys(ImportContext& c, Value* x, const Tensor& keys) {
  return c.Op("FindKeys", {x}, {{"keys", keys}});
}

Tensor Filler(DType dtype) {
  if (dtype == DType::kString) return Tensor::OfStrings({1}, {"_Unused"});
  return Tensor::Scalar(dtype, kFloatTypes.Has(dtype) ? -0.0 : -1).Reshaped({1});
}

// Replaces each key by its value, and anything else by the default for the values' type.
Status Encode(ImportContext& c, const Tensor& keys, const Tensor& values) {
  if (keys.size() != values.size()) {
    return Invalid("it has {} keys and {} values", keys.size(), values.size())
        .Fix("give one value for each key");
  }
  const DType dtype = values.dtype();
  const std::string_view typed_default = dtype == DType::kString  ? "default_string"
                                         : kFloatTypes.Has(dtype) ? "default_float"
                                                                  : "default_int64";
  const Tensor given = TakeList(c, {"default_tensor", typed_default});
  for (const char* name : {"default_string", "default_float", "default_int64"}) c.attrs.Erase(name);
  Value* fallback = c.Cast(c.Constant(given.defined() ? given : Filler(dtype)), dtype);
  Value* table = c.Op("Concat", {c.Constant(values), fallback}, {{"axis", 0}});
  return c.Return(c.Op("Gather", {table, FindKeys(c, c.input(0), keys)}));
}

Status EncodeEitherWay(ImportContext& c, const Tensor& strings, const Tensor& numbers) {
  return c.input(0)->dtype() == DType::kString ? Encode(c, strings, numbers)
                                               : Encode(c, numbers, strings);
}

Tensor Positions(int64_t count) {
  Dims positions(count);
  for (int64_t i = 0; i < count; ++i) positions[i] = i;
  return Tensor::OfInts(positions);
}

Status LabelEncoderOfClasses(ImportContext& c) {
  ASSIGN_OR_RETURN(const Tensor classes, TakeRequiredList(c, {"classes_strings"}));
  return EncodeEitherWay(c, classes, Positions(classes.size()));
}

Status LabelEncoder(ImportContext& c) {
  ASSIGN_OR_RETURN(const Tensor keys, TakeRequiredList(c, {"keys_tensor", "keys_strings",
                                                           "keys_int64s", "keys_floats"}));
  ASSIGN_OR_RETURN(const Tensor values, TakeRequiredList(c, {"values_tensor", "values_strings",
                                                             "values_int64s", "values_floats"}));
  return Encode(c, keys, values);
}

Status CategoryMapper(ImportContext& c) {
  ASSIGN_OR_RETURN(const Tensor strings, TakeRequiredList(c, {"cats_strings"}));
  ASSIGN_OR_RETURN(const Tensor numbers, TakeRequiredList(c, {"cats_int64s"}));
  return EncodeEitherWay(c, strings, numbers);
}

Status OneHotEncoder(ImportContext& c) {
  ASSIGN_OR_RETURN(const Tensor categories, TakeRequiredList(c, {"cats_strings", "cats_int64s"}));
  Value* x = c.input(0);
  Value* found = FindKeys(c, x->dtype() == DType::kString ? x : c.Cast(x, DType::kI64), categories);
  Value* positions = c.Constant(Positions(categories.size()));
  // An unknown category has to fail then, as a position out of range does.
  if (c.TakeInt("zeros", 1) == 0) found = c.Op("Gather", {positions, found});
  return c.Return(
      c.Cast(c.Op("Equal", {c.Op("Unsqueeze", {found, c.Ints({-1})}), positions}), DType::kF32));
}

// A row with each value at its key's position, and `blank` elsewhere. Other keys are dropped.
Value* Spread(ImportContext& c, Value* keys, Value* values, const Tensor& vocabulary,
              Value* blank) {
  Value* row = c.Op("Expand", {blank, c.Ints({vocabulary.size() + 1})});
  row = c.Op("ScatterElements", {row, FindKeys(c, keys, vocabulary), values});
  return c.Op("Slice", {row, c.Ints({0}), c.Ints({vocabulary.size()})});
}

Status DictVectorizer(ImportContext& c) {
  ASSIGN_OR_RETURN(const Tensor vocabulary,
                   TakeRequiredList(c, {"string_vocabulary", "int64_vocabulary"}));
  const std::vector<Value*> items = c.MultiOp("MapItems", {c.input(0)}, 2);
  Value* row = Spread(c, items[0], items[1], vocabulary, c.Scalar(items[1]->dtype(), 0));
  return c.Return(c.Op("Unsqueeze", {row, c.Ints({0})}));
}

Status CastMap(ImportContext& c) {
  constexpr DType kTargets[] = {DType::kF32, DType::kString, DType::kI64};
  constexpr int64_t kMaxWidth = int64_t{1} << 24;
  ASSIGN_OR_RETURN(const int target,
                   TakeChoice(c, "cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"}));
  ASSIGN_OR_RETURN(const int is_sparse, TakeChoice(c, "map_form", {"DENSE", "SPARSE"}));
  const int64_t width = c.TakeInt("max_map", 1);
  if (width < 0 || width > kMaxWidth) {
    return Invalid("max_map is {}", width).Fix(fmt::format("use 0 to {}", kMaxWidth));
  }
  const std::vector<Value*> items = c.MultiOp("MapItems", {c.input(0)}, 2);
  Value* row = c.Cast(items[1], kTargets[target]);
  if (is_sparse != 0) {
    Value* blank = row->dtype() == DType::kString ? c.Constant(Tensor::OfStrings({}, {"0"}))
                                                  : c.Scalar(row->dtype(), 0);
    row = Spread(c, items[0], row, Positions(width), blank);
  } else {
    Value* by_key =
        c.MultiOp("TopK", {items[0], c.Op("Shape", {items[0]})}, 2, {{"largest", 0}})[1];
    row = c.Op("Gather", {row, by_key});
  }
  return c.Return(c.Op("Unsqueeze", {row, c.Ints({0})}));
}

Status ZipMap(ImportContext& c) {
  ASSIGN_OR_RETURN(const Tensor labels,
                   TakeRequiredList(c, {"classlabels_strings", "classlabels_int64s"}));
  c.attrs.Set("keys", labels);
  return c.Emit("ZipMap", {c.input(0)});
}

Status ArrayFeatureExtractor(ImportContext& c) {
  Value* x = c.input(0);
  if (!x->shape().has_rank()) {
    return Unsupported("the rank of its input is not known")
        .Fix("give the model's inputs a shape with --input_shape");
  }
  if (x->shape().rank() == 1) x = c.Op("Unsqueeze", {x, c.Ints({0})});
  return c.Return(c.Op("Gather", {x, c.Op("Reshape", {c.input(1), c.Ints({-1})})}, {{"axis", -1}}));
}

Status Binarizer(ImportContext& c) {
  Value* threshold = c.Scalar(DType::kF64, c.TakeFloat("threshold", 0));
  return c.Return(
      c.Cast(c.Op("Greater", {c.Cast(c.input(0), DType::kF64), threshold}), c.input(0)->dtype()));
}

// Joins the inputs' columns, each cut or padded to its stated width.
Status FeatureVectorizer(ImportContext& c) {
  const Dims widths = c.TakeInts("inputdimensions").value_or(Dims());
  if (widths.size() != c.inputs.size()) {
    return Invalid("it has {} inputs and {} inputdimensions", c.inputs.size(), widths.size())
        .Fix("give one width for each input");
  }
  std::vector<Value*> parts;
  for (int i = 0; i < c.num_inputs(); ++i) {
    Value* x = c.Cast(c.input(i), DType::kF32);
    x = c.Op("Flatten", {x}, {{"axis", x->shape().rank() == 1 ? 0 : 1}});
    if (x->shape()[1] != widths[i]) {
      x = c.Op("Pad", {x, c.Ints({0, 0, 0, widths[i]})});
      x = c.Op("Slice", {x, c.Ints({0}), c.Ints({widths[i]}), c.Ints({1})});
    }
    parts.push_back(x);
  }
  return c.Return(c.Op("Concat", parts, {{"axis", 1}}));
}

Status Imputer(ImportContext& c) {
  ASSIGN_OR_RETURN(const Tensor imputed,
                   TakeRequiredList(c, {"imputed_value_floats", "imputed_value_int64s"}));
  Value* x = c.input(0);
  const float missing_float = c.TakeFloat("replaced_value_float", 0);
  const int64_t missing_int = c.TakeInt("replaced_value_int64", 0);
  const bool is_float = kFloatTypes.Has(x->dtype());
  Value* missing =
      is_float ? c.Scalar(x->dtype(), missing_float) : c.Cast(c.Int(missing_int), x->dtype());
  Value* is_missing =
      is_float && std::isnan(missing_float) ? c.Op("IsNaN", {x}) : c.Op("Equal", {x, missing});
  return c.Return(c.Op("Where", {is_missing, c.Cast(c.Constant(imputed), x->dtype()), x}));
}

Status Normalizer(ImportContext& c) {
  ASSIGN_OR_RETURN(const int kind, TakeChoice(c, "norm", {"MAX", "L1", "L2"}));
  Value* x = c.Cast(c.input(0), DType::kF32);
  Value* norm = kind == 0   ? c.Op("ReduceMax", {x, c.Ints({-1})})
                : kind == 1 ? c.Op("ReduceSum", {c.Op("Abs", {x}), c.Ints({-1})})
                            : c.Op("Sqrt", {SumOfSquares(c, x)});
  Value* is_zero = c.Op("Equal", {norm, c.Scalar(DType::kF32, 0)});
  return c.Return(c.Op("Where", {is_zero, x, c.Op("Div", {x, norm})}));
}

Status Scaler(ImportContext& c) {
  const DType dtype = c.input(0)->dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  Value* x = c.Cast(c.input(0), dtype);
  for (const auto& [attribute, op] : {std::pair("offset", "Sub"), std::pair("scale", "Mul")}) {
    const Tensor operand = TakeList(c, {attribute});
    if (operand.defined()) x = c.Op(op, {x, c.Cast(c.Constant(operand), dtype)});
  }
  return c.Return(c.Cast(x, DType::kF32));
}

const OnnxImporters kRows(
    {
        {"ArrayFeatureExtractor", 1, ArrayFeatureExtractor, "(X:T Y:i64 -> Z:T)",
         "Takes elements of the last axis, by index."},
        {"Binarizer", 1, Binarizer, "(X:T -> Y:T) threshold=0.0",
         "1 above the threshold, and 0 elsewhere."},
        {"CastMap", 1, CastMap, "(X -> Y:T2) cast_to='TO_FLOAT' map_form='DENSE' max_map=1",
         "A map's values as a row, in the order of their keys."},
        {"CategoryMapper", 1, CategoryMapper,
         "(X:T1 -> Y:T2) cats_int64s:ListInt cats_strings:ListString default_int64=-1 "
         "default_string='_Unused'",
         "Turns strings into numbers, or numbers into strings, by two lists."},
        {"DictVectorizer", 1, DictVectorizer,
         "(X -> Y:T2) int64_vocabulary:ListInt string_vocabulary:ListString",
         "A map as a row, with a column for each word of a vocabulary."},
        {"FeatureVectorizer", 1, FeatureVectorizer, "(X:T1* -> Y:f32) inputdimensions:ListInt",
         "Joins the inputs' features side by side."},
        {"Imputer", 1, Imputer,
         "(X:T -> Y:T) imputed_value_floats:ListFloat imputed_value_int64s:ListInt "
         "replaced_value_float=0.0 replaced_value_int64=0",
         "Replaces a marker of missing values."},
        {"LabelEncoder", 1, LabelEncoderOfClasses},
        {"LabelEncoder", 2, LabelEncoder,
         "(X:T1 -> Y:T2) default_float=-0.0 default_int64=-1 default_string='_Unused' "
         "default_tensor:Tensor keys_floats:ListFloat keys_int64s:ListInt keys_strings:ListString "
         "keys_tensor:Tensor values_floats:ListFloat values_int64s:ListInt "
         "values_strings:ListString values_tensor:Tensor",
         "Looks each element up among keys, and gives the value there or a default."},
        {"Normalizer", 1, Normalizer, "(X:T -> Y:f32) norm='MAX'",
         "Divides each row by its maximum, its 1-norm or its 2-norm."},
        {"OneHotEncoder", 1, OneHotEncoder,
         "(X:T -> Y:f32) cats_int64s:ListInt cats_strings:ListString zeros=1",
         "Adds an axis with a 1 at each element's category."},
        {"Scaler", 1, Scaler, "(X:T -> Y:f32) offset:ListFloat scale:ListFloat",
         "(x - offset) * scale."},
        {"ZipMap", 1, ZipMap,
         "(X:f32 -> Z) classlabels_int64s:ListInt classlabels_strings:ListString"},
    },
    kMlDomain);

}  // namespace
}  // namespace openatc
